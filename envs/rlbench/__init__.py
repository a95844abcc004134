"""RLBench's FS10-V1. The package itself is imported only by the workers."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import Count
from metarl_l2f.envs.family import FamilyInfo, TaskFamily
from metarl_l2f.envs.fs10.config import Fs10Settings

RLBENCH_INSTALL = """\
env=rlbench_fs10 needs Linux, CoppeliaSim 4.1.0, PyRep and RLBench (for non-commercial use only):
  1. Unpack this into a folder that you can write to:
     https://downloads.coppeliarobotics.com/V4_1_0/CoppeliaSim_Edu_V4_1_0_Ubuntu20_04.tar.xz
  2. Before installing, and for every run:
     export COPPELIASIM_ROOT=/that/folder
     export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$COPPELIASIM_ROOT
     export QT_QPA_PLATFORM_PLUGIN_PATH=$COPPELIASIM_ROOT
  3. pip install git+https://github.com/stepjam/RLBench.git
     It builds PyRep, with a C compiler and Python's headers. PyPI's pyrep is another project.
  4. Without a display, put xvfb-run -a before the command.
env=fs10_mujoco has the same fifteen tasks in our own scenes, and needs none of this."""


class RlbenchSettings(Fs10Settings):
    needs_workers: ClassVar[bool] = True
    restarts_simulators: ClassVar[bool] = True

    name: Literal["rlbench_fs10"] = "rlbench_fs10"
    horizon: Count = 40
    """Steps in an episode, unless it succeeds sooner."""
    observation_width: Annotated[Count, Field(le=100_000)] | None = None
    """Observations are padded to this width. A new run measures all 15 tasks and records it."""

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
