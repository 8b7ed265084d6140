"""Angles that depend on free parameters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import qcore


@dataclass(frozen=True)
class Linear:
    """A weighted sum of free parameters, plus `offset`."""

    weights: Mapping[str, float]
    offset: float = 0

    def __add__(self, other: "Value") -> "Linear":
        if not isinstance(other, Linear):
            return Linear(self.weights, self.offset + other)
        summed = {name: self.weights.get(name, 0) + weight for name, weight in other.weights.items()}
        return Linear({**self.weights, **summed}, self.offset + other.offset)

    def __mul__(self, factor: float) -> "Linear":
        weights = {name: weight * float(factor) for name, weight in self.weights.items()}
        return Linear(weights, self.offset * float(factor))

    __radd__, __rmul__ = __add__, __mul__


Value = float | Linear


def angles(value: Value) -> list[float | qcore.Parameter]:
    """Return angles that add up to `value`, each with one parameter at most."""
    if not isinstance(value, Linear):
        return [value]
    if not all(map(math.isfinite, [value.offset, *value.weights.values()])):
        raise qcore.InputError("An angle is not finite.")
    first, *rest = (qcore.Parameter(name, weight) for name, weight in value.weights.items())
    return [first + value.offset, *rest]
