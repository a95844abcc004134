"""What the `env.*` settings of every family have."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import ValidationError

from metarl_l2f.envs.family import FamilyInfo, Task, TaskFamily
from metarl_l2f.settings import Settings


class FamilySettings(Settings):
    has_native_physics: ClassVar[bool] = False
    needs_workers: ClassVar[bool] = False
    """Its steps are Python, or it uses global generators: each task goes to a process."""
    tests_on_other_tasks: ClassVar[bool] = False
    """Test tasks differ in kind from training tasks, so evaluation reports both."""
    task_type: ClassVar[type[Settings] | None] = None
    task_key: ClassVar[str | None] = None
    """The entry of a task that holds all that an oracle needs."""

    name: str

    @property
    def label(self) -> str:
        """The environment's name in tables and figures."""
        return self.name

    @abstractmethod
    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        """The family. Each is imported here, so that navigation never loads MuJoCo."""

    def check_installed(self) -> None:
        """Refuse, before any worker starts, if the family's simulator is absent."""

    def code_sources(self) -> list[Any]:
        """The user's code behind the family: names of modules, classes or functions."""
        return []

    def measured(self, info: FamilyInfo) -> Self:
        """These settings with what only the built family knows, for a run to record."""
        return self

    def group(self, task: Task) -> str | None:
        """The name under which evaluation also reports this task, if any."""
        return None

    def task_features(self, task: Task) -> list[float]:
        """The task as numbers, for an oracle."""
        return np.ravel(task[self.task_key]).tolist()

    def vector_problem(self, tells_task: bool) -> str | None:
        """Why the family cannot be a stable-baselines3 VecEnv, if it cannot."""
        if self.needs_workers:
            return f"env={self.name} is not batched. Use nav2d, a cheetah, an ant or fs10_mujoco."
        if tells_task and not self.task_key:
            return f"The tasks of env={self.name} are not numbers that a policy could be told."
        return None

    def task_problem(self, task: Task) -> str | None:
        """Why a task that a user wrote is not one of this family's."""
        if self.task_type is None:
            return None
        try:
            self.task_type.model_validate(task)
        except ValidationError:
            return f"{task!r} is not a task of {self.name}. Write one as {self.task_type.__doc__}."
        return None
