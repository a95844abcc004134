"""The `env.*` settings of each family, and the factories that build the families from them."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, ValidationError, model_validator

from metarl_l2f.envs.family import Task, TaskFamily
from metarl_l2f.settings import Count, Settings


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError(f"The range {list(bounds)} runs backwards. Write it as [low,high].")
    return bounds


Range = Annotated[tuple[float, float], AfterValidator(_ordered)]


class _Goal(Settings):
    """{'goal': [0.3, -0.2]}, with a 'start' if it is not the origin"""

    goal: tuple[float, float]
    start: tuple[float, float] = (0, 0)


class _Speed(Settings):
    """{'velocity': 1.5}"""

    velocity: float


class _Direction(Settings):
    """{'direction': 1} or {'direction': -1}"""

    direction: Literal[1, -1]


class FamilySettings(Settings):
    has_native_physics: ClassVar[bool] = False
    task_type: ClassVar[type[Settings] | None] = None

    name: str

    @property
    def label(self) -> str:
        """The environment's name in tables and figures."""
        return self.name

    @abstractmethod
    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        """The family. Each is imported here, so that navigation never loads MuJoCo."""

    def group(self, task: Task) -> str | None:
        """The name under which evaluation also reports this task, if any."""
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


class NavigationSettings(FamilySettings):
    task_type = _Goal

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
        from metarl_l2f.envs.navigation import Navigation

        return Navigation(self)


class CheetahSettings(FamilySettings):
    has_native_physics: ClassVar[bool] = True

    horizon: Count = 200
    """Steps in an episode."""
    protocol: Literal["maml", "gymnasium"] = "maml"
    """Control period, reset noise and speeds: MAML's own, or those of Gymnasium-era papers."""

    @property
    def label(self) -> str:
        return self.name if self.protocol == "maml" else f"{self.name} ({self.protocol} protocol)"


class CheetahVelocitySettings(CheetahSettings):
    task_type = _Speed

    name: Literal["halfcheetah_vel"] = "halfcheetah_vel"
    speed_range: Range | None = None
    """Target speeds in m/s; by default the protocol's."""

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        from metarl_l2f.envs.cheetah import CheetahVelocity

        return CheetahVelocity(self, threads)


class CheetahDirectionSettings(CheetahSettings):
    task_type = _Direction

    name: Literal["halfcheetah_dir"] = "halfcheetah_dir"

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        from metarl_l2f.envs.cheetah import CheetahDirection

        return CheetahDirection(self, threads)

    def group(self, task: Task) -> str:
        return "forward" if task["direction"] > 0 else "backward"


class GymSettings(FamilySettings):
    name: Literal["gym"] = "gym"
    id: str = ""
    """A Gymnasium id, such as my_module:MyEnv-v0."""
    horizon: Count | None = None
    """Steps in an episode; by default the registered max_episode_steps."""
    kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    """Arguments for the environment's constructor."""

    @property
    def label(self) -> str:
        return self.id

    @model_validator(mode="after")
    def _needs_id(self) -> Self:
        if not self.id:
            raise ValueError("env=gym needs an id. Add one such as env.id=my_module:MyEnv-v0.")
        return self

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        from metarl_l2f.envs.gym_adapter import GymFamily

        return GymFamily(self, filming)


EnvSettings = Annotated[
    NavigationSettings | CheetahVelocitySettings | CheetahDirectionSettings | GymSettings,
    Field(discriminator="name"),
]
