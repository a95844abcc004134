"""The place in a run that a batch of episodes takes its random numbers from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from metarl_l2f.common.streams import Split, generator


@dataclass(frozen=True)
class Key:
    seed: int
    split: Split
    iteration: int = 0
    batch: int = 0
    first_task: int = 0

    def for_tasks(self) -> np.random.Generator:
        """The generator that draws this iteration's tasks."""
        return self._generator()

    def for_episodes(self, tasks: int) -> list[np.random.Generator]:
        """A generator for each task's resets and action noise in this batch."""
        return [self._generator(self.batch, self.first_task + task) for task in range(tasks)]

    def for_algorithm(self) -> np.random.Generator:
        """A generator for whatever else an algorithm draws with this batch."""
        return self._generator(self.batch, self.first_task, 0)

    def from_task(self, offset: int) -> Self:
        return replace(self, first_task=self.first_task + offset)

    def next_batch(self) -> Self:
        return replace(self, batch=self.batch + 1)

    def _generator(self, *place: int) -> np.random.Generator:
        return generator(self.seed, self.split, self.iteration, *place)


@contextmanager
def global_generators_from(rng: np.random.Generator) -> Iterator[None]:
    """For code that draws from torch's and NumPy's. The caller gets its own back."""
    callers = np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        np.random.seed(rng.integers(2**32))
        try:
            yield
        finally:
            np.random.set_state(callers)
