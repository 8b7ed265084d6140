"""Physics-informed tomography network."""

from typing import TYPE_CHECKING

import qcore

__all__ = ["Pinn", "draw_counts", "draw_states"]

if TYPE_CHECKING:
    from qcore_pinn._estimator import Pinn
    from qcore_pinn._simulation import draw_counts, draw_states
else:
    __getattr__ = qcore.lazy(
        __name__, {"Pinn": "_estimator", "draw_counts": "_simulation", "draw_states": "_simulation"}
    )
