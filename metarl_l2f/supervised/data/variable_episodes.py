"""Meta-Dataset's sampler: which classes an episode has, and how many images of each."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metarl_l2f.supervised.task_settings import MIN_WAYS

# What one class can add to the budget of support images.
CLASS_CONTRIBUTION = 100
# A node of ImageNet's hierarchy with more classes under it is too broad for an episode.
MAX_LEAVES = 392


class ClassGroups(NamedTuple):
    """An episode keeps to one group: all classes, an alphabet, or those under a node."""

    members: list[list[int]]
    is_hierarchy: bool = False

    def usable(self) -> list[list[int]]:
        most = MAX_LEAVES if self.is_hierarchy else math.inf
        return [group for group in self.members if MIN_WAYS <= len(group) <= most]


def choose_classes(
    groups: ClassGroups, max_ways: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """A node gives all of its classes that fit, and any other group a uniform number."""
    usable = groups.usable()
    group = usable[rng.integers(len(usable))]
    most = min(max_ways, len(group))
    ways = most if groups.is_hierarchy else rng.integers(MIN_WAYS, most, endpoint=True)
    return rng.choice(group, ways, replace=False)


def choose_counts(
    sizes: Sequence[int], max_support: int, max_queries: int, rng: np.random.Generator
) -> tuple[NDArray[np.int64], int]:
    """Each class's shots, and the queries that all have, for classes of two or more images."""
    images, ways = np.array(sizes), len(sizes)
    queries = min(max_queries, min(sizes) // 2)
    left = images - queries
    offered = np.floor(rng.random() * np.minimum(CLASS_CONTRIBUTION, left) + 1)
    budget = min(max_support, offered.sum())
    weights = images * np.exp(rng.uniform(-math.log(2), math.log(2), ways))
    shots = np.floor(weights / weights.sum() * (budget - ways)).astype(np.int64) + 1
    return np.minimum(shots, left), queries
