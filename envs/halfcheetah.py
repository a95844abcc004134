"""The half-cheetah, asked for a speed or for a direction."""

from typing import Annotated, Literal

import mujoco
import numpy as np
from pydantic import Field

from metarl_l2f.common.settings import Count, Positive
from metarl_l2f.envs.family import Array, FamilyInfo, Step, TaskFamily
from metarl_l2f.envs.locomotion import (
    VELOCITY_NOISE,
    Directions,
    DirectionSettings,
    Running,
    Speeds,
    SpeedSettings,
    gymnasium_spec,
    list_floor_contacts,
)
from metarl_l2f.envs.settings import FamilySettings
from metarl_l2f.envs.spaces import vector_spaces

CONTROL_COST = 0.05
JOINTS, KILOGRAMS = 9, 14
# qpos without x, qvel, centre of mass. Raw velocities reach ±20 and would drown the rest.
OBSERVATION_SCALE = np.repeat([1.0, 0.15, 1.0], [JOINTS - 1, JOINTS, 3])
SUBSTEPS = {"maml": 1, "gymnasium": 5}


class CheetahSettings(FamilySettings):
    horizon: Count = 200
    """Steps in an episode."""
    protocol: Literal["maml", "gymnasium"] = "maml"
    """Control period, reset noise and speeds: MAML's own, or those of Gymnasium-era papers."""
    mass: Annotated[Positive, Field(ge=0.1, le=10)] = 1.0
    """Factor on every limb's mass, to test on another body."""

    @property
    def label(self) -> str:
        return self.name if self.protocol == "maml" else f"{self.name} ({self.protocol} protocol)"


class CheetahVelocitySettings(SpeedSettings, CheetahSettings):
    name: Literal["halfcheetah_vel"] = "halfcheetah_vel"

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        bounds = self.speed_range or (0, 2 if self.protocol == "maml" else 3)
        return Cheetah(self, Speeds(bounds), threads)


class CheetahDirectionSettings(DirectionSettings, CheetahSettings):
    name: Literal["halfcheetah_dir"] = "halfcheetah_dir"

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        return Cheetah(self, Directions(), threads)


SETTINGS = CheetahVelocitySettings, CheetahDirectionSettings


def cheetah_model(mass: float = 1.0) -> mujoco.MjModel:
    spec = gymnasium_spec("half_cheetah")
    # The file's `settotalmass` is deprecated and warns at each load; this gives the same masses.
    spec.compiler.settotalmass = -1
    list_floor_contacts(spec)
    model = spec.compile()
    mujoco.mj_setTotalmass(model, KILOGRAMS * mass)
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


class Cheetah(Running):
    def __init__(self, settings: CheetahSettings, goals: Speeds | Directions, threads: int) -> None:
        super().__init__(cheetah_model(settings.mass), goals, threads)
        self._is_maml = settings.protocol == "maml"
        self._substeps = SUBSTEPS[settings.protocol]
        period = self._substeps * self._model.opt.timestep
        spaces = vector_spaces(len(OBSERVATION_SCALE), self._model.nu)
        self.info = FamilyInfo(spaces, settings.horizon, OBSERVATION_SCALE, period)

    def step(self, actions: Array) -> Step:
        effort, x_before = self._apply(actions), self._qpos[:, 0].copy()
        self._batch.step(nstep=self._substeps)
        if self._is_maml:
            velocity = self._centre_velocity[:, 0].copy()  # one substep old, as after mj_step
        else:
            velocity = (self._qpos[:, 0] - x_before) / self.info.step_seconds
        rewards = self._goals.reward(velocity, self._targets) - CONTROL_COST * effort
        never = np.zeros(self._shape, bool)
        infos = {"velocity": velocity.reshape(self._shape)}
        return Step(self._observe(), rewards.reshape(self._shape), never, never, infos)

    def _begin(self) -> Array:
        self._batch.forward(stage=mujoco.mjtStage.mjSTAGE_VEL.value)
        return self._observe()

    def _reset_noise(self, episodes: int, rng: np.random.Generator) -> Array:
        if self._is_maml:
            return super()._reset_noise(episodes, rng)
        pose_noise = rng.uniform(-0.1, 0.1, (episodes, JOINTS))
        return np.hstack([pose_noise, VELOCITY_NOISE * rng.standard_normal((episodes, JOINTS))])

    def _observe(self) -> Array:
        return self._observation(self._qpos[:, 1:], self._qvel, self._centre)
