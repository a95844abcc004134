"""Meta-World's ML1 and ML10, with the package's own tasks, goals, rewards and success flags."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import metaworld
import numpy as np

from metarl_l2f.common.errors import UserError, suggestion
from metarl_l2f.common.streams import Split
from metarl_l2f.envs.family import Array, FamilyInfo, Step, Task, TaskFamily, in_turn
from metarl_l2f.envs.metaworld import MetaWorldSettings, Ml1Settings
from metarl_l2f.envs.opengl import MISSING_OPENGL
from metarl_l2f.envs.spaces import vector_spaces

FEATURES, ACTIONS = 39, 4
STEP_SECONDS = 0.0125
CAMERA = {"render_mode": "rgb_array", "camera_name": "corner", "width": 320, "height": 240}


class MetaWorld(TaskFamily):
    """Plays one episode at a time: an instance for each would take longer to build than to step."""

    def __init__(self, settings: MetaWorldSettings, filming: bool) -> None:
        self._settings = settings
        if isinstance(settings, Ml1Settings) and settings.task not in metaworld.ML1.ENV_NAMES:
            hint = suggestion(settings.task, metaworld.ML1.ENV_NAMES)
            raise UserError(f"env.task={settings.task} is unknown. {hint}")
        self._envs: dict[str, Any] = {}
        self._arguments = CAMERA if filming else {}
        self.info = FamilyInfo(
            vector_spaces(FEATURES, ACTIONS),
            settings.horizon,
            np.ones(FEATURES),
            STEP_SECONDS,
            held_out_splits=("test",),
            is_batched=False,
        )

    def sample_tasks(self, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        """Validation takes the training tasks, since the benchmark has no third set."""
        own_split = "test" if split == "test" else "train"
        goals = self._goals[own_split]
        return [
            {"name": name, "split": own_split, "goal": int(rng.integers(len(goals[name])))}
            for name in in_turn(list(goals), count, rng)
        ]

    def reset(
        self, tasks: Sequence[Task], episodes: int, rngs: Sequence[np.random.Generator]
    ) -> Array:
        name, goals = tasks[0]["name"], self._goals[tasks[0]["split"]]
        if name not in goals:
            raise UserError(f"{name} is not in that split. {suggestion(name, goals)}")
        if name not in self._envs:
            self._envs[name] = metaworld.ALL_V3_ENVIRONMENTS[name](**self._arguments)
        self._env = self._envs[name]
        self._env.set_task(goals[name][tasks[0]["goal"]])
        return self._env.reset()[0].astype(np.float32)[None, None]

    def step(self, actions: Array) -> Step:
        observation, reward, terminated, _, info = self._env.step(actions[0, 0].clip(-1, 1))
        observations = observation.astype(np.float32)[None, None]
        return Step.of_one(observations, reward, terminated, success=info["success"])

    def render(self) -> Array:
        try:
            return self._env.render()[::-1].copy()  # the corner cameras are mounted upside down
        except Exception as error:  # each backend fails with its own type
            raise UserError(f"{MISSING_OPENGL}\n  ({error})") from error

    def close(self) -> None:
        while self._envs:
            self._envs.popitem()[1].close()

    @cached_property
    def _goals(self) -> dict[str, dict[str, list[Any]]]:
        """For each split and name, Meta-World's own tasks. Drawing them resets every one."""
        settings = self._settings
        if isinstance(settings, Ml1Settings):
            benchmark = metaworld.ML1(settings.task, seed=settings.goal_seed)
        else:
            benchmark = metaworld.ML10(seed=settings.goal_seed)
        return {"train": _by_name(benchmark.train_tasks), "test": _by_name(benchmark.test_tasks)}


def _by_name(tasks: Sequence[Any]) -> dict[str, list[Any]]:
    named = defaultdict(list)
    for task in tasks:
        named[task.env_name].append(task)
    return dict(named)
