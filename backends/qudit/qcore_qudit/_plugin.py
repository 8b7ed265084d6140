"""Entry point of qcore-qudit."""

import qcore


@qcore.hookimpl
def qcore_backends() -> list[qcore.Spec]:
    summary = "Built-in simulator: any dimensions, noise, exact probabilities and gradients."
    return [qcore.Spec("qudit", "qcore_qudit._options:Qudit", summary)]
