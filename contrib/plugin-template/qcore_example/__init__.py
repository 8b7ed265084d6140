"""The entry point. Every `qcore` command imports it, so it only names things."""

import qcore

QCORE_API = 1


@qcore.hookimpl
def qcore_backends() -> list[qcore.Spec]:
    return [qcore.Spec("noisy", "qcore_example.backend:Noisy", "Ideal outcomes, some replaced by random ones.")]


@qcore.hookimpl
def qcore_ansatzes() -> list[qcore.Spec]:
    return [qcore.Spec("ladder", "qcore_example.ansatz:Ladder", "Rotations of every site, then a chain of CSUM.")]


@qcore.hookimpl
def qcore_estimators() -> list[qcore.Spec]:
    return [qcore.Spec("rhor", "qcore_example.estimator:RhoR", "The iteration from ρ to RρR.")]
