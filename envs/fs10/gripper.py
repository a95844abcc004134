"""The last action of both FS10 families, which works a gripper that is either open or closed."""

import numpy as np

from metarl_l2f.envs.family import Array

# Without a dead band, a policy's noise would drop whatever it holds every other step.
DEAD_BAND = 0.5


def stays_open(is_open: Array, command: Array) -> Array:
    """Above the dead band the gripper opens, below it closes, and within it does not change."""
    return np.where(np.abs(command) > DEAD_BAND, command > 0, is_open)
