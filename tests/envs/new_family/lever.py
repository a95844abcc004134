from typing import Literal

import numpy as np
from gymnasium import spaces

from metarl_l2f.common.settings import Count
from metarl_l2f.envs.family import FamilyInfo, Step, TaskFamily
from metarl_l2f.envs.settings import FamilySettings
from metarl_l2f.envs.spaces import Spaces


class LeverSettings(FamilySettings):
    name: Literal["lever_choice"] = "lever_choice"
    levers: Count = 3

    def build(self, threads=1, filming=False):
        return Levers(self.levers)


class Levers(TaskFamily):
    """An episode is one pull, and one lever pays."""

    def __init__(self, count):
        self.count = count
        own = Spaces(spaces.Box(0, 1, (1,)), spaces.Discrete(count))
        self.info = FamilyInfo(own, horizon=1, observation_scale=np.ones(1), step_seconds=1)

    def sample_tasks(self, count, split, rng):
        return rng.integers(self.count, size=count).tolist()

    def reset(self, tasks, episodes, rngs):
        self.paying, self.nothing = np.array(tasks)[:, None], np.zeros((len(tasks), episodes, 1))
        return self.nothing

    def step(self, actions):
        won = actions[..., 0] == self.paying
        return Step(self.nothing, won.astype(float), np.ones_like(won), np.zeros_like(won), {})

    def render(self):
        return np.zeros((8, 8, 3), np.uint8)


SETTINGS = (LeverSettings,)
