"""QPINN-MAC: differential equations solved by neural networks whose outputs are coupled to quantum circuits."""

from typing import TYPE_CHECKING

import qcore

__all__ = ["Solution", "SolveError", "solve"]

if TYPE_CHECKING:
    from qcore_qpinn._errors import SolveError
    from qcore_qpinn._solution import Solution
    from qcore_qpinn._solve import solve
else:
    __getattr__ = qcore.lazy(__name__, {"Solution": "_solution", "SolveError": "_errors", "solve": "_solve"})
