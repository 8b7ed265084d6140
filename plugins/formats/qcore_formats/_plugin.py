"""Entry point of qcore-formats. A parser is imported when a file needs it."""

import qcore


@qcore.hookimpl
def qcore_count_readers() -> list[qcore.Spec]:
    home = "qcore_formats._counts"
    return [
        qcore.Spec("csv", f"{home}.csv:CSV", "A table of settings or of optics projectors.", (".csv", "*")),
        qcore.Spec("kwiat", f"{home}.kwiat:Kwiat", "The Kwiat group's `tomo_input` files."),
        qcore.Spec(
            "json",
            f"{home}.json:JSON",
            "Count dictionaries, and results saved by Qiskit, Cirq and Braket.",
            (".json", "builtins:dict", "builtins:list"),
        ),
        qcore.Spec("numpy", f"{home}.numpy:NumPy", "Arrays of settings x outcomes.", (".npy", ".npz", "numpy:ndarray")),
    ]


@qcore.hookimpl
def qcore_circuit_readers() -> list[qcore.Spec]:
    return [
        qcore.Spec("qasm", "qcore_formats._circuits.readers:OpenQASM", "OpenQASM 2 and 3.", (".qasm", "*")),
        qcore.Spec("qudit", "qcore_formats._circuits.readers:QuditText", "Circuits of any dimensions.", (".qudit",)),
    ]


@qcore.hookimpl
def qcore_commands() -> list[qcore.Spec]:
    return [qcore.Spec("export", "qcore_formats._command:export", "Write counts, states or a job's circuits.")]
