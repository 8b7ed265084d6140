"""Figures 4-10 of "Entropy Estimation in Multi-Qutrit Systems via Variational and Classical Neural Networks".

Run `python contrib/studies/qutrit_entropy.py [4] ... [10] [default] [budget] [dedicated]`; none runs all. Each
part prints a table of errors in nats, beside those that the paper states, and draws it as entropy-PART.png.
"""

import math
import sys
from functools import cache, reduce

import numpy as np
import torch
from matplotlib.figure import Figure

import qcore
import qcore_learning
from qcore_entropy import random_states

SEED = 2027  # development used others
STATES = {2: 2000, 3: 1000, 4: 2000, 5: 200}
FITTED = 60  # of those states also go through mle


def stream(*purpose):
    return qcore.Context(SEED).rng(*purpose)


def mixed(sites, percent, count):
    """States of the protocol whose entropy is closest to `percent` of the largest."""
    states = random_states("haar", (3,) * sites, 60 * count, stream("mixed", sites, percent))
    return states[abs(qcore.entropy(states) / math.log(3**sites) - percent / 100).argsort()[:count]]


def vqa(rho, dim=3, shots="exact", **options):
    """Return the error of a run, and its metadata."""
    job = {"state": {"density": rho, "dim": dim}, "shots": shots, "seed": SEED, "estimators": {"vqa": options}}
    [result] = qcore.run(job, estimator="vqa")
    return abs(result.quantities["entropy"].value - qcore.entropy(rho)), result.metadata


def mean_error(states, ansatz, layers=None, **options):
    layers = layers or qcore.open_plugin("ansatz", ansatz).layers
    return np.mean([vqa(rho, ansatz=ansatz, layers=layers, ansatz_options=options)[0] for rho in states])


def figure_4():
    """Figure 4: A1 on 60% mixed states of three qutrits, by parameters"""
    states = mixed(3, 60, 3)
    return {"ours": {15 * n: mean_error(states, "A1", n) for n in (2, 4, 8, 12, 16, 24, 56)}, "paper": {120: 0.3}}


def figure_5():
    """Figure 5: each ansatz at about 120 parameters, by percent of the largest entropy"""
    names = {f"A{k}": 3 for k in range(1, 12)} | {"A9-pair": 2, "A10-pair": 2, "single": 1}
    states = {(n, p): mixed(n, p, 3 if p == 60 else 1) for n in (1, 2, 3) for p in (15, 35, 60, 90)}
    ours = {name: {p: mean_error(s, name) for (k, p), s in states.items() if k == n} for name, n in names.items()}
    return ours | {"paper, 3 qutrits": {60: 0.3}, "paper, 2 qutrits": {60: 9e-3}, "paper, 1 qutrit": {60: 1e-5}}


def figure_6():
    """Figure 6: A1 on 60% mixed states, by CSUM gates in a layer"""
    states = mixed(3, 60, 3)
    return {
        "distributed": {k: mean_error(states, "A1", entanglers=k) for k in (0, 2, 3, 4, 6)},
        "concentrated": {k: mean_error(states, "A1", entanglers=k, concentrated=True) for k in (4, 6)},
        "paper": {3: 0.3},
    }


def summary(runs):
    errors = [error for error, _ in runs]
    converged = np.mean([metadata["converged"] for _, metadata in runs])
    return {"states": len(runs), "median": np.median(errors), "worst": max(errors), "converged": converged}


def default():
    """The default vqa with exact probabilities. The paper: 1e-5, 9e-3, 0.3 and 0.6-0.8"""
    states = {n: random_states("haar", (3,) * n, k, stream("default", n)) for n, k in {1: 40, 2: 20, 3: 6}.items()}
    states[3], states[4] = [*states[3], *mixed(3, 60, 2)], mixed(4, 60, 1)
    return {f"{n} qutrits": summary([vqa(rho) for rho in group]) for n, group in states.items()}


def budget():
    """The default vqa with a million shots in all"""
    systems = {"1 qutrit": (3,), "2 qubits": (2, 2)}
    states = {name: random_states("haar", dims, 40, stream("budget", dims)) for name, dims in systems.items()}
    return {name: summary([vqa(rho, dims[0], 1000) for rho in states[name]]) for name, dims in systems.items()}


def model(sites, shots=None, network="default", **fields):
    """Return a model for exact probabilities, or for `shots`, as `cnn` would train it."""
    recipe = qcore.open_plugin("estimator", "cnn", network=network).recipe
    return qcore_learning.train(recipe(dims=(3,) * sites, **fields, **({} if shots else {"shots": "exact"})))


