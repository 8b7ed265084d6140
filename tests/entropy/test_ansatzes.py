from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg

import qcore
import qcore.testing
from qcore_entropy import Ansatz

PUBLISHED = {f"A{k}": 117 if k in (8, 10) else 120 for k in range(1, 12)} | {"A9-pair": 120, "A10-pair": 120}


def pairs(circuit):
    return [gate.sites for gate in circuit.gates if len(gate.sites) == 2]


@pytest.mark.parametrize(("name", "count"), [*PUBLISHED.items(), ("single", 9)])
def test_parameter_counts_are_the_papers(name, count):
    assert len(qcore.open_plugin("ansatz", name).circuit.parameters) == count


def test_a_layer_is_the_product_that_the_manual_states():
    circuit = qcore.open_plugin("ansatz", "A4", dims=(3, 3), layers=1).circuit
    rng = np.random.default_rng(0)
    angles, start = rng.normal(size=(2, 5)), rng.normal(size=(9, 2)) @ [1, 1j]
    start /= np.linalg.norm(start)
    generators = [
        [[0, 1, 0], [1, 0, 0], [0, 0, 0]],
        [[0, 0, 0], [0, 0, 1], [0, 1, 0]],
        [[0, -1j, 0], [1j, 0, 0], [0, 0, 0]],
        np.diag([1, -1, 0]),
        np.diag([1, 1, -2]) / np.sqrt(3),
    ]
    turns = [
        [scipy.linalg.expm(-0.5j * a * np.array(g)) for a, g in zip(row, generators, strict=True)] for row in angles
    ]
    fourier = np.kron(*[scipy.linalg.dft(3, "sqrtn").conj()] * 2)
    csum = np.eye(9)[[0, 1, 2, 5, 3, 4, 7, 8, 6]]
    expected = fourier @ csum @ np.kron(*(np.linalg.multi_dot(row[::-1]) for row in turns)) @ fourier @ start
    assert qcore.ideal_state(replace(circuit, initial=start).bind(angles.ravel())) == pytest.approx(expected)


def test_wirings():
    assert pairs(Ansatz(dims=(3,) * 3).circuit) == [(0, 1), (1, 2), (2, 0)]
    assert pairs(qcore.open_plugin("ansatz", "A9", layers=2).circuit) == [(0, 1), (1, 2), (2, 1), (1, 0)]
    both = [(0, 1), (1, 0)]
    assert pairs(qcore.open_plugin("ansatz", "A9-pair", layers=4).circuit) == [*both, (0, 1), *both, (1, 0)]
    spread, late = (Ansatz(dims=(3, 3), layers=3, entanglers=2, concentrated=flag).circuit for flag in (False, True))
    assert pairs(spread) == both * 3
    assert pairs(late) == [(0, 1), (0, 1), (1, 0), (1, 0), (1, 0), (0, 1)]


@pytest.mark.parametrize("name", ["full", "A1", "A10"])
def test_zero_angles_only_permute_the_outcomes(name):
    circuit = qcore.open_plugin("ansatz", name, dims=(3, 3), layers=3).circuit
    start = np.sqrt(np.arange(9) / 36)
    end = qcore.ideal_state(replace(circuit, initial=start).bind(np.zeros(len(circuit.parameters))))
    assert np.sort(abs(end)) == pytest.approx(start)


def test_qubits_get_the_vendors_gate_names():
    names = {gate.name for gate in qcore.open_plugin("ansatz", "A2", dims=(2, 2)).circuit.gates}
    assert names == {"h", "rx", "ry", "rz", "cx"}


@pytest.mark.parametrize("options", [{"layers": 0}, {"block": "SX"}, {"dims": (1,)}, {"dims": (32,), "layers": 4096}])
def test_bad_options_are_refused(options):
    with pytest.raises(qcore.InputError, match=next(reversed(options))):
        _ = qcore.open_plugin("ansatz", "full", **options).circuit


@pytest.mark.parametrize("check", qcore.testing.ansatz_checks())
@pytest.mark.parametrize("name", [*PUBLISHED, "single", "full"])
def test_conformance(name, check):
    assert check(qcore.open_plugin("ansatz", name, dims=(3, 2), layers=1)) is None
