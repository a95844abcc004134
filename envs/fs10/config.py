"""The `env.*` settings of FS10 in MuJoCo, and what RLBench's share with them."""

from typing import ClassVar, Literal, Self

from pydantic import model_validator

from metarl_l2f.common.settings import Count, Natural, Settings
from metarl_l2f.envs.family import Task, TaskFamily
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

    def group(self, task: Task) -> str:
        return task["name"]


class Fs10MujocoSettings(Fs10Settings):
    has_native_physics: ClassVar[bool] = True

    name: Literal["fs10_mujoco"] = "fs10_mujoco"
    horizon: Count = 60
    """Steps of 50 ms in an episode, unless it succeeds sooner."""
    reward: Literal["shaped", "sparse"] = "shaped"
    """`sparse` is 1 on success, as in RLBench. `shaped` adds each step's progress."""
    actions: Literal["end_effector", "joint_velocity"] = "end_effector"
    """Velocities of the hand (x, y, z, yaw) or of the seven joints. The gripper comes last."""

    @property
    def label(self) -> str:
        return self.name if self.reward == "shaped" else f"{self.name} (sparse)"

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        from metarl_l2f.envs.fs10.suite import Fs10Mujoco

        return Fs10Mujoco(self, threads)
