from functools import reduce
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import qcore

STATE = np.array([0.5, 0.1 + 0.3j, -0.7j, 0.4])
RHO = 0.9 * np.outer(STATE, STATE.conj()) + 0.025 * np.eye(4)
KETS = {"H": [1, 0], "V": [0, 1], "D": [1, 1], "A": [1, -1], "R": [1, 1j], "L": [1, -1j]}


def rate(*kets):
    ket = reduce(np.kron, kets)
    return 1e6 * (ket.conj() @ RHO @ ket).real / np.vdot(ket, ket).real


def fitted(text, name="counts.csv", **options):
    Path(name).write_text(text)
    return qcore.fit(qcore.read_counts(name, **options), intervals=False).rho


def projectors(letters):
    return {a + b: rate(KETS[a], KETS[b]) for a, b in product(letters, repeat=2)}


def lines(letters):
    return "projector,count\n" + "".join(f"{name},{count}\n" for name, count in projectors(letters).items())


@pytest.mark.parametrize("letters", ["HVDR", "HVDARL"])
def test_the_rate_is_fitted_with_the_state(letters):
    np.testing.assert_allclose(fitted(lines(letters), right_circular="+i"), RHO, atol=1e-4)
    np.testing.assert_allclose(fitted(lines(letters).lower(), right_circular="-i"), RHO.conj(), atol=1e-4)


def test_the_sign_of_r_is_never_guessed(cli):
    Path("counts.csv").write_text(lines("HVDR"))
    refused = cli("fit", "counts.csv")
    assert refused.code == 2
    assert "--right-circular" in refused.err
    assert cli("fit", "counts.csv", "--right-circular", "-i").code == 0
    assert fitted(lines("HVD")).shape == (4, 4)


def test_own_kets_and_json():
    counts = qcore.read_counts({k.replace("R", "y"): n for k, n in projectors("HVDR").items()}, bases={"y": [1, 1j]})
    np.testing.assert_allclose(qcore.fit(counts, intervals=False).rho, RHO, atol=1e-4)


def test_unequal_times():
    rows = "".join(f"{name};{k % 3 + 1};{n * (k % 3 + 1)}\n" for k, (name, n) in enumerate(projectors("HVDR").items()))
    text = f"Projector;Time (s);Coincidences\n{rows}HH;2;{2 * rate(KETS['H'], KETS['H'])}".replace(".", ",")
    np.testing.assert_allclose(fitted(text, right_circular="+i"), RHO, atol=1e-4)
    with pytest.raises(qcore.InputError, match="like a clock"):
        fitted("projector,count,time\nH,5,0\nV,5,10\nD,5,20\nA,5,30")


@pytest.mark.parametrize(
    ("row", "message"),
    [("HH,5", "Line 11: HH has more rows"), ("HQ,5", "Line 11: No projector is named 'Q'"), ("H,5", "Line 11: 'H'")],
)
def test_mistakes(row, message):
    with pytest.raises(qcore.InputError, match=message):
        fitted(lines("HVD") + row)


def kwiat(rows):
    return (
        "tomo_input = np.array(["
        + ",\n".join(f"[{', '.join(str(x).strip('()') for x in row)}]" for row in rows)
        + "])\n"
    )


def test_kwiat_with_one_detector_and_drift():
    kets = [[1, 0], [0, 1], [0.6, 0.8], [0.8, 0.6j]]
    intensity = np.linspace(1, 2, 16).tolist()
    rows = [[1, 0, 0, i * rate(a, b), *a, *b] for i, (a, b) in zip(intensity, product(kets, kets), strict=True)]
    np.testing.assert_allclose(fitted(f"{kwiat(rows)}intensity={intensity}", "eval.txt"), RHO, atol=1e-4)


@pytest.mark.parametrize("efficiency", [[1, 1, 1, 1], [1, 0.7, 0.8, 0.9]])
def test_kwiat_with_two_detectors_crosstalk_and_accidentals(efficiency):
    crosstalk = np.kron([[0.9, 0.05], [0.1, 0.95]], [[0.98, 0.03], [0.02, 0.97]])
    singles, rows = [1e6, 2e6, 3e6, 4e6], []
    for first, second in product(["HV", "DA", "RL"], repeat=2):
        true = [rate(KETS[a], KETS[b]) for a, b in product(first, second)]
        counts = crosstalk @ true * efficiency + np.kron(singles[:2], singles[2:]) * 5e-9 / 2
        rows.append([2, *singles, *counts, *KETS[first[0]], *KETS[second[0]]])
    conf = {"Crosstalk": crosstalk.tolist(), "Efficiency": efficiency, "Window": 5, "DoAccidentalCorrection": "yes"}
    Path("run_conf.txt").write_text("".join(f"conf[{key!r}] = {value!r}\n" for key, value in conf.items()))
    np.testing.assert_allclose(fitted(kwiat(rows), "run_data.txt"), RHO, atol=1e-4)


def test_kwiat_files_are_not_run():
    with pytest.raises(qcore.InputError, match="In tomo_input"):
        fitted("tomo_input = [[open('made', 'w')]]", "eval.txt")
    assert not Path("made").exists()
