"""A user's Gymnasium environment as a stable-baselines3 `VecEnv`."""

from functools import partial
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

from metarl_l2f.envs.family import Array
from metarl_l2f.envs.gym import GymSettings
from metarl_l2f.envs.gym.adapter import task_source
from metarl_l2f.envs.gym.instances import make_env
from metarl_l2f.envs.spaces import Spaces


class TaskForEachEpisode(gymnasium.Env[Array, Any]):
    """Its observations are flat. Unlike a worker's, it leaves the global generators alone."""

    def __init__(self, settings: GymSettings, rng: np.random.Generator, shows_task: bool) -> None:
        make = partial(make_env, settings)
        self._settings, self._shows_task = settings, shows_task
        self.np_random, self._env = rng, make()
        self._tasks = task_source(self._env, settings, make)
        self._spaces = Spaces(self._env.observation_space, self._env.action_space)
        self._draw_task()
        width = self._spaces.features + len(self._shown)
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (width,))
        self.action_space, self.render_mode = self._env.action_space, self._env.render_mode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._draw_task()
        self._env = self._tasks.instance_for(self._env, self.task)
        episode_seed = int(self.np_random.integers(2**31))
        observation, info = self._tasks.start(self._env, self.task, episode_seed)
        return self._observe(observation), info

    def step(self, action: Any) -> tuple[Array, Any, bool, bool, dict[str, Any]]:
        observation, *outcome = self._env.step(action)
        return self._observe(observation), *outcome  # type: ignore[return-value]

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()

    def _draw_task(self) -> None:
        (self.task,) = self._tasks.sample(self._env, 1, "train", self.np_random)
        self._shown = self._settings.task_features(self.task) if self._shows_task else []

    def _observe(self, observation: Any) -> Array:
        return np.hstack([self._spaces.flatten(observation), self._shown], dtype=np.float32)


def gym_vec_env(
    settings: GymSettings, count: int, rng: np.random.Generator, shows_task: bool
) -> DummyVecEnv:
    def slot(own: np.random.Generator) -> gymnasium.Env[Any, Any]:
        return Monitor(TaskForEachEpisode(settings, own, shows_task))

    return DummyVecEnv([partial(slot, own) for own in rng.spawn(count)])
