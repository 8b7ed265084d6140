"""Entry point of qcore-tomography."""

import qcore


@qcore.hookimpl
def qcore_estimators() -> list[qcore.Spec]:
    return [
        qcore.Spec("mle", "qcore_tomography._mle:MLE", "Maximum likelihood."),
        qcore.Spec("linear", "qcore_tomography._linear:Linear", "Linear inversion, made physical."),
    ]
