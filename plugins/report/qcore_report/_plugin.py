"""Entry point of qcore-report. matplotlib is imported when something is drawn."""

import qcore


@qcore.hookimpl
def qcore_commands() -> list[qcore.Spec]:
    return [qcore.Spec("report", "qcore_report._command:report", "Write an HTML page about a run or a count file.")]


@qcore.hookimpl
def qcore_displays() -> list[qcore.Spec]:
    return [qcore.Spec("report", "qcore_report._page:display", "An estimate's figures and picture, in notebooks.")]
