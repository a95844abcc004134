"""What a distribution of few-shot tasks is, and the batches that it gives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.common.streams import Split, generator
from metarl_l2f.runs.labels import Distribution
from metarl_l2f.runs.origin import DataRecord


class Shape(NamedTuple):
    """What a network needs to know of its tasks."""

    inputs: tuple[int, ...]
    """Of one example."""
    outputs: int
    is_classification: bool
    is_map: bool = False
    """Whether a target is a tracker's [y, x] response, which is scored by where it peaks."""

    @property
    def metric(self) -> str:
        return "accuracy" if self.is_classification or self.is_map else "mse"


class Episodes(NamedTuple):
    """Inputs are [task, example, ...]. Targets are [task, example] classes or [..., output]."""

    support_inputs: Tensor
    support_targets: Tensor
    query_inputs: Tensor
    query_targets: Tensor
    classes: Tensor
    """[task, way] places of an episode's classes among their split's; empty where unknown."""

    @classmethod
    def of_arrays(cls, *arrays: np.ndarray[Any, Any]) -> Self:
        """`classes` may be left out."""
        unknown = np.empty((len(arrays[0]), 0), np.int64)
        return cls._make(map(torch.from_numpy, [*arrays, unknown][: len(cls._fields)]))

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        return cls._make(torch.cat(fields) for fields in zip(*batches, strict=True))

    @property
    def tasks(self) -> int:
        return self.classes.shape[0]

    @property
    def examples(self) -> int:
        return self.support_inputs.shape[1] + self.query_inputs.shape[1]

    def of_tasks(self, tasks: slice) -> Self:
        return type(self)(*(field[tasks] for field in self))

    def to(self, device: torch.device) -> Self:
        return self if device.type == "cpu" else type(self)(*(field.to(device) for field in self))


class Data(NamedTuple):
    """The data behind a distribution of tasks, as a run sees it."""

    record: DataRecord | None = None
    notes: Sequence[str] = ()
    """What every result on it has to mention."""
    summary: Sequence[str] = ()
    """How it was read and split, which training prints."""


class Tasks(ABC):
    shape: Shape
    is_ragged = False
    """Whether tasks differ in size, so that a batch holds only one."""

    @abstractmethod
    def sample(self, split: Split, rng: np.random.Generator, tasks: int, queries: int) -> Episodes:
        """A batch on the CPU, with `queries` for each class or function."""

    @abstractmethod
    def sizes(self, queries: int) -> tuple[int, int]:
        """The support and query examples of one task, at most."""

    def held_out(self, seed: int, split: Split, number: int, queries: int) -> Episodes:
        """One task of an evaluation. Those of several `sources` take turns."""
        # Training's places are shorter, so eval.split=train repeats none of its batches.
        return self.sample(split, generator(seed, split, 0, 0, number), 1, queries)

    def sources(self, split: Split) -> list[str]:
        """The sets that are scored apart, where there are several."""
        return []

    def check(self, split: Split, queries: int) -> None:  # noqa: B027
        """Refuse a split that cannot supply such episodes."""

    def training_classes(self) -> int:
        """How many classes `Episodes.classes` tells apart in training; 0 where it is empty."""
        return 0

    def provenance(self) -> dict[str, Any]:
        """What a result records of the data."""
        return {}

    def data(self) -> Data:
        return Data()

    def distribution(self, split: Split) -> Distribution:
        return "training" if split == "train" else "held out"

    def example_inputs(self) -> Tensor:
        """[example, ...] inputs to try a user's model on."""
        return torch.randn(4, *self.shape.inputs, generator=torch.Generator().manual_seed(0))
