"""Entropy without tomography: the estimators `vqa` and `cnn`, and layered ansatzes for any site dimensions."""

from typing import TYPE_CHECKING

import qcore

__all__ = ["Ansatz", "product_bases", "random_states"]

if TYPE_CHECKING:
    from qcore_entropy._ansatz import Ansatz
    from qcore_entropy._bases import product_bases
    from qcore_entropy._families import random_states
else:
    __getattr__ = qcore.lazy(__name__, {"Ansatz": "_ansatz", "product_bases": "_bases", "random_states": "_families"})
