"""The three-part loss (initial condition, equation, known points) as residuals, with their Jacobian."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.polynomial.chebyshev import chebpts1

from qcore_qpinn._model import COUPLINGS, Model, factors, time_basis
from qcore_qpinn._scales import response_times
from qcore_qpinn._system import Points, System


def collocation_count(hidden: tuple[int, ...]) -> int:
    """Return at how many points of a window the equation is imposed: more than a network can bend to."""
    return max(16, 2 * sum(hidden) * len(hidden) - hidden[-1] // 2)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The model on the loss's points at one set of parameters. Arrays are (windows, points, variables)."""

    weights: np.ndarray
    shared: np.ndarray
    system: System
    output_rate: np.ndarray
    drift: np.ndarray
    y: np.ndarray
    gain: np.ndarray
    lever: np.ndarray
    residuals: np.ndarray

    @property
    def value(self) -> float:
        """The loss, infinite where the equation is undefined."""
        value = float(np.vdot(self.residuals, self.residuals))
        return value if np.isfinite(value) else np.inf


class Loss:
    """The residuals a * (dy/dt - f(t, y)) + b * (y - target) of a model, in each window's own units.

    A window's points are its collocation points (b = 0), then its two ends and its known points (a = 0). Besides each
    window's weights there are shared parameters: the states where windows meet, the unknown constants if there are
    points to fit them to, and the changes of the angles if `by_angles` gives <O>'s derivatives (terms, nodes, angles).
    `reach` confines the equation to the first part of each window.
    """

    def __init__(
        self,
        model: Model,
        system: System,
        *,
        points: Points | None = None,
        trust: float = 1,
        by_angles: np.ndarray | None = None,
        reach: float = 1,
    ) -> None:
        self.model, self.system = model, system
        windows, size = model.scales.shape
        self._by_angles = np.zeros((*model.observable.shape, 0)) if by_angles is None else by_angles
        self._units = np.where(system.constants == 0, 1, np.abs(system.constants))[: None if points else 0]
        self._splits = np.cumsum([(windows - 1) * size, len(self._units)])

        places = (chebpts1(collocation_count(model.network.hidden)) + 1) * reach - 1
        self._count = count = len(places)
        known_x, known_y = _by_window(model, points)
        self.x = np.hstack([np.tile([*places, -1, 1], (windows, 1)), known_x])
        self._t = model.times(self.x)
        self._basis, self._basis_rate = time_basis(self._t, model.span, len(model.observable))
        self._widths = np.diff(model.edges)[:, None, None]
        self._scales = model.scales[:, None]

        starts = model.at(model.edges[:-1])[0]
        targets = np.concatenate([np.full((windows, count + 2, size), np.nan), known_y], axis=1)
        targets[0, count] = system.initial
        targets[1:, count] = targets[:-1, count + 1] = starts[1:]
        self._targets = np.nan_to_num(targets)
        self._b = ~np.isnan(targets) / self._scales
        self._b[:, count + 2 :] *= trust
        by_state = system.derivatives(model.edges[:-1], starts + 1e-4 * model.scales, model.scales)[0]  # off any kink
        self._a = np.zeros_like(targets)
        self._a[:, :count] = response_times(self._widths[:, 0], by_state)[:, None] / self._scales / np.sqrt(count)

    def start(self) -> Evaluation:
        """Evaluate the model as it was given."""
        return self(self.model.weights, np.zeros(self._splits[-1] + self._by_angles[0].size))

    def __call__(self, weights: np.ndarray, shared: np.ndarray) -> Evaluation:
        joints, changes, _ = np.split(shared, self._splits)
        count, system = self._count, self.system
        if changes.size:
            system = replace(system, constants=system.constants + changes * self._units)
        series = self.model.observable + np.einsum("kna,na->kn", self._by_angles, self.angle_changes(shared))
        output, slope = (part.numpy() for part in self.model.network(torch.tensor(weights), torch.from_numpy(self.x)))
        y, gain, lever = (part * self._scales for part in factors(self.model.coupling, output, self._basis @ series))
        output_rate, drift = slope * 2 / self._widths, self._basis_rate @ series
        defect = gain * output_rate + lever * drift
        defect[:, :count] -= system.rates(self._t[:, :count], y[:, :count])
        misfit = y - self._targets
        moves = joints.reshape(-1, y.shape[-1]) * self.model.scales[1:]
        misfit[1:, count] -= moves
        misfit[:-1, count + 1] -= moves
        return Evaluation(
            weights, shared, system, output_rate, drift, y, gain, lever, self._a * defect + self._b * misfit
        )

    def angle_changes(self, shared: np.ndarray) -> np.ndarray:
        """Return the part of the shared parameters that moves the angles, (nodes, angles)."""
        return shared[self._splits[-1] :].reshape(self._by_angles.shape[1:])

    def derivatives(self, at: Evaluation) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the residuals' derivatives by the network's outputs, by their own output's slope, and by `shared`.

        Each has the shape of the residuals, the first and the last with one more axis.
        """
        count, (windows, length, size) = self._count, at.y.shape
        by_state, by_constants = at.system.derivatives(self._t[:, :count], at.y[:, :count], self._scales)
        by_y, by_rate = self._b[..., None] * np.eye(size), self._a[..., None] * np.eye(size)
        by_y[:, :count] -= self._a[:, :count, :, None] * by_state
        cross = COUPLINGS[self.model.coupling][0] * self._scales  # the second derivative of y by output and <O>
        by_output = by_y * at.gain[:, :, None] + by_rate * (cross * at.drift)[:, :, None]

        shared = np.zeros((windows, length, size, len(at.shared)))
        joints, constants, angles = np.split(shared, self._splits, axis=-1)
        if joints.size:
            moves = np.diag(self.model.scales[1:].ravel()).reshape(windows - 1, size, -1)
            joints[1:, count] = -self._b[1:, count, :, None] * moves
            joints[:-1, count + 1] = -self._b[:-1, count + 1, :, None] * moves
        if constants.size:
            constants[:, :count] = -self._a[:, :count, :, None] * by_constants * self._units
        if angles.size:
            by_observable = by_y * at.lever[:, :, None] + by_rate * (cross * at.output_rate)[:, :, None]
            for factor, basis in (by_observable, self._basis), (by_rate * at.lever[:, :, None], self._basis_rate):
                angles += (factor[..., None] * np.tensordot(basis, self._by_angles, 1)[:, :, None]).reshape(
                    angles.shape
                )
        return by_output, self._a * at.gain * 2 / self._widths, shared


def _by_window(model: Model, points: Points | None) -> tuple[np.ndarray, np.ndarray]:
    """Sort known points into their windows, as places and values, padded with NaN values to equal length."""
    windows, size = model.scales.shape
    if points is None:
        return np.zeros((windows, 0)), np.zeros((windows, 0, size))
    window, x = model.locate(points.times)
    rank = np.arange(len(window)) - np.searchsorted(window, window)
    places, values = np.zeros((windows, rank.max() + 1)), np.full((windows, rank.max() + 1, size), np.nan)
    places[window, rank], values[window, rank] = x, points.values
    return places, values
