"""The `env.*` settings of each family, and the factories that build the families from them."""

from importlib.metadata import version
from importlib.util import find_spec
from typing import Annotated, Any, ClassVar, Literal, Self

import gymnasium
from packaging.version import Version
from pydantic import AfterValidator, Field, JsonValue, model_validator

from metarl_l2f.envs.family import Task, TaskFamily
from metarl_l2f.envs.fs10.config import Fs10MujocoSettings, RlbenchSettings
from metarl_l2f.envs.settings import FamilySettings
from metarl_l2f.errors import UserError
from metarl_l2f.settings import Count, Natural, Settings

# The first release that runs on our MuJoCo.
METAWORLD_VERSION = "3.1.2"
METAWORLD_INSTALL = (
    "Install it without its pin on an older MuJoCo:\n"
    f"  pip install --no-deps metaworld=={METAWORLD_VERSION}"
)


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


class _MetaWorldGoal(Settings):
    """{'name': 'reach-v3', 'split': 'train' or 'test', 'goal': 0 to 49}"""

    name: str
    split: Literal["train", "test"]
    goal: Annotated[Natural, Field(lt=50)]


class NavigationSettings(FamilySettings):
    task_type, task_key = _Goal, "goal"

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


class SpeedSettings(FamilySettings):
    has_native_physics: ClassVar[bool] = True
    task_type, task_key = _Speed, "velocity"

    speed_range: Range | None = None
    """Target speeds in m/s; by default the protocol's."""


class DirectionSettings(FamilySettings):
    has_native_physics: ClassVar[bool] = True
    task_type, task_key = _Direction, "direction"

    def group(self, task: Task) -> str:
        return "forward" if task["direction"] > 0 else "backward"


class CheetahSettings(FamilySettings):
    horizon: Count = 200
    """Steps in an episode."""
    protocol: Literal["maml", "gymnasium"] = "maml"
    """Control period, reset noise and speeds: MAML's own, or those of Gymnasium-era papers."""

    @property
    def label(self) -> str:
        return self.name if self.protocol == "maml" else f"{self.name} ({self.protocol} protocol)"


class CheetahVelocitySettings(SpeedSettings, CheetahSettings):
    name: Literal["halfcheetah_vel"] = "halfcheetah_vel"

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        from metarl_l2f.envs.cheetah import Cheetah
        from metarl_l2f.envs.locomotion import Speeds

        bounds = self.speed_range or (0, 2 if self.protocol == "maml" else 3)
        return Cheetah(self, Speeds(bounds), threads)


class CheetahDirectionSettings(DirectionSettings, CheetahSettings):
    name: Literal["halfcheetah_dir"] = "halfcheetah_dir"

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        from metarl_l2f.envs.cheetah import Cheetah
        from metarl_l2f.envs.locomotion import Directions

        return Cheetah(self, Directions(), threads)


class AntSettings(FamilySettings):
    horizon: Count = 200
    """Steps in an episode, unless the torso sinks or jumps too far."""


class AntVelocitySettings(SpeedSettings, AntSettings):
    name: Literal["ant_vel"] = "ant_vel"

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        from metarl_l2f.envs.ant import Ant
        from metarl_l2f.envs.locomotion import Speeds

        return Ant(self, Speeds(self.speed_range or (0, 3), best_reward=1), threads)


class AntDirectionSettings(DirectionSettings, AntSettings):
    name: Literal["ant_dir"] = "ant_dir"

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        from metarl_l2f.envs.ant import Ant
        from metarl_l2f.envs.locomotion import Directions

        return Ant(self, Directions(), threads)


class MetaWorldSettings(FamilySettings):
    needs_workers: ClassVar[bool] = True
    task_type = _MetaWorldGoal

    horizon: Annotated[Count, Field(le=500)] = 500
    """Steps in an episode. The benchmark's is 500, which is also its limit."""
    goal_seed: Annotated[Natural, Field(lt=2**31)] = 0
    """The seed from which Meta-World draws each task's 50 goals."""

    def check_installed(self) -> None:
        if not find_spec("metaworld"):
            raise UserError(f"env={self.name} needs Meta-World. {METAWORLD_INSTALL}")
        if Version(version("metaworld")) < Version(METAWORLD_VERSION):
            raise UserError(f"Meta-World {version('metaworld')} is too old. {METAWORLD_INSTALL}")

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        from metarl_l2f.envs.metaworld import MetaWorld

        return MetaWorld(self, filming)

    def group(self, task: Task) -> str:
        return task["name"]


class Ml1Settings(MetaWorldSettings):
    name: Literal["metaworld_ml1"] = "metaworld_ml1"
    task: str = "reach-v3"
    """One of Meta-World's 50 tasks. Its goals are split, and hidden from the policy."""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.task})"


class Ml10Settings(MetaWorldSettings):
    tests_on_other_tasks: ClassVar[bool] = True

    name: Literal["metaworld_ml10"] = "metaworld_ml10"


class GymSettings(FamilySettings):
    needs_workers: ClassVar[bool] = True

    name: Literal["gym"] = "gym"
    id: str = ""
    """A Gymnasium id, such as my_module:MyEnv-v0."""
    horizon: Count | None = None
    """Steps in an episode; by default the registered max_episode_steps."""
    kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    """Arguments for the environment's constructor."""
    stateful: bool = False
    """Accept an environment whose episodes depend on its earlier ones, as a curriculum's do."""

    @property
    def label(self) -> str:
        return self.id

    def code_sources(self) -> list[Any]:
        if ":" in self.id:
            return [self.id]
        if (spec := gymnasium.registry.get(self.id)) is None:
            return []
        return [spec.entry_point, *(wrapper.entry_point for wrapper in spec.additional_wrappers)]

    @model_validator(mode="after")
    def _needs_id(self) -> Self:
        if not self.id:
            raise ValueError("env=gym needs an id. Add one such as env.id=my_module:MyEnv-v0.")
        return self

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        from metarl_l2f.envs.gym_adapter import GymFamily

        return GymFamily(self, filming)


EnvSettings = Annotated[
    NavigationSettings
    | CheetahVelocitySettings
    | CheetahDirectionSettings
    | AntVelocitySettings
    | AntDirectionSettings
    | Fs10MujocoSettings
    | RlbenchSettings
    | Ml1Settings
    | Ml10Settings
    | GymSettings,
    Field(discriminator="name"),
]
