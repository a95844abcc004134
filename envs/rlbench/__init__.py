"""RLBench's FS10-V1. The package itself is imported only by the workers."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import Count, Natural
from metarl_l2f.envs.family import FamilyInfo, TaskFamily
from metarl_l2f.envs.fs10.config import Fs10Settings
from metarl_l2f.envs.rlbench.installation import RLBENCH_INSTALL


class RlbenchSettings(Fs10Settings):
    restarts_simulators: ClassVar[bool] = True

    name: Literal["rlbench_fs10"] = "rlbench_fs10"
    version: Annotated[Natural, Field(le=1)] = 1
    """In 0, the policy also sees the waypoints of the task's demonstrations."""
    horizon: Count = 40
    """Steps in an episode, unless it succeeds sooner."""
    observation_width: Annotated[Count, Field(le=100_000)] | None = None
    """Observations are padded to this width. A new run measures all 15 tasks and records it."""

    @property
    def label(self) -> str:
        return self.name if self.version else f"{self.name} (with waypoints)"

    @property
    def needs_workers(self) -> bool:
        return True

    def check_installed(self) -> None:
        root = os.environ.get("COPPELIASIM_ROOT")
        missing = [
            f"{name} is not installed" for name in ("rlbench", "pyrep") if not find_spec(name)
        ]
        if not (root and Path(root).is_dir()):
            missing.append("COPPELIASIM_ROOT names no folder")
        if missing:
            raise UserError(f"{'; '.join(missing)}.\n{RLBENCH_INSTALL}")

    def measured(self, info: FamilyInfo) -> Self:
        return self.model_copy(update={"observation_width": info.spaces.features})

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        from metarl_l2f.envs.rlbench.adapter import Rlbench

        return Rlbench(self, filming)


SETTINGS = (RlbenchSettings,)
