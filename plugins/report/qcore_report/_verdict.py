"""What the results come to, in words."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import qcore
from qcore_report._style import names

_LEADING = ("fidelity", "process fidelity", "entropy", "error")
_LINES = 8


class Verdict(NamedTuple):
    """`tone` is "plain", "caution" or "failed"."""

    headline: str
    lines: list[str]
    tone: str


def number(value: float | None, *, alone: bool = False) -> str:
    """Return a figure. One that stands `alone` may be a tiny error, whose size matters."""
    if value is None:
        return ""
    return f"{value:.2e}" if abs(value) >= 1e5 or (alone and 0 < abs(value) < 1e-3) else f"{value:z.4f}"


def value(quantity: qcore.Quantity) -> str:
    return number(quantity.value, alone=quantity.low is None and quantity.plug_in is None)


def interval(quantity: qcore.Quantity) -> str:
    return "" if quantity.low is None else f"{number(quantity.low)} to {number(quantity.high)}"


def verdict(estimates: Sequence[qcore.Estimate], *, finished: bool) -> Verdict:
    """Return the one sentence that a reader needs first, and what qualifies it."""
    failed = [each for each in estimates if each.status == "failed"]
    if estimates and "point" in estimates[0].metadata:
        points = len({str(each.metadata["point"]) for each in estimates})
        headline, lines = f"A sweep over {points:,} points of {', '.join(estimates[0].metadata['point'])}", []
        lines += [f"{len(failed):,} of its {len(estimates):,} results failed."] * bool(failed)
    else:
        headline, lines = _single_point(estimates)
    if any("incomplete" in each.metadata for each in estimates):
        lines.append("The settings do not determine the whole state, and the pictures show just one that fits.")
    if not finished:
        lines.append("The run is unfinished. Run its job again to resume it.")
    cautious = not finished or any(each.warnings for each in estimates)
    return Verdict(headline, lines, "failed" if failed else "caution" if cautious else "plain")


def _single_point(estimates: Sequence[qcore.Estimate]) -> tuple[str, list[str]]:
    if len(estimates) == 1:
        [only] = estimates
        headline, *lines = ["The result failed", *only.warnings[:1]] if only.status == "failed" else [_figure(only)]
        return headline[0].upper() + headline[1:], lines
    lines = [f"{name}: {_figure(each)}." for name, each in zip(names(estimates), estimates, strict=True)]
    comparison: Mapping[str, Any] = next(
        (e.metadata["comparison"] for e in estimates if "comparison" in e.metadata), {}
    )
    differ = [pair.get("differ") for pair in comparison.get("pairs", ())]
    if failed := sum(each.status == "failed" for each in estimates):
        headline = f"{failed} of {len(estimates)} results failed"
    elif any(differ):
        headline = f"{'The' if all(differ) else 'Some of the'} backends differ beyond shot noise"
    elif differ and None not in differ:
        headline = "No difference between the backends was detected"
    else:
        headline = f"{len(estimates)} results" if estimates else "No results yet"
    return headline, [*lines[:_LINES], *comparison.get("verdict", "").splitlines()]


def _figure(estimate: qcore.Estimate) -> str:
    if estimate.status == "failed":
        return f"failed. {' '.join(estimate.warnings[:1]).rstrip('.')}"
    if (name := next((key for key in (*_LEADING, *estimate.quantities) if key in estimate.quantities), None)) is None:
        return "finished"
    quantity = estimate.quantities[name]
    unit = {"entropy": " nats", "fidelity": " to the target"}.get(name, "")
    bounds = f", 95% interval {interval(quantity)}" * (quantity.low is not None)
    return f"{'solved, with an estimated relative ' * (name == 'error')}{name} {value(quantity)}{unit}{bounds}"
