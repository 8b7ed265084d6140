"""A fit with all default intervals, against Qiskit Experiments' linear inversion, which gives none."""

from collections.abc import Iterator

import numpy as np
from harness import Row, timed
from qiskit_experiments.library.tomography import fitters
from qiskit_experiments.library.tomography.basis import PauliMeasurementBasis

import qcore


def noisy_ghz(qubits):
    """Return a GHZ state, and 1000 shots a setting of it under 10% white noise."""
    settings, ghz = qcore.Settings.complete([2] * qubits), qcore.ideal_state(qcore.named_circuit("ghz", [2] * qubits))
    chances = 0.9 * settings.born.probabilities(qcore.density_matrix(ghz)) + 0.1 / len(ghz)
    return ghz, qcore.Counts(settings, np.random.default_rng(0).multinomial(1000, chances))


def peer_inversion(counts):
    bases = np.array([1, 2, 0])[counts.settings.rows[:, ::-1]]  # Qiskit has Z, X, Y, and the last site first
    return fitters.linear_inversion(
        counts.values[None].astype(int),
        counts.totals.astype(int),
        bases,
        np.zeros((len(bases), 0), int),
        measurement_basis=PauliMeasurementBasis(),
        measurement_qubits=tuple(range(len(counts.dims))),
    )[0]


def measure() -> Iterator[Row]:
    ghz, counts = noisy_ghz(5)
    assert np.allclose(
        peer_inversion(counts), qcore.fit(counts, analyses={"intervals": {"elements": True}}).arrays["elements/value"]
    )
    peer = timed(lambda: peer_inversion(counts))
    for name in ("mle", "shrinkage"):
        ours = timed(lambda name=name: qcore.fit(counts, name, ghz))
        yield Row(
            f"5-qubit `{name}` with intervals",
            ours,
            peer,
            "Qiskit Experiments, linear inversion, no intervals",
            "faster",
        )
    ghz, counts = noisy_ghz(8)
    yield Row("8-qubit `linear` with intervals", timed(lambda: qcore.fit(counts, "linear", ghz), 1))
