"""Entry point of qcore-entropy. Torch is imported when `cnn` first fits or trains."""

import qcore
from qcore_entropy._catalogue import CATALOGUE


@qcore.hookimpl
def qcore_estimators() -> list[qcore.Spec]:
    return [
        qcore.Spec("vqa", "qcore_entropy._vqa:Vqa", "Entropy, by a circuit that learns to diagonalise the state"),
        qcore.Spec("cnn", "qcore_entropy._cnn:Cnn", "Entropy from a few product bases, by a trained network"),
    ]


@qcore.hookimpl
def qcore_ansatzes() -> list[qcore.Spec]:
    return [
        qcore.Spec(
            name, f"qcore_entropy._ansatz:PRESETS.{name.replace('-', '_')}", f"{e.block} rotations, {e.wiring} CSUM"
        )
        for name, e in CATALOGUE.items()
    ]
