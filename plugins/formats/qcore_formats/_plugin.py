"""Entry point of qcore-formats. A parser is imported when a file needs it."""

import qcore


@qcore.hookimpl
def qcore_count_readers() -> list[qcore.Spec]:
    return [
        qcore.Spec("csv", "qcore_formats._counts.csv:CSV", "A table of settings or optics projectors.", (".csv", "*")),
    ]


@qcore.hookimpl
def qcore_circuit_readers() -> list[qcore.Spec]:
    return [
        qcore.Spec("qasm", "qcore_formats._circuits.readers:OpenQASM", "OpenQASM 2 and 3.", (".qasm", "*")),
        qcore.Spec("qudit", "qcore_formats._circuits.readers:QuditText", "Circuits of any dimensions.", (".qudit",)),
    ]
