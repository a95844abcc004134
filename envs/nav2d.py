"""2D navigation: a point has to reach a goal that only the reward reveals."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw

from metarl_l2f.common.settings import Count, Settings
from metarl_l2f.common.streams import Split
from metarl_l2f.envs.family import Array, FamilyInfo, Step, Task, TaskFamily
from metarl_l2f.envs.settings import FamilySettings, Range
from metarl_l2f.envs.spaces import vector_spaces

STEP_LENGTH = 0.1
GOAL_TOLERANCE = 0.01
SHIFTED_START = 0.5
PICTURE_SIZE = 320


class _Goal(Settings):
    """{'goal': [0.3, -0.2]}, with a 'start' if it is not the origin"""

    goal: tuple[float, float]
    start: tuple[float, float] = (0, 0)


class PlaneSettings(FamilySettings):
    task_type, task_key = _Goal, "goal"
    has_paths = True


class NavigationSettings(PlaneSettings):
    name: Literal["nav2d"] = "nav2d"
    horizon: Count = 100
    """Steps in an episode."""
    distance: Literal["plain", "squared"] = "plain"
    """The reward is minus this distance to the goal."""
    start: Literal["origin", "shifted"] = "origin"
    """`shifted` draws each task's start from [-0.5, 0.5]²."""
    goal_range: Range = (-0.5, 0.5)
    """Both coordinates of a goal are uniform in this range."""

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        return Navigation(self)


SETTINGS = (NavigationSettings,)


def displacement(actions: Array) -> Array:
    return np.asarray(STEP_LENGTH * actions.clip(-1, 1))


class Plane(TaskFamily):
    """A point that moves in the plane, and a goal that it does not see."""

    def __init__(self, horizon: int) -> None:
        self.info = FamilyInfo(vector_spaces(2, 2), horizon, np.ones(2), step_seconds=0.04)

    @abstractmethod
    def _outcome(self, dx: Array, dy: Array) -> tuple[Array, Array, dict[str, Array]]:
        """At these distances from the goal: the rewards, which episodes end, and the infos."""

    def reset(
        self, tasks: Sequence[Task], episodes: int, rngs: Sequence[np.random.Generator]
    ) -> Array:
        self._goals = np.array([task["goal"] for task in tasks], float).reshape(len(tasks), 1, 2)
        starts = np.array([task.get("start", (0, 0)) for task in tasks], float)
        self._positions = np.repeat(starts[:, None], episodes, axis=1)
        self._first_path = [self._positions[0, 0].copy()]
        return self._positions.astype(np.float32)

    def step(self, actions: Array) -> Step:
        self._positions += displacement(actions)
        self._first_path.append(self._positions[0, 0].copy())
        dx, dy = np.moveaxis(np.abs(self._positions - self._goals), -1, 0)
        rewards, ended, infos = self._outcome(dx, dy)
        return Step(self._positions.astype(np.float32), rewards, ended, np.zeros_like(ended), infos)

    def render(self) -> Array:
        extent = 1.6 * max(SHIFTED_START, np.abs(self._goals[0]).max())
        points = np.vstack([self._goals[0], self._first_path])
        goal, *path = map(tuple, (points * [1, -1] / extent + 1) * PICTURE_SIZE / 2)
        picture = Image.new("RGB", (PICTURE_SIZE, PICTURE_SIZE), "#f6f6f2")
        draw = ImageDraw.Draw(picture)
        draw.circle(goal, 9, fill="#d55e00")
        draw.line(path, fill="#8fb8d8", width=2)
        draw.circle(path[-1], 5, fill="#0072b2")
        return np.asarray(picture)


class Navigation(Plane):
    def __init__(self, settings: NavigationSettings) -> None:
        super().__init__(settings.horizon)
        self.settings = settings

    def sample_tasks(self, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        tasks = []
        for _ in range(count):
            goal = rng.uniform(*self.settings.goal_range, size=2).tolist()
            # Drawn either way, so that the shifted test has the plain test's goals.
            start = rng.uniform(-SHIFTED_START, SHIFTED_START, size=2).tolist()
            shifted = self.settings.start == "shifted"
            tasks.append({"goal": goal, "start": start} if shifted else {"goal": goal})
        return tasks

    def _outcome(self, dx: Array, dy: Array) -> tuple[Array, Array, dict[str, Array]]:
        squared = dx * dx + dy * dy
        rewards = -squared if self.settings.distance == "squared" else -np.sqrt(squared)
        return rewards, np.maximum(dx, dy) < GOAL_TOLERANCE, {}
