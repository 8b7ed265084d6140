"""Runs qcore jobs on Cirq's simulator, on Google's virtual machine and on Quantum Engine, and reads Cirq circuits."""
