"""Entry point of qcore-embedding."""

import qcore


@qcore.hookimpl
def qcore_wrappers() -> list[qcore.Spec]:
    summary = "Runs each qutrit on two qubits, where a backend has no qutrits."
    return [qcore.Spec("embedding", "qcore_embedding._wrapper:Embedding", summary)]
