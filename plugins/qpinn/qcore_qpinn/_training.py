"""Levenberg-Marquardt training."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from qcore_qpinn._loss import Evaluation, Loss
from qcore_qpinn._steps import direct, iterative

_FEW = 8  # variables up to which factorising is quicker than iterating


@contextmanager
def one_thread() -> Iterator[None]:
    """Compute on one thread: on matrices this small, NumPy's and torch's pools only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(threads)


def train(
    loss: Loss,
    record: Callable[[float], None],
    *,
    steps: int,
    goal: float = 0,
    deep: bool = False,
    patience: int = 3,
    gain: float = 2,
) -> Evaluation:
    """Lower the loss until it reaches `goal`, or falls by less than the factor `gain` in `patience` steps.

    The hidden layers move only if `deep`. Without them the problem is nearly linear and takes a handful of steps.
    """
    best, damping = loss.start(), 1e-1 if deep else 1e-4
    history = [best.value]
    while len(history) <= steps and goal < best.value < np.inf:
        step = direct(loss, best, deep=deep) if deep or len(loss.system.names) <= _FEW else iterative(loss, best)
        for _ in range(6):
            by_weights, by_shared = step(damping)
            weights = best.weights.copy()
            weights[:, -by_weights.shape[1] :] -= by_weights
            trial = loss(weights, best.shared - by_shared)
            if trial.value < best.value:
                break
            damping *= 3 if deep else 10
        else:
            break
        best, damping = trial, max(damping / (1000 if trial.value < best.value / 4 and not deep else 2), 1e-14)
        history.append(best.value)
        record(best.value)
        if len(history) > patience and best.value * gain > history[-1 - patience]:
            break
    return best
