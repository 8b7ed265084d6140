"""Runs qcore jobs on Aer, on IBM's fake devices and on IBM Quantum, and reads Qiskit circuits."""
