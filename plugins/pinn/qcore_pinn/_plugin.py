"""Entry point of qcore-pinn. Torch is imported when the estimator is opened."""

import qcore


@qcore.hookimpl
def qcore_estimators() -> list[qcore.Spec]:
    return [qcore.Spec("pinn", "qcore_pinn._options:PinnOptions", "Physics-informed network around the Born rule.")]
