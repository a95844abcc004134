"""A built-in family as an ordinary Gymnasium environment: a batch of one."""

from typing import Any

import gymnasium
import numpy as np

from metarl_l2f.common.settings import Settings
from metarl_l2f.envs.family import Array, Task
from metarl_l2f.envs.registry import EnvSettings


class _Arguments(Settings):
    env: EnvSettings


class SingleEnv(gymnasium.Env[Any, Any]):
    """Takes the family's `env.*` keys as arguments. A task stays until `set_task` changes it."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012 (Gymnasium's convention)

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        self._family = _Arguments.parse({"env": settings}).env.build()
        info = self._family.info
        self.observation_space, self.action_space = info.spaces.observation, info.spaces.action
        self.metadata = {**self.metadata, "render_fps": round(1 / info.step_seconds)}
        self.render_mode = render_mode
        self._task = self._family.sample_tasks(1, "train", np.random.default_rng(0))[0]

    def sample_tasks(self, count: int) -> list[Task]:
        return self._family.sample_tasks(count, "train", self.np_random)

    def set_task(self, task: Task) -> None:
        """Takes effect at the next reset."""
        self._task = task

    def get_task(self) -> Task:
        return self._task

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps = 0
        return self._seen(self._family.reset([self._task], 1, [self.np_random])), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        step = self._family.step(np.asarray(action)[None, None])
        self._steps += 1
        is_late = self._steps >= self._family.info.horizon and not step.terminated.item()
        truncated = step.truncated.item() or is_late
        info = {name: values.item() for name, values in step.infos.items()}
        return (
            self._seen(step.observations),
            step.rewards.item(),
            step.terminated.item(),
            truncated,
            info,
        )

    def render(self) -> Any:
        return self._family.render() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self._family.close()

    def _seen(self, flat: Array) -> Any:
        return gymnasium.spaces.unflatten(self.observation_space, flat[0, 0])
