"""Simulated counts for the tests of intervals. States and sampling are those of the published study."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np

study = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "contrib/studies/statistics_grid.py")))


def holds(quantity, truth):
    return quantity.low - 1e-9 <= truth <= quantity.high + 1e-9


def coverage(quantities, truth):
    return np.mean([holds(quantity, truth) for quantity in quantities])


def tightness(quantities):
    """Return the median width over ±1.96 standard deviations of the values."""
    return np.median([q.high - q.low for q in quantities]) / (3.92 * np.std([q.value for q in quantities]))
