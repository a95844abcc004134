"""What the `env.*` settings of every family have."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from gymnasium.envs.registration import EnvSpec
from pydantic import AfterValidator, ValidationError

from metarl_l2f.common.settings import Settings
from metarl_l2f.envs.family import Array, FamilyInfo, Task, TaskFamily


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError(f"The range {list(bounds)} runs backwards. Write it as [low,high].")
    return bounds


Range = Annotated[tuple[float, float], AfterValidator(_ordered)]


class FamilySettings(Settings):
    has_native_physics: ClassVar[bool] = False
    restarts_simulators: ClassVar[bool] = False
    """Its simulator may hang or crash, and is then replaced without ending the run."""
    has_paths: ClassVar[bool] = False
    """Observations are points in a plane and tasks have a `goal`, so episodes can be drawn."""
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

    @property
    def trial_episodes(self) -> int | None:
        """Those that a learner has on one task, if the benchmark fixes them."""
        return None

    @property
    def needs_workers(self) -> bool:
        """Its steps are Python, or it uses global generators: each task goes to a process."""
        return False

    @abstractmethod
    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        """The family, in the process that is to step it."""

    def check_installed(self) -> None:
        """Refuse, before any worker starts, if the family's simulator is absent."""

    def user_code(self) -> dict[str, str]:
        """For each key that makes a run import something, that choice with its arguments."""
        return {}

    def registration(self) -> EnvSpec | None:
        """What a script or notebook registered with Gymnasium, which no worker would import."""
        return None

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

    def places(self) -> Array | None:
        """[row, column, feature] observations that cover a map, with its bottom row first."""
        return None

    def position(self, observations: Array) -> Array:
        """[..., 2] coordinates on that map."""
        return observations

    def vector_problem(self, shows_task: bool) -> str | None:
        """Why the family cannot be a stable-baselines3 VecEnv, if it cannot."""
        if self.needs_workers:
            return f"env={self.name} is not batched. Use another, such as fs10_mujoco or gym."
        return self.oracle_problem() if shows_task else None

    def oracle_problem(self) -> str | None:
        if self.task_key:
            return None
        return f"The tasks of env={self.name} are not numbers that a policy could be told."

    def solver(self, task: Task, episodes: int) -> Callable[[Array], Array]:
        """A script that gives the actions of this many new episodes, step by step."""
        raise NotImplementedError

    def solver_problem(self) -> str | None:
        return f"env={self.name} has no scripted solvers. Only fs10_mujoco has."

    def task_problem(self, task: Task) -> str | None:
        """Why a task that a user wrote is not one of this family's."""
        if self.task_type is None:
            return None
        try:
            self.task_type.model_validate(task)
        except ValidationError:
            return f"{task!r} is not a task of {self.name}. Write one as {self.task_type.__doc__}."
        return None
