"""Entry point of qcore-tomography."""

import qcore


@qcore.hookimpl
def qcore_estimators() -> list[qcore.Spec]:
    return [
        qcore.Spec("mle", "qcore_tomography._mle:MLE", "Maximum likelihood."),
        qcore.Spec("linear", "qcore_tomography._linear:Linear", "Linear inversion, made physical."),
        qcore.Spec(
            "shrinkage", "qcore_tomography._shrinkage:Shrinkage", "Maximum likelihood, with better eigenvalues."
        ),
    ]


@qcore.hookimpl
def qcore_analyses() -> list[qcore.Spec]:
    return [
        qcore.Spec("intervals", "qcore_tomography._intervals:Intervals", "Intervals, diagnostics and comparison."),
        qcore.Spec("process", "qcore_tomography._process_figures:ProcessFigures", "Fidelities of a process."),
        qcore.Spec("drift", "qcore_tomography._drift:Drift", "A test for drift between rounds."),
    ]


@qcore.hookimpl
def qcore_problems() -> list[qcore.Spec]:
    return [qcore.Spec("process", "qcore_tomography._process_table:ProcessTable", "What a circuit does to any input.")]


@qcore.hookimpl
def qcore_commands() -> list[qcore.Spec]:
    return [
        qcore.Spec(
            "compare", "qcore_tomography._compare_command:compare", "Say whether devices prepared the same state."
        ),
        qcore.Spec("monitor", "qcore_tomography._monitor_command:monitor", "Watch a device for a drop in fidelity."),
    ]
