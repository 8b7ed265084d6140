import math
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.optimize import least_squares

import qcore
from qcore_qpinn import Solution, SolveError, solve


def predation(t, y, a=1.5, b=1, c=3, d=1):
    return [a * y[0] - b * y[0] * y[1], d * y[0] * y[1] - c * y[1]]


def van_der_pol(t, y):
    return [y[1], (1 - y[0] ** 2) * y[1] - y[0]]


def bloch(t, y):
    drive = 2 * math.cos(5 * t)
    return [-5 * y[1] - 0.1 * y[0], 5 * y[0] - drive * y[2] - 0.1 * y[1], drive * y[1] - 0.05 * (y[2] - 1)]


def robertson(t, y):
    return [-0.04 * y[0] + 1e4 * y[1] * y[2], 0.04 * y[0] - 1e4 * y[1] * y[2] - 3e7 * y[1] ** 2, 3e7 * y[1] ** 2]


PROBLEMS = {
    "oscillator": (lambda t, y: [y[1], -4 * y[0] - 0.2 * y[1]], [1, 0], 10),
    "Lotka-Volterra": (predation, [2, 1], 5),
    "van der Pol": (van_der_pol, [2, 0], 10),
    "logistic": (lambda t, y: y * (1 - y / 1000), [1e-3], 30),
    "SIR": (lambda t, y: [-3e-7 * y[0] * y[1], 3e-7 * y[0] * y[1] - 0.1 * y[1], 0.1 * y[1]], [1e6, 1, 0], 200),
    "Bloch": (bloch, [0, 0, 1], 10),
    "stiff": (lambda t, y: -50 * (y - math.cos(t)), [0], 10),
    "Robertson": (robertson, [1, 0, 0], 1e4),
}


def reference(function, initial, t, *constants):
    method = "LSODA" if function is robertson else "DOP853"
    return solve_ivp(function, (0, t[-1]), initial, method, t, args=constants, rtol=1e-12, atol=1e-14).y.T


def error(found, expected):
    return np.max(np.abs(found - expected).max(axis=0) / np.abs(expected).max(axis=0))


@pytest.mark.parametrize("name", PROBLEMS)
def test_solutions_agree_with_scipy(name):
    function, initial, end = PROBLEMS[name]
    t = np.linspace(0, end, 500)
    assert error(solve(function, initial, (0, end), seed=1)(t), reference(function, initial, t)) < 1e-7


@pytest.mark.parametrize(
    ("equations", "initial", "span", "exact"),
    [
        ({"x": "v", "v": "-1e18*x"}, [1e-9, 0], (0, 2e-8), lambda t: 1e-9 * np.cos(1e9 * t)),
        ({"y": "y"}, [1], (1990, 2030), lambda t: np.exp(t - 1990)),
        ({"y": "(1 + sign(t - 1))/2"}, [0], (0, 3), lambda t: np.maximum(t - 1, 0)),
        ({"y": "exp(-((t - 5.3)/0.005)^2)"}, [0], (0, 10), lambda t: (t > 5.3) * 0.005 * math.sqrt(math.pi)),
        ({"y": "1", "rest": "y*rest"}, [0, 0], (-1, 5), lambda t: t + 1),
        ({"y": "-sqrt(y)"}, [1], (0, 1.99), lambda t: (1 - t / 2) ** 2),
        ({"y": "sign(x)", "x": "1"}, [0, 0], (0, 2), lambda t: t),
        ({"x": "v", "v": "-x - sign(v)/10"}, [1, 0], (0, 3), lambda t: 0.1 + 0.9 * np.cos(t)),
        ({"y": "exp(100*(t - y))"}, [0], (0, 2), lambda t: t),
    ],
    ids=[
        "nanoseconds",
        "years",
        "switch",
        "pulse",
        "at rest",
        "draining",
        "kink at the start",
        "dry friction",
        "saturating",
    ],
)
def test_units_and_sudden_changes_do_not_matter(equations, initial, span, exact):
    t = np.linspace(*span, 41)
    assert error(solve(equations, initial, span, seed=2)(t)[:, 0], exact(t)) < 1e-6