@cache
def protocol(sites):
    rng, count = stream("test", sites), STATES[sites]
    states = np.concatenate([random_states("haar", (3,) * sites, 100, rng) for _ in range(count // 100)])
    return states, qcore.entropy(states)


def frequencies(design, states, shots=None):
    table = np.array([design.born.probabilities(rho) for rho in states]).clip(0)
    table /= table.sum(-1, keepdims=True)
    return stream("shots", shots).multinomial(shots, table) / shots if shots else table


def scored(trained, states, truths, shots=None):
    """Return statistics of the errors. Coverage counts a withheld interval as a miss."""
    table = torch.tensor(frequencies(trained.recipe.design, states, shots)).float()
    readings = trained.recipe.read(trained.network, table, torch.full((len(table),), shots or math.inf))
    values, low, high = np.array([reading[:3] for reading in readings], float).T.clip(0, math.log(table.shape[-1]))
    errors, warned = abs(values - truths), np.array([reading.strangeness > 1 for reading in readings])
    scores = {"mean": errors.mean(), "median": np.median(errors), "90th": np.quantile(errors, 0.9)}
    if trained.recipe.network == "published":
        return scores
    covered = np.mean((low - 1e-9 <= truths) & (truths <= high + 1e-9) & ~warned)
    return scores | {"covered": covered, "warned": warned.mean(), "width": np.median(high - low)}


def figure_7():
    """Figure 7: 90th percentile by bases, from models with a tenth of the usual training, on Haar states alone"""
    series = {}
    for sites, counts in {3: (4, 8, 18), 4: (4, 10, 20), 5: (10, 30)}.items():
        states, truths = (part[:200] for part in protocol(sites))
        small = {k: model(sites, bases=k, effort=0.1, families={"haar": 1}, subsystems=0) for k in counts}
        series[f"{sites} qutrits"] = {k: scored(trained, states, truths)["90th"] for k, trained in small.items()}
    return series | {"paper, 3": {18: 0.19}, "paper, 4": {10: 0.16}, "paper, 5": {30: 0.13}}


def figure_8():
    """Figure 8: exact probabilities, on 9, 18, 10 and 30 bases"""
    series = {}
    for sites, paper in {2: 0.27, 3: 0.19, 4: 0.16, 5: 0.13}.items():
        for network in ("default", "published"):
            series[f"{sites} qutrits, {network}"] = scored(model(sites, network=network), *protocol(sites))
        series[f"{sites} qutrits, paper"] = {"90th": paper}
    return series


def other_states(sites, count):
    """Yield families besides the protocol's. The default network has not trained on those marked *."""
    rng, dims, size = stream("other", sites), (3,) * sites, 3**sites
    digits = np.indices(dims).reshape(sites, -1)

    def whitened(vectors):
        noise = np.linspace(0, 0.3, count)[:, None, None]
        return (1 - noise) * np.array([qcore.density_matrix(v) for v in vectors]) + noise * np.eye(size) / size

    def gaussian(rows, columns):
        return rng.normal(size=(rows, columns, 2)) @ [1, 1j]

    def of_rank(rank):
        factor = gaussian(size, rank)
        return factor @ factor.conj().T / np.vdot(factor, factor).real

    def thermal():
        terms = (reduce(np.kron, [np.eye(3**k), gaussian(9, 9), np.eye(size // 9 // 3**k)]) for k in range(sites - 1))
        half = sum(terms)
        energies, vectors = np.linalg.eigh(half + half.conj().T)
        weights = np.exp((energies[0] - energies) * 10 ** rng.uniform(-1.5, 0))
        return (vectors * weights / weights.sum()) @ vectors.conj().T

    yield "diagonal", random_states("diagonal", dims, count, rng)
    for name in ("ghz", "graph"):
        yield f"{name}, 0-30% white noise", whitened([qcore.ideal_state(qcore.named_circuit(name, dims))] * count)
    edges = np.triu(rng.integers(3, size=(count, sites, sites)), 1)
    yield (
        "random graphs, 0-30% white noise",
        whitened(np.exp(2j * np.pi / 3 * (edges @ digits * digits).sum(1)) / size**0.5),
    )
    yield "subsystems", random_states("subsystem", dims, count, rng)
    edges = np.triu(rng.integers(3, size=(count, sites + 1, sites + 1)), 1)
    longer = np.indices((3,) * (sites + 1)).reshape(sites + 1, -1)
    factors = np.exp(2j * np.pi / 3 * (edges @ longer * longer).sum(1)).reshape(count, size, 3)
    yield "random graphs less one site", factors @ factors.conj().mT / (3 * size)
    yield "pure", np.array([of_rank(1) for _ in range(count // 4)])
    yield "maximally mixed", np.eye(size, dtype=complex)[None] / size
    yield "rank 2-10 *", np.array([of_rank(rng.integers(2, 11)) for _ in range(count)])
    yield "thermal *", np.array([thermal() for _ in range(count)])
    dicke = [digits.sum(0) == rng.integers(1, sites + 1) for _ in range(count)]
    yield "Dicke, 0-30% white noise *", whitened([vector / np.sqrt(vector.sum()) for vector in dicke])


def figure_9():
    """Figure 9: other families of five qutrits, with exact probabilities"""
    models, series = {network: model(5, network=network) for network in ("default", "published")}, {}
    for name, states in other_states(5, 40):
        truths = qcore.entropy(states)
        published = scored(models["published"], states, truths)["90th"]
        series[name] = scored(models["default"], states, truths) | {"published 90th": published}
    return series | {"paper, diagonal": {"mean": 0.47, "90th": 0.72}}


def baselines(design, states, truths, shots):
    """Return the 90th percentiles of a constant guess, of the best curve through the purity, and of mle."""
    table = frequencies(design, states, shots)
    collisions = ((table**2).sum(-1).mean(-1) * shots - 1) / (shots - 1)  # unbiased, and linear in the purity
    purity = np.arcsinh((collisions * design.outcomes - 1) * design.outcomes * 10)
    curve = np.polynomial.Chebyshev.fit(purity, truths, 8)
    fits = (qcore.fit(qcore.Counts(design, (rows * shots).round()), intervals=False) for rows in table[:FITTED])
    guesses = {"constant": truths.mean(), "purity": curve(purity)}
    errors = {name: guess - truths for name, guess in guesses.items()}
    errors["mle"] = [qcore.entropy(fit.rho) for fit in fits] - truths[:FITTED]
    return {name: np.quantile(abs(error), 0.9) for name, error in errors.items()}


def figure_10():
    """Figure 10: shot noise, with the 90th percentiles of other methods on the same counts"""
    series = {}
    for sites in (2, 3, 4):
        trained, states = model(sites, shots=True), protocol(sites)
        for shots in (1000, 10_000):
            published = scored(model(sites, network="published"), *states, shots)["90th"]
            others = {"published": published, **baselines(trained.recipe.design, *states, shots)}
            series[f"{sites} qutrits, {shots} shots"] = scored(trained, *states, shots) | others
    for name, states in other_states(4, 60):
        series[f"4 qutrits, 1000 shots, {name}"] = scored(trained, states, qcore.entropy(states), 1000)
    return series


def dedicated():
    """Four qutrits at 1000 shots, by a model that was trained on just that, with Haar states alone"""
    recipe = qcore.open_plugin("estimator", "cnn").recipe
    narrow = recipe(dims=(3,) * 4, shots=(1000, 1000), families={"haar": 1}, subsystems=0, effort=0.3)
    return {"dedicated": scored(qcore_learning.train(narrow), *protocol(4), 1000)}


def show(name, title, series):
    columns = list(dict.fromkeys(column for row in series.values() for column in row))
    columns = columns if isinstance(columns[0], str) else sorted(columns)
    print(f"\n{title}\n\n| | {' | '.join(map(str, columns))} |\n{'| --- ' * (len(columns) + 1)}|")
    figure = Figure((9, 5), layout="constrained")
    axes = figure.subplots()
    for label, row in series.items():
        print(f"| {label} | {' | '.join(f'{row[c]:.3g}' if c in row else '' for c in columns)} |", flush=True)
        line = "" if isinstance(columns[0], str) else "-"
        axes.plot(list(row), list(row.values()), "*" if "paper" in label else f".{line}", markersize=10, label=label)
    axes.set_title(title, fontsize="medium")
    axes.set_yscale("symlog", linthresh=1e-2)
    figure.legend(loc="outside right", fontsize="small")
    figure.savefig(f"entropy-{name}.png")


FIGURES = (figure_4, figure_5, figure_6, figure_7, figure_8, figure_9, figure_10)
PARTS = {part.__name__.removeprefix("figure_"): part for part in (*FIGURES, default, budget, dedicated)}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"No part is named {', '.join(unknown)}. Choose from {', '.join(PARTS)}.")
    for name in sys.argv[1:] or PARTS:
        show(name, PARTS[name].__doc__, PARTS[name]())
