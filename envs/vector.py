"""A batched family as a stable-baselines3 `VecEnv`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices

from metarl_l2f.common.errors import UserError
from metarl_l2f.envs.family import Array
from metarl_l2f.envs.settings import FamilySettings


class FamilyVecEnv(VecEnv):
    """Each slot draws a new training task for each episode.

    A batch starts its episodes together. One that ends early keeps its last observation and earns
    nothing until the others end, which leaves its return as it was.
    """

    render_mode = "rgb_array"

    def __init__(
        self,
        settings: FamilySettings,
        count: int,
        rng: np.random.Generator,
        shows_task: bool = False,
        threads: int = 1,
    ) -> None:
        if problem := settings.vector_problem(shows_task):
            raise UserError(problem)
        self._settings, self._shows_task = settings, shows_task
        self._family, self._rng = settings.build(threads), rng
        info = self._family.info
        self.tasks = self._family.sample_tasks(1, "train", rng)
        """Those of the episodes in play."""
        observations = Box(
            -np.inf, np.inf, (info.spaces.features + self._task_features().shape[1],)
        )
        super().__init__(count, observations, info.spaces.action)
        playback: dict[str, Any] = {"render_fps": round(1 / info.step_seconds)}
        self.metadata |= playback

    def reset(self) -> Array:
        if self._seeds[0] is not None:
            self._rng = np.random.default_rng(self._seeds[0])
        self._reset_seeds()
        self.tasks = self._family.sample_tasks(self.num_envs, "train", self._rng)
        self._features = self._task_features()
        self._time, self._running = 0, np.ones(self.num_envs, bool)
        self._returns, self._lengths, self._successes = np.zeros((3, self.num_envs))
        self._last = self._family.reset(self.tasks, 1, [self._rng] * self.num_envs)[:, 0]
        return self._observe()

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        step, running = self._family.step(self._actions[:, None]), self._running
        rewards = np.where(running, step.rewards[:, 0], 0)
        self._last = np.where(running[:, None], step.observations[:, 0], self._last)
        self._running = running & ~step.terminated[:, 0]
        self._time += 1
        self._returns += rewards
        self._lengths += running
        if reports_success := "success" in step.infos:
            self._successes += running * step.infos["success"][:, 0]
        observations = self._observe()
        infos: list[dict[str, Any]] = [{} for _ in rewards]
        is_over = self._time == self._family.info.horizon or not self._running.any()
        if is_over:
            for slot, info in enumerate(infos):
                info["terminal_observation"] = observations[slot]
                info["TimeLimit.truncated"] = bool(self._running[slot])
                info["episode"] = {"r": float(self._returns[slot]), "l": int(self._lengths[slot])}
                if reports_success:
                    info["is_success"] = bool(self._successes[slot])
            observations = self.reset()
        return observations, rewards.astype(np.float32), np.full(self.num_envs, is_over), infos

    def get_images(self) -> Sequence[Array]:
        """Of the first slot alone."""
        return [self._family.render()]

    def close(self) -> None:
        self._family.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise UserError("The slots are one batch, with no attributes of their own. Use env.* keys.")

    def env_method(self, method_name: str, *arguments: Any, **keywords: Any) -> list[Any]:
        raise UserError("The slots are one batch, with no methods of their own. Use env.* keys.")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _task_features(self) -> Array:
        """[slot, feature], with no features unless the task is shown."""
        if not self._shows_task:
            return np.zeros((len(self.tasks), 0))
        return np.array([self._settings.task_features(task) for task in self.tasks])

    def _observe(self) -> Array:
        return np.hstack([self._last, self._features], dtype=np.float32)
