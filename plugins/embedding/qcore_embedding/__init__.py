"""Qutrits on pairs of qubits."""
