"""Taking the waypoints, which spell out a task's solution, from RLBench's state of a task."""

from collections.abc import Sequence

import numpy as np

from metarl_l2f.envs.family import Array

POSE = 7
# What an object has beside its pose, by the name of its type in PyRep.
FURTHER_VALUES = {"JOINT": 1, "FORCE_SENSOR": 6}


def kept_values(objects: Sequence[tuple[str, str]]) -> Array:
    """A mask over the state of these objects, each given by its name and type."""
    widths = [POSE + FURTHER_VALUES.get(kind, 0) for _, kind in objects]
    return np.repeat([not name.startswith("waypoint") for name, _ in objects], widths)
