"""Entry point of qcore-learning."""

import qcore


@qcore.hookimpl
def qcore_commands() -> list[qcore.Spec]:
    return [qcore.Spec("train", "qcore_learning._command:train", "Train a model for an estimator.")]