def test_a_variable_may_stay_at_zero_because_terms_cancel():
    solution = solve({"x": "v", "v": "-x", "drift": "x^2 + v^2 - 1"}, [1, 0, 0], (0, 10), seed=0)
    np.testing.assert_allclose(solution(10), [math.cos(10), -math.sin(10), 0], atol=1e-7)


def test_a_large_system_agrees_with_the_matrix_exponential():
    matrix = np.random.default_rng(0).normal(size=(30, 30)) / 5
    solution = solve(lambda t, y: matrix @ y, np.ones(30), (0, 2), seed=0)
    np.testing.assert_allclose(solution(2), expm(2 * matrix).sum(axis=1), atol=1e-7)


@pytest.mark.parametrize("time_dependent", [False, True])
@pytest.mark.parametrize("coupling", ["mac", "multiplicative", "additive", "none"])
def test_every_coupling_solves(coupling, time_dependent):
    solution = solve({"x": "v", "v": "-x"}, [1, 0], (0, 6), seed=3, coupling=coupling, time_dependent=time_dependent)
    t = np.linspace(0, 6, 50)
    np.testing.assert_allclose(solution(t)[:, 0], np.cos(t), atol=1e-7)
    np.testing.assert_allclose(solution.derivative(t)[:, 0], -np.sin(t), atol=1e-6)


def test_the_published_single_network_solves_and_knows_its_error():
    solution = solve({"x": "v", "v": "-x"}, [1, 0], (0, 4), seed=0, single_network=True, hidden=[6, 6])
    t = np.linspace(0, 4, 2000)
    actual = error(solution(t), np.column_stack([np.cos(t), -np.sin(t)]))
    assert solution.estimate.metadata["windows"] == 1
    assert actual < 1e-3
    assert solution.estimate.quantities["error"].value == pytest.approx(actual, rel=0.1)


@pytest.mark.parametrize(
    ("equations", "initial", "end", "options", "cause"),
    [
        ({"y": "y^2"}, [1], 2, {}, "blows up at t = 1,"),
        ({"y": "y^2"}, [1], 1, {}, "blows up|amplifies"),
        ({"y": "-1/y"}, [1], 1, {}, r"beyond t = 0\.5.*singular"),
        ({"y": "y - 2*exp(-t)"}, [1], 60, {}, "amplifies small errors"),
        ({"y": "cos(100*t)"}, [0], 100, {"max_windows": 5}, "raise max_windows"),
        (van_der_pol, [2, 0], 10, {"single_network": True, "hidden": [4]}, "has not found the solution"),
    ],
)
def test_a_solve_that_cannot_be_trusted_fails(equations, initial, end, options, cause):
    with pytest.raises(SolveError, match=cause):
        solve(equations, initial, (0, end), seed=0, **options)


def test_a_pole_exits_with_status_1_and_no_curve(tmp_path, cli):
    (tmp_path / "job.toml").write_text('[ode]\nequations = { y = "y^2" }\ninitial = { y = 1 }\nspan = [0, 2]\n')
    done = cli("run", tmp_path / "job.toml", "--json", "--out", tmp_path / "run")
    [result] = done.json["results"]
    assert (done.code, result["status"]) == (1, "failed")
    assert "solution" not in result
    assert "blows up at t = 1" in result["warnings"][0]


def test_a_solution_is_saved_loaded_and_called_anywhere_in_its_span(tmp_path):
    solution = solve({"y": "-k*y"}, {"y": 2}, (0, 3), constants={"k": 0.5}, seed=0)
    solution.save(tmp_path / "decay.npz")
    loaded = Solution.load(tmp_path / "decay.npz")
    (tmp_path / "decay.npz").unlink()
    t = np.array([[0, 0.123], [3, 1]])
    np.testing.assert_array_equal(loaded(t), solution(t))
    np.testing.assert_allclose(loaded(t)[..., 0], 2 * np.exp(-t / 2), rtol=1e-7)
    table = loaded.estimate.to_json()["solution"]
    np.testing.assert_allclose(table["y"], 2 * np.exp(-np.array(table["t"]) / 2), rtol=1e-7)
    with pytest.raises(qcore.InputError, match="outside the span"):
        loaded(3.01)


