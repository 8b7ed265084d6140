"""A trainable estimator that learns the slope of a line."""

import os
import signal
from typing import ClassVar

import torch

import qcore
from qcore_learning import Recipe, Schedule


class Line(Recipe):
    estimator: ClassVar[str] = "line"
    version: ClassVar[int] = 1
    must_match: ClassVar[tuple[str, ...]] = ("dims",)
    calls: ClassVar[list[tuple[str, int]]] = []
    killed_at: ClassVar[tuple[str, int] | None] = None

    dims: tuple[int, ...] = (2,)
    slope: float = 3
    label: str = ""

    def _note(self, *call):
        self.calls.append(call)
        if call == self.killed_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def schedule(self):
        return Schedule(parts=3, steps=60, rate=0.3, warmup=5, clip=5)

    def build(self):
        network = torch.nn.Sequential(torch.nn.Linear(1, 1, bias=False), torch.nn.Dropout(0.02))
        network.register_buffer("examples", torch.tensor(0))
        return network

    def simulate(self, part, rng):
        self._note("part", part)
        x = torch.tensor(rng.normal(size=(20, 1))).float()
        return {"x": x, "y": self.slope * x}

    def loss(self, network, data, step):
        self._note("step", step)
        index = torch.randint(60, (16,))
        return (network(data["x"][index]) - data["y"][index]).square().mean()

    def finish(self, network, data):
        network.examples.fill_(len(data["x"]))


class LineEstimator(qcore.Options):
    recipe: ClassVar[type[Line]] = Line
