"""What a distribution of few-shot tasks is, and the batches that it gives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.streams import Split


class Shape(NamedTuple):
    """What a network needs to know of its tasks."""

    inputs: tuple[int, ...]
    """Of one example."""
    outputs: int
    is_classification: bool

    @property
    def metric(self) -> str:
        return "accuracy" if self.is_classification else "mse"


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


class Tasks(ABC):
    shape: Shape

    @abstractmethod
    def sample(self, split: Split, rng: np.random.Generator, tasks: int, queries: int) -> Episodes:
        """A batch on the CPU, with `queries` for each class or function."""

    @abstractmethod
    def sizes(self, queries: int) -> tuple[int, int]:
        """The support and query examples of one task."""

    def check(self, split: Split, queries: int) -> None:  # noqa: B027
        """Refuse a split that cannot supply such episodes."""

    def training_classes(self) -> int:
        """How many classes `Episodes.classes` tells apart in training; 0 where it is empty."""
        return 0

    def provenance(self) -> dict[str, Any]:
        """What a result records of the data."""
        return {}
