"""The default `pinn` beside `mle`, away from the paper's protocol.

Run `python contrib/studies/pinn_robustness.py` for six families at three shot counts, or give it count files to
compare the likelihood of held-out shots.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from pinn_tomography import table
from scipy.special import xlogy
from statistics_grid import FAMILIES, draw_state, measure

import qcore

SYSTEMS = {(2, 2): 400, (2, 2, 2): 200, (2, 2, 2, 2): 60, (2, 2, 2, 2, 2): 20, (3, 3): 100}  # and states in a cell
SPLITS = 40
PINN, MLE = (qcore.open_plugin("estimator", name) for name in ("pinn", "mle"))


def fitted(batch):
    """The states from `pinn`, and those from `mle`."""
    return [each.rho for each in PINN.fit_batch(batch)], [MLE.fit(counts, qcore.Context()).rho for counts in batch]


def cell(dims, shots, family):
    settings, rng = qcore.Settings.complete(dims), np.random.default_rng([2027, shots, FAMILIES.index(family), *dims])
    truth = [draw_state(family, dims, rng) for _ in range(SYSTEMS[dims])]
    ours, mle = (
        1 - qcore.fidelity(each, truth).mean() for each in fitted([measure(r, settings, shots, rng) for r in truth])
    )
    return f"{ours / mle:.2f}"


def log_likelihood(counts, rho):
    """Poisson counts are taken given their total. The floor keeps a zero that `mle` predicts from being fatal."""
    chances = counts.born.probabilities(rho).clip(1e-9)
    return xlogy(counts.values, chances / chances.sum(None if counts.kind == "poisson" else 1, keepdims=True)).sum()


def held_out(path):
    counts = qcore.read_counts(path, right_circular="+i")  # the other sign gives the same likelihoods
    rng = np.random.default_rng(2027)
    halves = [rng.binomial(counts.values.astype(int), 0.5) for _ in range(SPLITS)]
    unseen = [replace(counts, values=counts.values - half) for half in halves]
    ours, mle = fitted([replace(counts, values=half) for half in halves])
    gains = [log_likelihood(rest, a) - log_likelihood(rest, b) for rest, a, b in zip(unseen, ours, mle, strict=True)]
    return [path, f"{counts.values.sum() / 2:.0f}", f"{np.mean(gains):+.2f}", f"{np.std(gains):.2f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    if files := parser.parse_args().files:
        header = ["File", "Shots held out", "Mean", "Standard deviation"]
        table(
            f"Held-out log-likelihood of `pinn` less that of `mle`, over {SPLITS} splits", header, map(held_out, files)
        )
    else:
        cells = ((dims, shots) for dims in SYSTEMS for shots in (64, 1000, 10_000))
        rows = ([list(dims), shots, *(cell(dims, shots, family) for family in FAMILIES)] for dims, shots in cells)
        table("Mean infidelity of `pinn` over that of `mle`", ["Levels", "Shots", *FAMILIES], rows)
