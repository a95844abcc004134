"""Where random numbers come from.

Every generator is derived from its place in the run and never from a worker or from earlier
draws, so resuming and any sharding give the same tasks, and no generator state is saved.
"""

from typing import Literal, get_args

import numpy as np

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)


def generator(seed: int, split: Split, *place: int) -> np.random.Generator:
    path = (SPLITS.index(split), *place)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=path))
