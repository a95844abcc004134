"""A planar robot that runs forward in a body that changes with the task, as in PEARL."""

from abc import abstractmethod
from functools import cache
from typing import Annotated, ClassVar

import mujoco
import numpy as np
from pydantic import Field

from metarl_l2f.common.settings import Count, NonNegative, Seed, Settings
from metarl_l2f.common.streams import Split
from metarl_l2f.envs.family import Array, FamilyInfo, Step, Task, TaskFamily, seeds_of
from metarl_l2f.envs.locomotion import Locomotion, gymnasium_spec
from metarl_l2f.envs.settings import FamilySettings
from metarl_l2f.envs.spaces import vector_spaces

# Every entry of a field is multiplied by its base to a power of its own.
BASES = {"body_mass": 1.5, "body_inertia": 1.5, "dof_damping": 1.3, "geom_friction": 1.5}
SURVIVAL_REWARD, CONTROL_COST, RESET_NOISE, SPEED_LIMIT = 1.0, 0.001, 0.005, 10.0


class _Numbered(Settings):
    """{'body': 7}, with the seed that draws it"""

    body: Seed


class BodySettings(FamilySettings):
    has_native_physics: ClassVar[bool] = True
    task_type, task_key = _Numbered, "body"
    model_name: ClassVar[str]
    substeps: ClassVar[int]

    horizon: Count = 200
    """Steps in an episode, unless the robot falls."""
    spread: Annotated[NonNegative, Field(le=6)] = 3.0
    """The powers that scale masses, inertias, dampings and frictions are uniform within ± this."""

    @abstractmethod
    def is_upright(self, qpos: Array, qvel: Array) -> Array:
        """Of [simulation, ...] states."""

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        return VariedBody(self, threads)

    def powers(self, task: Task) -> dict[str, Array]:
        rng, model = np.random.default_rng(int(task["body"])), plain_model(self.model_name)
        return {
            name: self.spread * rng.uniform(-1, 1, getattr(model, name).shape) for name in BASES
        }

    def task_features(self, task: Task) -> list[float]:
        """Together as large as one power, or dozens of them would drown the observation."""
        powers = np.concatenate([field.ravel() for field in self.powers(task).values()])
        return [power / len(powers) ** 0.5 for power in powers.tolist()]


@cache
def plain_model(name: str) -> mujoco.MjModel:
    return gymnasium_spec(name).compile()


class VariedBody(Locomotion):
    _running: Array

    def __init__(self, settings: BodySettings, threads: int) -> None:
        super().__init__(model := plain_model(settings.model_name), threads)
        self._settings, scale = settings, np.repeat([1.0, 0.3], [model.nq - 1, model.nv])
        period = settings.substeps * model.opt.timestep
        self.info = FamilyInfo(vector_spaces(len(scale), model.nu), settings.horizon, scale, period)

    def sample_tasks(self, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        return [{"body": seed} for seed in seeds_of(count, split, rng)]

    def step(self, actions: Array) -> Step:
        effort, x_before = self._apply(actions), self._qpos[:, 0].copy()
        self._batch.step(self._running, nstep=self._settings.substeps)
        velocity = ((self._qpos[:, 0] - x_before) / self.info.step_seconds).reshape(self._shape)
        rewards = velocity + SURVIVAL_REWARD - CONTROL_COST * effort.reshape(self._shape)
        self._running = self._running & self._settings.is_upright(self._qpos, self._qvel)
        fell = ~self._running.reshape(self._shape)
        return Step(self._observe(), rewards, fell, np.zeros_like(fell), {"velocity": velocity})

    def _target(self, task: Task) -> Array:
        """The fields' values, end to end."""
        powers = self._settings.powers(task)
        fields = (getattr(self._model, name) * base ** powers[name] for name, base in BASES.items())
        return np.concatenate([values.ravel() for values in fields])

    def _begin(self) -> Array:
        start = 0
        for field in map(self._batch.expand, BASES):
            field[:] = self._targets[:, start : (start := start + field[0].size)].reshape(
                field.shape
            )
        self._batch.set_const()
        self._running = np.ones(self._batch.nsim, bool)
        return self._observe()

    def _reset_noise(self, episodes: int, rng: np.random.Generator) -> Array:
        return rng.uniform(-RESET_NOISE, RESET_NOISE, (episodes, self._model.nq + self._model.nv))

    def _observe(self) -> Array:
        return self._observation(self._qpos[:, 1:], self._qvel.clip(-SPEED_LIMIT, SPEED_LIMIT))
