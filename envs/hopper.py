"""The hopper, with a body that changes with the task."""

from typing import Literal

import numpy as np

from metarl_l2f.envs.bodies import BodySettings
from metarl_l2f.envs.family import Array

LOWEST, STEEPEST, LARGEST_STATE = 0.7, 0.2, 100


class HopperSettings(BodySettings):
    model_name, substeps = "hopper", 4

    name: Literal["hopper_params"] = "hopper_params"

    def is_upright(self, qpos: Array, qvel: Array) -> Array:
        is_sane = np.abs(np.hstack([qpos[:, 2:], qvel])).max(1) < LARGEST_STATE
        return np.asarray(is_sane & (qpos[:, 1] > LOWEST) & (np.abs(qpos[:, 2]) < STEEPEST))


SETTINGS = (HopperSettings,)
