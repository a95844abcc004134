"""VariBAD's gridworld (Zintgraf et al.): one hidden cell pays, and every other costs a little."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from gymnasium.spaces import MultiDiscrete
from pydantic import Field

from metarl_l2f.common.settings import Count, Natural, Settings
from metarl_l2f.common.streams import Split
from metarl_l2f.envs.discrete import discrete_info, endless, one_hot, tiles_picture
from metarl_l2f.envs.family import Array, Step, Task, TaskFamily, in_turn
from metarl_l2f.envs.settings import FamilySettings

Cell = tuple[int, int]

# Stay, up, right, down, left.
MOVES = np.array([(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)])
GOAL_REWARD, STEP_REWARD = 1.0, -0.1


class _Goal(Settings):
    """{'goal': [3, 4]}, a cell of the grid"""

    goal: tuple[Natural, Natural]


class GridworldSettings(FamilySettings):
    task_type, task_key = _Goal, "goal"

    name: Literal["gridworld"] = "gridworld"
    size: Annotated[Count, Field(ge=3, le=20)] = 5
    """Cells along each side."""
    horizon: Count = 15
    """Steps in an episode."""

    @property
    def trial_episodes(self) -> int:
        return 4

    @property
    def goals(self) -> list[Cell]:
        """All cells but the start's corner of two by two."""
        return [(x, y) for x in range(self.size) for y in range(self.size) if max(x, y) > 1]

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        return Gridworld(self)

    def observation(self, cells: Array) -> Array:
        """[..., 2] coordinates, each as one of many."""
        return one_hot(cells, self.size).reshape(*cells.shape[:-1], -1)

    def position(self, observations: Array) -> Array:
        return np.asarray(observations.reshape(*observations.shape[:-1], 2, -1).argmax(-1))

    def places(self) -> Array:
        return self.observation(np.stack(np.meshgrid(*[np.arange(self.size)] * 2), axis=-1))

    def task_features(self, task: Task) -> list[float]:
        return self.observation(np.array(task["goal"])).tolist()

    def task_problem(self, task: Task) -> str | None:
        if not (problem := super().task_problem(task)) and max(task["goal"]) >= self.size:
            return f"The goal {task['goal']} is off the grid. Keep it within 0 to {self.size - 1}."
        return problem


SETTINGS = (GridworldSettings,)


class Gridworld(TaskFamily):
    def __init__(self, settings: GridworldSettings) -> None:
        self._settings = settings
        info = discrete_info(MultiDiscrete([settings.size] * 2), len(MOVES), settings.horizon)
        self.info = replace(info, held_out_splits=(), is_deterministic=True)

    def sample_tasks(self, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        goals = in_turn(self._settings.goals, count, rng)
        return [{"goal": list(goals[index])} for index in rng.permutation(count)]

    def reset(
        self, tasks: Sequence[Task], episodes: int, rngs: Sequence[np.random.Generator]
    ) -> Array:
        self._goals = np.array([task["goal"] for task in tasks], int)[:, None]
        self._cells = np.zeros((len(tasks), episodes, 2), int)
        return self._settings.observation(self._cells)

    def step(self, actions: Array) -> Step:
        moves = MOVES[actions.reshape(self._cells.shape[:2])]
        self._cells = (self._cells + moves).clip(0, self._settings.size - 1)
        arrived = (self._cells == self._goals).all(-1)
        rewards = np.where(arrived, GOAL_REWARD, STEP_REWARD)
        return endless(self._settings.observation(self._cells), rewards, success=arrived)

    def render(self) -> Array:
        top, (x, y), goal = self._settings.size - 1, self._cells[0, 0], self._goals[0, 0]
        worth = np.zeros((top + 1, top + 1))
        worth[top - goal[1], goal[0]] = 1
        return tiles_picture(worth, (top - y, x))
