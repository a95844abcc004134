"""The ant on MAML's protocol, asked for a speed, a direction or a place."""

from abc import abstractmethod
from typing import ClassVar, Literal

import mujoco
import numpy as np

from metarl_l2f.common.settings import Count, Positive, Settings
from metarl_l2f.common.streams import Split
from metarl_l2f.envs.family import Array, FamilyInfo, Step, Task, TaskFamily
from metarl_l2f.envs.locomotion import (
    Directions,
    DirectionSettings,
    Locomotion,
    Running,
    Speeds,
    SpeedSettings,
    gymnasium_spec,
    list_floor_contacts,
)
from metarl_l2f.envs.settings import FamilySettings
from metarl_l2f.envs.spaces import vector_spaces

STEP_SECONDS = 0.02
CONTACT_IMPEDANCE = (0.8, 0.8, 0.01)
SURVIVAL_REWARD, CONTROL_COST, CONTACT_COST = 0.05, 0.005, 0.0005
GOAL_CONTROL_COST = 0.1
HEIGHTS = (0.2, 1.0)
# qpos, qvel, 14 bodies' contact forces, the torso's rotation matrix, centre of mass.
OBSERVATION_SCALE = np.repeat([1.0, 0.2, 1.0, 1.0, 1.0], [15, 14, 84, 9, 3])
GOAL_FEATURES = 15 + 14 + 84


class AntSettings(FamilySettings):
    horizon: Count = 200
    """Steps in an episode, unless the torso sinks or jumps too far."""


class AntVelocitySettings(SpeedSettings, AntSettings):
    name: Literal["ant_vel"] = "ant_vel"

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        return Ant(self, Speeds(self.speed_range or (0, 3), best_reward=1), threads)


class AntDirectionSettings(DirectionSettings, AntSettings):
    name: Literal["ant_dir"] = "ant_dir"

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        return Ant(self, Directions(), threads)


class _Place(Settings):
    """{'goal': [1.5, -2.0]}"""

    goal: tuple[float, float]


class AntGoalSettings(FamilySettings):
    has_native_physics: ClassVar[bool] = True
    task_type, task_key = _Place, "goal"

    name: Literal["ant_goal"] = "ant_goal"
    horizon: Count = 200
    """Steps in an episode."""
    goal_radius: Positive = 3.0
    """Goals are uniform in a disc of this many metres around the start."""

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        return GoalAnt(self, threads)


SETTINGS = AntVelocitySettings, AntDirectionSettings, AntGoalSettings


def ant_model() -> mujoco.MjModel:
    spec = gymnasium_spec("ant")
    spec.option.timestep = STEP_SECONDS
    for geom in spec.geoms:
        geom.solimp[:3] = CONTACT_IMPEDANCE
    # Never read: it is there because MuJoCo computes contact forces only if a sensor needs them.
    torso = {"objtype": mujoco.mjtObj.mjOBJ_BODY, "objname": "torso"}
    spec.add_sensor(type=mujoco.mjtSensor.mjSENS_FRAMELINACC, **torso)
    list_floor_contacts(spec)
    return spec.compile()


class _AntBody(Locomotion):
    """Forces, rotation and the centre of mass lag the joints, as after mj_step."""

    _running: Array

    @abstractmethod
    def _observe(self, forces: Array) -> Array: ...

    def _begin(self) -> Array:
        self._qpos += self._model.numeric("init_qpos").data - self._model.qpos0
        self._running = np.ones(self._batch.nsim, bool)
        self._batch.forward()
        return self._observe(self._contact_forces())

    def _allocate(self, simulations: int) -> None:
        super()._allocate(simulations)
        self._forces = self._batch.cfrc_ext
        self._rotation = self._batch.xmat[:, self._model.body("torso").id]

    def _contact_forces(self) -> Array:
        return self._forces.reshape(self._batch.nsim, -1).clip(-1, 1)


class Ant(_AntBody, Running):
    def __init__(self, settings: AntSettings, goals: Speeds | Directions, threads: int) -> None:
        super().__init__(ant_model(), goals, threads)
        spaces = vector_spaces(len(OBSERVATION_SCALE), self._model.nu)
        self.info = FamilyInfo(spaces, settings.horizon, OBSERVATION_SCALE, STEP_SECONDS)

    def step(self, actions: Array) -> Step:
        effort = self._apply(actions)
        self._batch.step(self._running)
        velocity, forces = self._centre_velocity[:, 0].copy(), self._contact_forces()
        rewards = self._goals.reward(velocity, self._targets) + SURVIVAL_REWARD
        rewards -= CONTROL_COST * effort + CONTACT_COST * np.einsum("sf,sf->s", forces, forces)
        height = self._qpos[:, 2]
        self._running = self._running & (HEIGHTS[0] <= height) & (height <= HEIGHTS[1])
        ended, never = ~self._running.reshape(self._shape), np.zeros(self._shape, bool)
        infos = {"velocity": velocity.reshape(self._shape)}
        return Step(self._observe(forces), rewards.reshape(self._shape), ended, never, infos)

    def _observe(self, forces: Array) -> Array:
        return self._observation(self._qpos, self._qvel, forces, self._rotation, self._centre)


class GoalAnt(_AntBody):
    """PEARL's rewards and observations, on the same body."""

    def __init__(self, settings: AntGoalSettings, threads: int) -> None:
        super().__init__(ant_model(), threads)
        self._radius, scale = settings.goal_radius, OBSERVATION_SCALE[:GOAL_FEATURES]
        spaces = vector_spaces(len(scale), self._model.nu)
        self.info = FamilyInfo(spaces, settings.horizon, scale, STEP_SECONDS)

    def sample_tasks(self, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        turns, areas = rng.random((count, 2)).T
        goals = self._radius * np.sqrt(areas) * np.exp(2j * np.pi * turns)
        return [{"goal": [goal.real, goal.imag]} for goal in goals.tolist()]

    def step(self, actions: Array) -> Step:
        effort = self._apply(actions)
        self._batch.step()
        forces, distance = self._contact_forces(), np.abs(self._qpos[:, :2] - self._targets).sum(1)
        costs = distance + GOAL_CONTROL_COST * effort + CONTACT_COST * np.vecdot(forces, forces)
        never = np.zeros(self._shape, bool)
        return Step(self._observe(forces), -costs.reshape(self._shape), never, never, {})

    def _target(self, task: Task) -> Array:
        return np.array(task["goal"], float)

    def _observe(self, forces: Array) -> Array:
        return self._observation(self._qpos, self._qvel, forces)
