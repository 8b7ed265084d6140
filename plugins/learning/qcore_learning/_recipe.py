"""What a trainable estimator tells the training loop."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeAlias, TypeVar

import numpy as np
import torch
from pydantic import Field

import qcore

Tensors: TypeAlias = dict[str, torch.Tensor]


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """Simulate `parts` pieces of data, then take `steps` steps of AdamW.

    The learning rate rises linearly over `warmup` steps and falls along a cosine to `final` times its peak.

    >>> schedule = Schedule(parts=1, steps=6, rate=1.0, warmup=2)
    >>> [round(schedule.rate_at(step), 2) for step in range(6)]
    [0.5, 1.0, 1.0, 0.85, 0.5, 0.15]
    """

    parts: int
    steps: int
    rate: float
    warmup: int = 0
    final: float = 0.0
    weight_decay: float = 0.0
    clip: float = math.inf

    def rate_at(self, step: int) -> float:
        """Return the learning rate of a step, counted from 0."""
        if step < self.warmup:
            return self.rate * (step + 1) / self.warmup
        cosine = (1 + math.cos(math.pi * (step - self.warmup) / (self.steps - self.warmup))) / 2
        return self.rate * (self.final + (1 - self.final) * cosine)


class Recipe(qcore.Options, ABC):
    """Everything that determines a trained model.

    The fields are the options of `qcore train`, the key of the cache and the record in the model file.
    """

    estimator: ClassVar[str]
    """The estimator whose models this recipe makes."""
    version: ClassVar[int]
    """Raise it when stored weights would change their meaning."""
    must_match: ClassVar[tuple[str, ...]]
    """The fields on which a model file has to agree with the data that it is used for."""

    seed: int = Field(0, ge=0, lt=2**63)

    @abstractmethod
    def schedule(self) -> Schedule:
        """Return how much to simulate and how to optimise."""

    @abstractmethod
    def build(self) -> torch.nn.Module:
        """Return the untrained network. Whatever it learns must be a parameter or a buffer."""

    @abstractmethod
    def simulate(self, part: int, rng: np.random.Generator) -> Tensors:
        """Return a second or so of training data. Tensors of one name are joined along their first axis."""

    @abstractmethod
    def loss(self, network: torch.nn.Module, data: Tensors, step: int) -> torch.Tensor:
        """Draw a batch from `data` and return its loss. Torch's generator is seeded for this step."""

    def finish(self, network: torch.nn.Module, data: Tensors) -> None:
        """Fill in buffers that need the trained network, such as the calibration of an interval."""


R = TypeVar("R", bound=Recipe)


@dataclass(frozen=True, eq=False)
class Model(Generic[R]):
    """A trained network, on the CPU and in evaluation mode, with the recipe that made it."""

    recipe: R
    network: torch.nn.Module
