"""A Meta-World task that we do not batch, stepped by the package one episode at a time."""

from collections.abc import Sequence

import numpy as np

from metarl_l2f.envs.family import Array, Step, Task
from metarl_l2f.envs.metaworld.goals import MetaWorldFamily


class OneAtATime(MetaWorldFamily):
    def reset(
        self, tasks: Sequence[Task], episodes: int, rngs: Sequence[np.random.Generator]
    ) -> Array:
        self._env = self._env_at(tasks[0])
        return self._env.reset()[0].astype(np.float32)[None, None]

    def step(self, actions: Array) -> Step:
        observation, reward, terminated, _, info = self._env.step(actions[0, 0].clip(-1, 1))
        observations = observation.astype(np.float32)[None, None]
        return Step.of_one(observations, reward, terminated, success=info["success"])

    def render(self) -> Array:
        return self._picture(self._env, self._env.data.qpos)
