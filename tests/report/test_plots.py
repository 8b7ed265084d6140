"""Each plot is read back from its figure, and held against values worked out here."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from matplotlib import pyplot, rcParams
from matplotlib.figure import Figure

import qcore
import qcore_report as report

PAULIS = {"I": np.eye(2), "X": [[0, 1], [1, 0]], "Y": [[0, -1j], [1j, 0]], "Z": [[1, 0], [0, -1]]}
KET = np.array([0.5, 0.1 + 0.3j, -0.7j, 0.4])
RHO = 0.8 * np.outer(KET, KET.conj()) + 0.05 * np.eye(4)
ESTIMATE = qcore.Estimate((2, 2), {"rho": RHO}, {"fidelity": qcore.Quantity(0.85, 0.8, 0.88)}, backend="a")


def labels(ticks):
    return [tick.get_text() for tick in ticks]


def test_density_matrix():
    real, imaginary = report.plot_density(ESTIMATE, figure=Figure()).axes
    np.testing.assert_array_equal(real.images[0].get_array() + 1j * imaginary.images[0].get_array(), RHO)
    assert labels(real.get_yticklabels()) == ["00", "01", "10", "11"]


def test_seven_qubits_name_their_largest_elements():
    ket = np.zeros(128, complex)
    ket[[1, 96]] = 0.8, 0.6j
    real, _, largest = report.plot_density(
        qcore.Estimate((2,) * 7, {"rho": np.outer(ket, ket.conj())}), figure=Figure()
    ).axes
    assert len(real.get_xticks()) < 12
    assert labels(largest.get_xticklabels())[:2] == ["0000001\n0000001", "0000001\n1100000"]
    assert largest.containers[1][1].get_height() == pytest.approx(-0.48)


def test_spectrum():
    linear, _ = report.plot_spectrum(ESTIMATE, KET, figure=Figure()).axes
    np.testing.assert_allclose(linear.lines[0].get_ydata(), [0.85, 0.05, 0.05, 0.05])


def test_correlations_pool_every_setting_that_holds_them():
    settings = qcore.Settings.complete((2, 2))
    shots = 100 * np.arange(1, 10)
    counts = qcore.Counts(settings, settings.born.probabilities(RHO) * shots[:, None])
    bars, cloud = report.plot_correlations(counts, ESTIMATE, KET, figure=Figure()).axes
    names = labels(bars.get_xticklabels())
    ideal = np.array([(KET.conj() @ reduce(np.kron, map(PAULIS.get, name)) @ KET).real for name in names])
    expected, (points, _, [errors]) = bars.containers
    assert len(set(names)) == 15
    np.testing.assert_allclose([bar.get_height() for bar in expected], ideal, atol=1e-12)
    np.testing.assert_allclose(points.get_ydata().astype(float), 0.8 * ideal, atol=1e-12)
    k = names.index("XI")
    assert np.ptp(errors.get_segments()[k][:, 1]) == pytest.approx(3.92 * np.sqrt((1 - (0.8 * ideal[k]) ** 2) / 600))
    np.testing.assert_allclose(*cloud.lines[1].get_data(), atol=1e-12)


def test_qutrits_show_outcome_frequencies():
    counts = qcore.Counts.from_dict({"0": {"0": 10, "2": 30}}, dims=(3,))
    bars, _ = report.plot_correlations(counts, qcore.fit(counts, intervals=False), figure=Figure()).axes
    assert labels(bars.get_xticklabels()) == ["0 → 2", "0 → 0", "0 → 1"]


def test_readout_errors():
    counts = replace(qcore.Counts.from_dict({"Z": {"0": 1}}), calibration=([[98, 2], [10, 90]],))
    [axes] = report.plot_readout(counts, figure=Figure()).axes
    assert [each[0].get_ydata()[0] for each in axes.containers] == pytest.approx([2, 10])
    np.testing.assert_allclose(axes.containers[1][2][0].get_segments()[0][:, 1], [5.52, 17.44], atol=0.01)


def test_intervals_and_sweeps():
    [axes] = report.plot_quantities([ESTIMATE, replace(ESTIMATE, backend="b")], figure=Figure()).axes
    assert list(axes.lines[0].get_xdata()) == [0.8, 0.88]
    assert labels(axes.get_yticklabels()) == ["a", "b"]
    points = [ESTIMATE.extended(metadata={"point": {"angle": angle, "gate": "x"}}) for angle in (0.1, 0.2)]
    by_angle, _ = report.plot_sweep(points, figure=Figure()).axes
    assert by_angle.lines[0].get_xydata().tolist() == [[0.1, 0.85], [0.2, 0.85]]


def test_curves():
    t = np.linspace(0, 1, 5)
    estimate = qcore.Estimate(arrays={"solution/t": t, "solution/_u": t**2, "history": 2 - t})
    figure = report.plot_solution(estimate, figure=Figure())
    np.testing.assert_array_equal(figure.axes[0].lines[0].get_ydata(), t**2)
    assert labels(figure.legends[0].texts) == [" _u"]
    np.testing.assert_array_equal(
        report.plot_convergence(estimate, figure=Figure()).axes[0].lines[0].get_ydata(), 2 - t
    )
    stages = qcore.Estimate(metadata={"stages": [{"layers": 2, "entropy": 0.4}]})
    assert report.plot_convergence(stages, figure=Figure()).axes[0].lines[0].get_xydata().tolist() == [[2, 0.4]]
    with pytest.raises(qcore.InputError, match="no solution"):
        report.plot_solution(ESTIMATE)


def test_pyplot_holds_the_figure_and_keeps_its_settings():
    before = dict(rcParams)
    assert report.plot_density(ESTIMATE) is pyplot.gcf()
    pyplot.close()
    assert dict(rcParams) == before
