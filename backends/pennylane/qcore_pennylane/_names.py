"""PennyLane's names for qcore's gates."""

NAMES = {
    **{name: name.upper() for name in ("s", "t", "sx", "cy", "cz", "swap", "iswap", "cswap")},
    **{name: name.upper() for name in ("rx", "ry", "rz", "crx", "cry", "crz")},
    **{axis: f"Pauli{axis.upper()}" for axis in "xyz"},
    **{f"r{axis}{axis}": f"Ising{axis.upper() * 2}" for axis in "xyz"},
    "h": "Hadamard",
    "cx": "CNOT",
    "ccx": "Toffoli",
    "p": "PhaseShift",
    "cp": "ControlledPhaseShift",
}
