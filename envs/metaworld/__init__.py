"""Meta-World's ML1 and ML10. The package itself is imported only when a family is built."""

from importlib.metadata import version
from importlib.util import find_spec
from typing import Annotated, ClassVar, Literal

from packaging.version import Version
from pydantic import Field

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import Count, Natural, Settings
from metarl_l2f.envs.family import Task, TaskFamily
from metarl_l2f.envs.metaworld.rewards import RULES
from metarl_l2f.envs.settings import FamilySettings

GOALS = 50
# The first release that runs on our MuJoCo.
METAWORLD_VERSION = "3.1.2"
METAWORLD_INSTALL = (
    "Install it without its pin on an older MuJoCo:\n"
    f"  pip install --no-deps metaworld=={METAWORLD_VERSION}"
)


class _MetaWorldGoal(Settings):
    """{'name': 'reach-v3', 'split': 'train' or 'test', 'goal': 0 to 49}"""

    name: str
    split: Literal["train", "test"]
    goal: Annotated[Natural, Field(lt=GOALS)]


class MetaWorldSettings(FamilySettings):
    has_native_physics: ClassVar[bool] = True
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
        from metarl_l2f.envs.metaworld.adapter import OneAtATime
        from metarl_l2f.envs.metaworld.batched import Batched

        return OneAtATime(self) if self.needs_workers else Batched(self, threads)

    def group(self, task: Task) -> str:
        return task["name"]


class Ml1Settings(MetaWorldSettings):
    name: Literal["metaworld_ml1"] = "metaworld_ml1"
    task: str = "reach-v3"
    """One of Meta-World's 50 tasks. Its goals are split, and hidden from the policy."""

    @property
    def needs_workers(self) -> bool:
        return self.task not in RULES

    @property
    def label(self) -> str:
        return f"{self.name} ({self.task})"


class Ml10Settings(MetaWorldSettings):
    tests_on_other_tasks: ClassVar[bool] = True

    name: Literal["metaworld_ml10"] = "metaworld_ml10"


SETTINGS = Ml1Settings, Ml10Settings