def test_a_solution_of_format_1_still_opens():
    solution = Solution.load(Path(__file__).with_name("decay-format-1.npz"))
    assert solution(1.5) == pytest.approx([math.exp(-1.5)], rel=1e-7)


TIMES = np.linspace(0, 5, 41)[1:]
MEASURED = reference(predation, [2, 1], TIMES) * np.random.default_rng(5).normal(1, 0.01, (40, 2))
POINTS = {"t": TIMES, "u": MEASURED[:, 0], "v": MEASURED[:, 1]}
PREDATION = {"u": "a*u - b*u*v", "v": "d*u*v - c*v"}


@pytest.mark.parametrize("guess", [0, 1, 10])
def test_constants_from_a_file_are_the_least_squares_ones(tmp_path, guess):
    np.savetxt(tmp_path / "points.csv", np.column_stack([TIMES, MEASURED]), delimiter=",", header="t,u,v")
    unknown = dict.fromkeys("abcd", guess)
    found = solve(
        PREDATION, [2, 1], (0, 6), unknown=unknown, points=tmp_path / "points.csv", seed=0
    ).estimate.quantities
    sizes, truth = np.sqrt(np.mean(MEASURED**2, axis=0)), [1.5, 1, 3, 1]
    best = least_squares(lambda c: ((reference(predation, [2, 1], TIMES, *c) - MEASURED) / sizes).ravel(), truth)
    assert [found[name].value for name in "abcd"] == pytest.approx(best.x, rel=2e-4)
    assert best.x == pytest.approx(truth, rel=0.02)
    deviations = np.linalg.norm(np.linalg.pinv(best.jac) * (0.01 * MEASURED / sizes).ravel(), axis=1)
    assert [found[name].high - found[name].low for name in "abcd"] == pytest.approx(4 * deviations, rel=0.4)


def test_a_single_network_fits_constants_with_the_three_part_loss():
    t = np.linspace(0.2, 3, 15)
    points = {"t": t, "y": np.exp(-2 * t) * np.random.default_rng(0).normal(1, 0.01, 15)}
    solution = solve({"y": "-k*y"}, [1], (0, 3), unknown={"k": 1}, points=points, single_network=True, seed=0)
    assert solution.estimate.quantities["k"].value == pytest.approx(2, rel=0.02)


def test_an_initial_value_is_fitted_to_a_boundary_value():
    solution = solve({"x": "v", "v": "-x"}, {"x": 0, "v": "unknown"}, (0, 1), points={"t": [1], "x": [2]}, seed=0)
    assert solution.estimate.quantities["v(0)"].value == pytest.approx(2 / math.sin(1), rel=1e-6)


def test_a_function_takes_unknown_constants_and_a_variable_may_go_unmeasured():
    t = np.linspace(0.2, 8, 30)
    points = {"t": t, "y0": np.cos(2 * t)}
    solution = solve(lambda t, y, k: [y[1], -k * y[0]], [1, 0], (0, 8), unknown={"k": 1}, points=points, seed=0)
    assert solution.estimate.quantities["k"].value == pytest.approx(4, rel=1e-6)


def test_constants_that_the_points_cannot_tell_apart_are_not_reported():
    with pytest.raises(SolveError, match="do not determine a, b:"):
        solve({"y": "-a*b*y"}, [1], (0, 5), unknown={"a": 1, "b": 2}, points={"t": TIMES, "y": np.exp(-TIMES)}, seed=0)


def test_a_wrong_model_fails_and_a_slightly_wrong_one_warns():
    with pytest.raises(SolveError, match="misses the known points by"):
        solve({"u": "a*u", "v": "-c*v"}, [2, 1], (0, 5), unknown={"a": 1, "c": 1}, points=POINTS, seed=0)
    solution = solve(PREDATION, [2, 1], (0, 5), constants={"a": 1.53, "b": 1, "c": 3, "d": 1}, points=POINTS, seed=0)
    assert "systematically" in solution.estimate.warnings[0]
