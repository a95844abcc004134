"""The walker, with a body that changes with the task."""

from typing import Literal

import numpy as np

from metarl_l2f.envs.bodies import BodySettings
from metarl_l2f.envs.family import Array

LOWEST, HIGHEST, STEEPEST = 0.8, 2.0, 1.0


class WalkerSettings(BodySettings):
    model_name, substeps = "walker2d", 5

    name: Literal["walker_params"] = "walker_params"

    def is_upright(self, qpos: Array, qvel: Array) -> Array:
        height, angle = qpos[:, 1], qpos[:, 2]
        return np.asarray((height > LOWEST) & (height < HIGHEST) & (np.abs(angle) < STEEPEST))


SETTINGS = (WalkerSettings,)
