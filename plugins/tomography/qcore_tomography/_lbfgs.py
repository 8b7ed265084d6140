"""L-BFGS on complex matrices, for NumPy and torch. SciPy's is slow to import and runs a second thread pool."""

from collections import deque
from collections.abc import Callable, Iterator

from qcore import Array

Objective = Callable[[Array], tuple[float, Array]]
_MEMORY = 6


def inner(a: Array, b: Array) -> float:
    """Return Re tr(a† b)."""
    return float(a.reshape(-1).view(a.real.dtype) @ b.reshape(-1).view(b.real.dtype))


def descend(
    objective: Objective, point: Array, scales: Callable[[Array], Array] = lambda point: 1.0
) -> Iterator[tuple[Array, float, Array]]:
    """Yield (point, value, gradient) from the start until no step gains anything. The caller decides when to stop.

    `scales(point)` guesses the inverse curvature of each entry, up to a common factor.
    """
    value, gradient = objective(point)
    memory: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
    while True:
        yield point, value, gradient
        direction = _direction(gradient, memory, scales(point), point)
        slope, length = inner(gradient, direction), 1.0
        while slope < 0 and length > 1e-10:
            step = direction * length
            moved = point + step
            new_value, new_gradient = objective(moved)
            gain = value - new_value
            # Near the optimum the gain is lost in rounding, but the slope still tells whether the step overshot.
            level = abs(gain) < 1e-13 * abs(value) and inner(new_gradient, direction) < -0.9 * slope
            if gain >= -1e-4 * length * slope or level:
                break
            length *= 0.3
        else:
            if not memory:
                return
            memory.clear()
            continue
        change = new_gradient - gradient
        if (curvature := inner(step, change)) > 0:
            memory.append((step, change, curvature))
        point, value, gradient = moved, new_value, new_gradient


def _direction(gradient: Array, memory: deque[tuple[Array, Array, float]], scales: Array, point: Array) -> Array:
    direction, weights = -gradient, []
    for step, change, curvature in reversed(memory):
        weights.append(inner(step, direction) / curvature)
        direction -= weights[-1] * change
    direction *= scales
    if not memory:
        return direction * (0.03 * (inner(point, point) / max(inner(direction, direction), 1e-300)) ** 0.5)
    _, change, curvature = memory[-1]
    direction *= curvature / inner(change, change * scales)
    for (step, change, curvature), weight in zip(memory, reversed(weights), strict=True):
        direction += (weight - inner(change, direction) / curvature) * step
    return direction
