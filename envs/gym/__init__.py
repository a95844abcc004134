"""A user's Gymnasium environment, named by `env.id`."""

from collections.abc import Mapping
from typing import Any, Literal

import gymnasium
from gymnasium.envs.registration import EnvSpec

from metarl_l2f.envs.family import Task, TaskFamily
from metarl_l2f.envs.gym.config import GymOptions
from metarl_l2f.envs.settings import FamilySettings
from metarl_l2f.envs.task_numbers import task_numbers


class GymSettings(GymOptions, FamilySettings):
    name: Literal["gym"] = "gym"

    @property
    def label(self) -> str:
        return self.id

    def user_code(self) -> dict[str, str]:
        named = {"env.id": f"env.id={self.id} env.kwargs={self.kwargs}"}
        if self.vary:  # whose choices a constructor may be given
            named["env.vary"] = f"env.id={self.id} env.vary={self.vary}"
        if self.wrappers:
            named["env.wrappers"] = f"env.wrappers={list(self.wrappers)}"
        return named

    def registration(self) -> EnvSpec | None:
        return gymnasium.registry.get(self.id)

    def code_sources(self) -> list[Any]:
        wrappers = list(self.wrappers or ())
        if ":" in self.id:
            return [self.id, *wrappers]
        if (spec := self.registration()) is None:
            return wrappers
        return [spec.entry_point, *(one.entry_point for one in spec.additional_wrappers), *wrappers]

    def task_features(self, task: Task) -> list[float]:
        return task_numbers(task)

    def oracle_problem(self) -> str | None:
        return None

    def task_problem(self, task: Task) -> str | None:
        if self.vary and not (isinstance(task, Mapping) and task.keys() == self.spreads.keys()):
            example = {name: spread.values[0] for name, spread in self.spreads.items()}
            return f"{task!r} is not a task of this run. Write one as {example}."
        return None

    @property
    def needs_workers(self) -> bool:
        return True

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        from metarl_l2f.envs.gym.adapter import GymFamily

        return GymFamily(self, filming)


SETTINGS = (GymSettings,)
