"""What the running robots share: their kinds of task, and a batch of one model."""

from abc import abstractmethod
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, ClassVar, Literal, NamedTuple

import mujoco
import numpy as np
from mujoco.batch import Batch

from metarl_l2f.common.settings import Settings
from metarl_l2f.common.streams import Split
from metarl_l2f.envs.camera import Camera
from metarl_l2f.envs.family import Array, Task, TaskFamily
from metarl_l2f.envs.settings import FamilySettings, Range

POSE_NOISE, VELOCITY_NOISE = 0.01, 0.1


class _Speed(Settings):
    """{'velocity': 1.5}"""

    velocity: float


class _Direction(Settings):
    """{'direction': 1} or {'direction': -1}"""

    direction: Literal[1, -1]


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


class Speeds(NamedTuple):
    """Hold a target speed."""

    bounds: tuple[float, float]
    best_reward: float = 0.0

    def sample(self, count: int, rng: np.random.Generator) -> list[Task]:
        return [{"velocity": speed} for speed in rng.uniform(*self.bounds, count).tolist()]

    def target(self, task: Task) -> float:
        return float(task["velocity"])

    def reward(self, velocity: Array, target: Array) -> Array:
        return self.best_reward - np.abs(velocity - target)


class Directions:
    """Run forward, or backward."""

    def sample(self, count: int, rng: np.random.Generator) -> list[Task]:
        # Alternating keeps every batch balanced, so always running one way earns nothing.
        first = int(rng.choice([-1, 1]))
        return [{"direction": first * (-1) ** index} for index in range(count)]

    def target(self, task: Task) -> float:
        return float(task["direction"])

    def reward(self, velocity: Array, target: Array) -> Array:
        return target * velocity


def gymnasium_spec(name: str) -> mujoco.MjSpec:
    """One of Gymnasium's models, with sensors for its centre of mass."""
    spec = mujoco.MjSpec.from_file(str(files("gymnasium") / f"envs/mujoco/assets/{name}.xml"))
    # A batch shares MjData between simulations, so only sensors make subtree fields its own.
    torso = {"objtype": mujoco.mjtObj.mjOBJ_BODY, "objname": "torso"}
    spec.add_sensor(name="centre", type=mujoco.mjtSensor.mjSENS_SUBTREECOM, **torso)
    spec.add_sensor(name="velocity", type=mujoco.mjtSensor.mjSENS_SUBTREELINVEL, **torso)
    return spec


def list_floor_contacts(spec: mujoco.MjSpec) -> None:
    """Name the pairs that can touch, so that MuJoCo need not search. The motion is the same.

    The pairs copy their geoms' friction and softness, so change those first.
    """
    floor = spec.geom("floor")
    for number, geom in enumerate(spec.geoms):
        geom.name, geom.contype, geom.conaffinity = geom.name or f"geom{number}", 0, 0
        if geom.name != floor.name:
            spec.add_pair(
                geomname1=floor.name,
                geomname2=geom.name,
                condim=geom.condim,
                friction=np.maximum(geom.friction, floor.friction)[[0, 0, 1, 2, 2]],
                solref=geom.solref,
                solimp=geom.solimp,
                margin=geom.margin + floor.margin,
            )
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND.value  # one robot is one island


class Locomotion(TaskFamily):
    def __init__(self, model: mujoco.MjModel, threads: int) -> None:
        self._model, self._threads = model, threads
        self._batch: Batch = None
        self._camera = Camera(model, "track")

    @abstractmethod
    def _target(self, task: Task) -> Any:
        """The task as a number or an array, which `_targets` has for each simulation."""

    @abstractmethod
    def _begin(self) -> Array:
        """Compute what is observed of the noisy start, and observe it."""

    def reset(
        self, tasks: Sequence[Task], episodes: int, rngs: Sequence[np.random.Generator]
    ) -> Array:
        self._shape = (len(tasks), episodes)
        self._targets = np.repeat(list(map(self._target, tasks)), episodes, axis=0)
        if self._batch is None or self._batch.nsim != len(self._targets):
            self._allocate(len(self._targets))
        self._batch.reset(stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        noise = np.concatenate([self._reset_noise(episodes, rng) for rng in rngs])
        self._qpos += noise[:, : self._model.nq]
        self._qvel += noise[:, self._model.nq :]
        return self._begin()

    def render(self) -> Array:
        return self._camera.picture(self._qpos[0])

    def close(self) -> None:
        self._camera.close()
        self._batch = None

    def _allocate(self, simulations: int) -> None:
        batch = self._batch = Batch(self._model, simulations, min(self._threads, simulations))
        self._qpos, self._qvel, self._control = batch.qpos, batch.qvel, batch.ctrl
        self._centre = batch.sensor("centre").data
        self._centre_velocity = batch.sensor("velocity").data

    def _reset_noise(self, episodes: int, rng: np.random.Generator) -> Array:
        """[episode, qpos and qvel]."""
        sizes = np.repeat([POSE_NOISE, VELOCITY_NOISE], [self._model.nq, self._model.nv])
        return rng.standard_normal((episodes, len(sizes))) * sizes

    def _apply(self, actions: Array) -> Array:
        """Set the controls, and give each simulation's ‖a‖²."""
        control = actions.reshape(self._control.shape).clip(-1, 1).astype(np.float64)
        self._control[:] = control
        return np.einsum("sa,sa->s", control, control)

    def _observation(self, *parts: Array) -> Array:
        return np.concatenate(parts, axis=1, dtype=np.float32).reshape(*self._shape, -1)


class Running(Locomotion):
    """Its tasks ask for a speed or a direction."""

    def __init__(self, model: mujoco.MjModel, goals: Speeds | Directions, threads: int) -> None:
        super().__init__(model, threads)
        self._goals = goals

    def sample_tasks(self, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        return self._goals.sample(count, rng)

    def _target(self, task: Task) -> float:
        return self._goals.target(task)
