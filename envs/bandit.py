"""Bernoulli bandits, as in RL² (Duan et al.). An episode is one pull."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field

from metarl_l2f.common.settings import Count, Fraction, Settings
from metarl_l2f.common.streams import Split
from metarl_l2f.envs.discrete import discrete_info, tiles_picture
from metarl_l2f.envs.family import Array, Step, Task, TaskFamily
from metarl_l2f.envs.settings import FamilySettings


class _Chances(Settings):
    """{'chances': [0.1, 0.8, ...]}, with one for each arm"""

    chances: tuple[Fraction, ...]


class BanditSettings(FamilySettings):
    task_type, task_key = _Chances, "chances"

    name: Literal["bandit"] = "bandit"
    arms: Annotated[Count, Field(ge=2, le=1000)] = 5
    """Each pays 1 with a chance of its own, which is uniform from 0 to 1."""
    pulls: Annotated[Count, Field(ge=2, le=1000)] = 10
    """The episodes of a trial, which a new run's train.episodes and eval.steps follow."""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.arms} arms)"

    @property
    def trial_episodes(self) -> int:
        return self.pulls

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        return Bandit(self.arms)

    def task_problem(self, task: Task) -> str | None:
        if not (problem := super().task_problem(task)) and len(task["chances"]) != self.arms:
            return f"The task has {len(task['chances'])} chances. Give {self.arms}, as env.arms."
        return problem


SETTINGS = (BanditSettings,)


class Bandit(TaskFamily):
    def __init__(self, arms: int) -> None:
        self._arms, self.info = arms, discrete_info(Box(0, 1, (1,)), arms, horizon=1)

    def sample_tasks(self, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        return [{"chances": chances} for chances in rng.random((count, self._arms)).tolist()]

    def reset(
        self, tasks: Sequence[Task], episodes: int, rngs: Sequence[np.random.Generator]
    ) -> Array:
        self._chances = np.array([task["chances"] for task in tasks], float)
        self._luck = np.array([rng.random(episodes) for rng in rngs])
        self._first_pull: tuple[int, int] | None = None
        return self._nothing()

    def step(self, actions: Array) -> Step:
        arms = actions.reshape(self._luck.shape)
        self._first_pull = 0, arms[0, 0]
        pays = self._luck < np.take_along_axis(self._chances, arms, axis=1)
        return Step(
            self._nothing(), pays.astype(float), np.ones_like(pays), np.zeros_like(pays), {}
        )

    def render(self) -> Array:
        return tiles_picture(self._chances[:1], self._first_pull)

    def _nothing(self) -> Array:
        return np.zeros((*self._luck.shape, 1), np.float32)
