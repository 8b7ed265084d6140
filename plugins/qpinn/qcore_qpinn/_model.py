"""The hybrid model: a network per time window, coupled to one QNode per output."""

from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
import torch
from numpy.polynomial import chebyshev

from qcore_qpinn._network import Network
from qcore_qpinn._options import Coupling

Array = TypeVar("Array", np.ndarray, torch.Tensor)

# Whether <O> multiplies the network's output, and whether it is added to it.
COUPLINGS: dict[Coupling, tuple[int, int]] = {
    "mac": (1, 1),
    "multiplicative": (1, 0),
    "additive": (0, 1),
    "none": (0, 0),
}


def factors(coupling: Coupling, output: Array, observable: Array) -> tuple[Array, Array, Array]:
    """Return the coupled output and its derivatives by the network's output and by <O>.

    >>> [part.item() for part in factors("mac", np.array(2.0), np.array(0.5))]  # (2 + 1) * 0.5
    [1.5, 0.5, 3.0]
    """
    multiplies, adds = COUPLINGS[coupling]
    gain = multiplies * observable + (1 - multiplies)
    return output * gain + adds * observable, gain, multiplies * output + adds


def time_basis(t: np.ndarray, span: tuple[float, float], terms: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the Chebyshev polynomials of the span and their time derivatives, each of shape (*t.shape, terms)."""
    if terms == 1:
        return np.ones((*t.shape, 1)), np.zeros((*t.shape, 1))
    half = (span[1] - span[0]) / 2
    basis = chebyshev.chebvander((t - span[0]) / half - 1, terms - 1)
    return basis, basis[..., :-1] @ chebyshev.chebder(np.eye(terms)) / half


@dataclass(frozen=True, eq=False)
class Model:
    """y_j(t) = scale_j * (output_j(t) + 1) * <O>_j(t), or another coupling, on consecutive time windows.

    Attributes:
        observable: Chebyshev coefficients of <O> over the span, (terms, variables). Fixed angles need one term.
        edges: The windows' boundaries, (windows + 1,).
        weights: One network per window, (windows, size).
        scales: The variables' units in each window, (windows, variables).
    """

    network: Network
    coupling: Coupling
    span: tuple[float, float]
    observable: np.ndarray
    edges: np.ndarray
    weights: np.ndarray
    scales: np.ndarray

    def restarted(self, edges: np.ndarray, levels: np.ndarray, scales: np.ndarray, rng: np.random.Generator) -> Self:
        """Return untrained networks on other windows, each starting at its row of `levels`."""
        observable = time_basis(edges[:-1], self.span, len(self.observable))[0] @ self.observable
        offset, gain, _ = factors(self.coupling, np.zeros_like(observable), observable)
        return replace(
            self, edges=edges, scales=scales, weights=self.network.constant((levels / scales - offset) / gain, rng)
        )

    def times(self, x: np.ndarray) -> np.ndarray:
        """Return the times, (windows, points), at the places x in [-1, 1] of every window."""
        return np.asarray((self.edges[:-1, None] * (1 - x) + self.edges[1:, None] * (1 + x)) / 2)

    def locate(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the window of each time and its place in that window."""
        window = np.searchsorted(self.edges[1:-1], t, side="right")
        return window, 2 * (t - self.edges[window]) / np.diff(self.edges)[window] - 1

    def at(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return y, dy/dt and dy/d<O>, each (times, variables)."""
        window, x = self.locate(t)
        output, slope = np.empty((2, len(t), self.network.outputs))
        order = np.argsort(window, kind="stable")
        indices, starts = np.unique(window[order], return_index=True)
        for index, inside in zip(indices, np.split(order, starts)[1:], strict=True):
            found = self.network(torch.tensor(self.weights[None, index]), torch.from_numpy(x[None, inside]))
            output[inside], slope[inside] = (part[0].numpy() for part in found)
        observable, drift = (part @ self.observable for part in time_basis(t, self.span, len(self.observable)))
        y, gain, lever = (part * self.scales[window] for part in factors(self.coupling, output, observable))
        return y, gain * slope * 2 / np.diff(self.edges)[window, None] + lever * drift, lever
