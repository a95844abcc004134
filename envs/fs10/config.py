"""The `env.*` settings of FS10 in MuJoCo, and what RLBench's share with them."""

from collections.abc import Callable, Sequence
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from metarl_l2f.common.errors import suggestion
from metarl_l2f.common.settings import Count, Natural, Settings
from metarl_l2f.common.streams import Split
from metarl_l2f.envs.family import Array, Task, TaskFamily, in_turn
from metarl_l2f.envs.fs10.split import TEST_TASKS, TRAINING_TASKS, VARIATIONS
from metarl_l2f.envs.settings import FamilySettings


class _NamedTask(Settings):
    """{'name': 'open_box'}, or {'name': 'slide_cabinet_open', 'variation': 0 or 1}"""

    name: str
    variation: Natural = 0

    @model_validator(mode="after")
    def _exists(self) -> Self:
        is_known = self.name in TRAINING_TASKS + TEST_TASKS
        if not is_known or self.variation >= VARIATIONS.get(self.name, 1):
            raise ValueError("no such task")
        return self


class Fs10Settings(FamilySettings):
    task_type = _NamedTask
    tests_on_other_tasks: ClassVar[bool] = True

    hold_out: tuple[str, ...] = ()
    """Training tasks to leave out of training. Validation then has these, and not the others."""

    @property
    def unseen_splits(self) -> tuple[Split, ...]:
        return ("validation", "test") if self.hold_out else ("test",)

    def names(self, split: Split) -> Sequence[str]:
        """Only the test split has the five test tasks, so that tuning never sees them."""
        if split == "test":
            return TEST_TASKS
        is_held_out = split in self.unseen_splits
        return [name for name in TRAINING_TASKS if (name in self.hold_out) == is_held_out]

    def sample_tasks(self, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        return [
            {"name": name, "variation": int(rng.integers(VARIATIONS[name]))}
            if name in VARIATIONS
            else {"name": name}
            for name in in_turn(self.names(split), count, rng)
        ]

    @field_validator("hold_out")
    @classmethod
    def _of_training_tasks(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in set(names) - set(TRAINING_TASKS):
            hint = suggestion(name, TRAINING_TASKS)
            raise ValueError(f"env.hold_out names {name}, which is no training task. {hint}")
        if set(names) == set(TRAINING_TASKS):
            raise ValueError("env.hold_out leaves no task to train on. Name fewer.")
        return tuple(name for name in TRAINING_TASKS if name in names)

    def group(self, task: Task) -> str:
        return task["name"]


class Fs10MujocoSettings(Fs10Settings):
    has_native_physics: ClassVar[bool] = True

    name: Literal["fs10_mujoco"] = "fs10_mujoco"
    version: Annotated[Natural, Field(le=1)] = 1
    """Of the observations, controls and shaped reward. Runs of format 5 and earlier have 0."""
    horizon: Count = 60
    """Steps of 50 ms in an episode, unless it succeeds sooner."""
    reward: Literal["shaped", "sparse"] = "shaped"
    """`sparse` is 1 on success, as in RLBench. `shaped` adds each step's progress."""
    actions: Literal["end_effector", "joint_velocity"] = "end_effector"
    """Velocities of the hand (x, y, z, yaw) or of the seven joints. The gripper comes last."""

    @property
    def label(self) -> str:
        remarks = ["version 0"] * (self.version == 0) + ["sparse"] * (self.reward == "sparse")
        return f"{self.name} ({', '.join(remarks)})" if remarks else self.name

    @property
    def sees_joints(self) -> bool:
        return self.actions == "joint_velocity"

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        from metarl_l2f.envs.fs10.suite import Fs10Mujoco

        return Fs10Mujoco(self, threads)

    def solver(self, task: Task, episodes: int) -> Callable[[Array], Array]:
        from metarl_l2f.envs.fs10.solvers import Solver

        return Solver(task, episodes)

    def solver_problem(self) -> str | None:
        if self.version == 0 or self.sees_joints:
            return "The scripted solvers need env.version=1 and env.actions=end_effector."
        return None
