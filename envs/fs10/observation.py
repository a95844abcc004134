"""The one observation layout of the MuJoCo suite. It describes the scene and never the task."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from metarl_l2f.envs.family import Array

WIDTHS = (4, 1, 3, 3, 3, 3, 2, 2)
FEATURES = sum(WIDTHS)
# Offsets are linear below this many metres and logarithmic above, so that millimetres show.
NEAR = 0.02


class Observation(NamedTuple):
    """[episode, width] arrays. The hand faces along x, z is up, and the fingers close along y."""

    gripper: Array
    """The gap as a share of the widest, and whether a part is gripped, could be, or is seated."""
    height: Array
    to_part: Array
    """From the tip to what moves: a handle, a loose object, or the target."""
    to_landmark: Array
    """From the tip to a hinge, socket, stand or goal, or to the cabinet's left handle."""
    part_to_landmark: Array
    part_heading: Array
    fixture_heading: Array
    turns: Array
    """The least yaw that squares the hand with the part, and the part with the fixture."""

    def flat(self) -> Array:
        return np.hstack(self._with_offsets(lambda metres: np.arcsinh(metres / NEAR) / 2))

    @classmethod
    def read(cls, flat: Array) -> Self:
        stored = cls(*np.split(flat[..., :FEATURES], np.cumsum(WIDTHS)[:-1], axis=-1))
        return stored._with_offsets(lambda values: NEAR * np.sinh(2 * values))

    def _with_offsets(self, change: Callable[[Array], Array]) -> Self:
        names = "to_part", "to_landmark", "part_to_landmark"
        return self._replace(**{name: change(getattr(self, name)) for name in names})
