"""Meta-World's own goals, and drawing tasks from them."""

import threading
from collections import Counter, defaultdict
from functools import cache
from typing import Any

import metaworld
import numpy as np
from metaworld.env_dict import ML10_V3

from metarl_l2f.common.errors import UserError, suggestion
from metarl_l2f.common.streams import Split
from metarl_l2f.envs.camera import Camera
from metarl_l2f.envs.family import Array, FamilyInfo, Task, TaskFamily, in_turn
from metarl_l2f.envs.metaworld import GOALS, MetaWorldSettings, Ml1Settings
from metarl_l2f.envs.spaces import vector_spaces

FEATURES, ACTIONS = 39, 4
STEP_SECONDS = 0.0125

# The package draws its goals from NumPy's global generator.
_drawing = threading.Lock()


class MetaWorldFamily(TaskFamily):
    def __init__(self, settings: MetaWorldSettings) -> None:
        self._settings, self._envs = settings, dict[str, Any]()
        self._cameras: dict[Any, Camera] = {}
        self._only = settings.task if isinstance(settings, Ml1Settings) else None
        if self._only not in (None, *metaworld.ML1.ENV_NAMES):
            hint = suggestion(str(self._only), metaworld.ML1.ENV_NAMES)
            raise UserError(f"env.task={self._only} is unknown. {hint}")
        self.info = FamilyInfo(
            vector_spaces(FEATURES, ACTIONS),
            settings.horizon,
            np.ones(FEATURES),
            STEP_SECONDS,
            held_out_splits=("test",),
            is_batched=not settings.needs_workers,
            is_deterministic=True,
        )

    def sample_tasks(self, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        """No goal comes twice before all have. Validation has the training goals."""
        own = "test" if split == "test" else "train"
        names = in_turn([self._only] if self._only else list(ML10_V3[own]), count, rng)
        return [
            {"name": name, "split": own, "goal": int(goal)}
            for name, draws in Counter(names).items()
            for goal in np.resize(rng.permutation(GOALS), draws)
        ]

    def close(self) -> None:
        while self._cameras:
            self._cameras.popitem()[1].close()
        while self._envs:
            self._envs.popitem()[1].close()

    def _env_at(self, task: Task) -> Any:
        """The package's environment, set to this goal and not yet reset."""
        with _drawing:
            goals = _drawn(self._only, self._settings.goal_seed)[task["split"]]
        if (name := task["name"]) not in goals:
            raise UserError(f"{name} is not in that split. {suggestion(name, goals)}")
        if name not in self._envs:
            self._envs[name] = metaworld.ALL_V3_ENVIRONMENTS[name]()
        self._envs[name].set_task(goals[name][task["goal"]])
        return self._envs[name]

    def _picture(self, env: Any, qpos: Array) -> Array:
        if env not in self._cameras:
            self._cameras[env] = Camera(env.model, "corner")
        return self._cameras[env].picture(qpos)[::-1].copy()  # it is mounted upside down


@cache
def _drawn(only: str | None, seed: int) -> dict[str, dict[str, list[Any]]]:
    """For each split and name, the package's tasks. It resets an environment for every one."""
    benchmark = metaworld.ML1(only, seed=seed) if only else metaworld.ML10(seed=seed)
    goals: dict[str, dict[str, list[Any]]] = {"train": defaultdict(list), "test": defaultdict(list)}
    for split, named in goals.items():
        for task in getattr(benchmark, f"{split}_tasks"):
            named[task.env_name].append(task)
    return goals
