"""The one observation layout of the MuJoCo suite. It describes the scene and never the task."""

from typing import NamedTuple, Self

import numpy as np

from metarl_l2f.envs.family import Array


class Observation(NamedTuple):
    """[episode, width] arrays, in the table's frame and in the order that the policy reads."""

    angles: Array
    speeds: Array
    gripper: Array
    """The gap between the fingers as a share of the widest, and 1 if an object is held."""
    tip: Array
    pointing: Array
    hand_heading: Array
    """The hand's x axis. The fingers close at right angles to it."""
    to_part: Array
    """From the tip to what moves: a handle, a loose object, or the target."""
    to_landmark: Array
    """From the tip to a hinge, socket, stand or goal, or to the cabinet's left handle."""
    part_heading: Array
    fixture_heading: Array

    def flat(self) -> Array:
        return np.concatenate(self, axis=-1, dtype=np.float32)

    @classmethod
    def read(cls, flat: Array) -> Self:
        return cls(*np.split(flat, np.cumsum(WIDTHS)[:-1], axis=-1))


WIDTHS = (7, 7, 2, 3, 3, 3, 3, 3, 3, 2)
# Positions vary by about a fifth of a metre.
SCALE = np.repeat([1.0, 1.0, 1.0, 2.0, 1.0, 1.0, 5.0, 5.0, 1.0, 1.0], WIDTHS)
