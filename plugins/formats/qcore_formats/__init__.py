"""Readers and writers of circuits and counts."""

from typing import TYPE_CHECKING

import qcore

__all__ = ["parse_qasm", "parse_qudit"]

if TYPE_CHECKING:
    from qcore_formats._circuits.qasm import parse_qasm
    from qcore_formats._circuits.qudit import parse_qudit
else:
    __getattr__ = qcore.lazy(__name__, {"parse_qasm": "_circuits.qasm", "parse_qudit": "_circuits.qudit"})
