"""Monitor a stabiliser state of n qubits from fewer than 2ⁿ settings, instead of 3ⁿ.

The state's projector is the mean of its 2ⁿ stabilisers, so their settings fix the fidelity to it, whatever the noise.
Here one qubit of a simulated 5-qubit graph state starts to dephase at reading 30, and is mended at reading 40.
"""

from functools import reduce
from itertools import product

import numpy as np

import qcore
from qcore_tomography import Watch

SIZE, SHOTS = 5, 256


def stabiliser_settings(size):
    """Return the settings of all products of Z X Z, the generators of a line's graph state. Z serves for I."""
    sites = np.eye(size, dtype=int)
    generators = sites + 2 * (np.eye(size, k=1, dtype=int) + np.eye(size, k=-1, dtype=int))  # X is 1, Z is 2, Y is 3
    products = (reduce(np.bitwise_xor, generators * np.vstack(chosen)) for chosen in product((0, 1), repeat=size))
    return sorted({"".join("ZXZY"[pauli] for pauli in paulis) for paulis in products if paulis.any()})


def main():
    circuit = qcore.named_circuit("graph", (2,) * SIZE)
    settings = qcore.Settings.from_labels(stabiliser_settings(SIZE), circuit.dims)
    request = qcore.Request(circuit, range(SIZE), SHOTS, settings.rotations, settings.rows)
    healthy = qcore.connect("qudit", seed=1, depolarising=0.01)
    faulty = qcore.connect("qudit", seed=2, depolarising=0.01, phase_damping=[0, 0, 0.1, 0, 0])
    watch = Watch(qcore.ideal_state(circuit))

    print(f"{len(settings)} settings of {3**SIZE}")
    for number in range(50):
        verdict = watch.add((faulty if 30 <= number < 40 else healthy).run(request))
        print(f"{number:2}  fidelity {verdict.overlap:.4f} ± {verdict.standard_error:.4f}" + "  ALARM" * verdict.alarm)


if __name__ == "__main__":
    main()
