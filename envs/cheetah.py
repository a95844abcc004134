"""The half-cheetah, asked for a speed or for a direction."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import mujoco
import numpy as np
from mujoco.batch import Batch

from metarl_l2f.envs.camera import Camera
from metarl_l2f.envs.config import CheetahSettings, CheetahVelocitySettings
from metarl_l2f.envs.family import Array, FamilyInfo, Step, Task, TaskFamily
from metarl_l2f.envs.spaces import vector_spaces
from metarl_l2f.streams import Split

CONTROL_COST = 0.05
JOINTS = 9
# qpos without x, qvel, centre of mass. Raw velocities reach ±20 and would drown the rest.
OBSERVATION_SCALE = np.repeat([1.0, 0.15, 1.0], [JOINTS - 1, JOINTS, 3])


@dataclass(frozen=True)
class Protocol:
    substeps: int
    speed_range: tuple[float, float]


PROTOCOLS = {"maml": Protocol(1, (0.0, 2.0)), "gymnasium": Protocol(5, (0.0, 3.0))}


def cheetah_model() -> mujoco.MjModel:
    """Gymnasium's half-cheetah, with sensors for its centre of mass."""
    spec = mujoco.MjSpec.from_file(str(files("gymnasium") / "envs/mujoco/assets/half_cheetah.xml"))
    # A batch shares MjData between simulations, so only sensors make subtree fields its own.
    torso = {"objtype": mujoco.mjtObj.mjOBJ_BODY, "objname": "torso"}
    spec.add_sensor(name="centre", type=mujoco.mjtSensor.mjSENS_SUBTREECOM, **torso)
    spec.add_sensor(name="velocity", type=mujoco.mjtSensor.mjSENS_SUBTREELINVEL, **torso)
    # The file's `settotalmass` is deprecated and warns at each load; this gives the same masses.
    spec.compiler.settotalmass = -1
    model = spec.compile()
    mujoco.mj_setTotalmass(model, 14)
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


class Cheetah(TaskFamily):
    task_key: str

    def __init__(self, settings: CheetahSettings, threads: int) -> None:
        self._is_maml = settings.protocol == "maml"
        self._protocol = PROTOCOLS[settings.protocol]
        self._threads = threads
        self._model = cheetah_model()
        self._batch: Batch = None
        self._camera = Camera(self._model, "track")
        period = self._protocol.substeps * self._model.opt.timestep
        spaces = vector_spaces(len(OBSERVATION_SCALE), self._model.nu)
        self.info = FamilyInfo(spaces, settings.horizon, OBSERVATION_SCALE, period)

    @abstractmethod
    def _task_reward(self, velocity: Array, target: Array) -> Array: ...

    def reset(
        self, tasks: Sequence[Task], episodes: int, rngs: Sequence[np.random.Generator]
    ) -> Array:
        self._shape = (len(tasks), episodes)
        self._targets = np.repeat([float(task[self.task_key]) for task in tasks], episodes)
        if self._batch is None or self._batch.nsim != len(self._targets):
            self._allocate(len(self._targets))
        self._batch.reset(stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        noise = np.concatenate([self._reset_noise(episodes, rng) for rng in rngs])
        self._qpos += noise[:, :JOINTS]
        self._qvel += noise[:, JOINTS:]
        self._batch.forward(stage=mujoco.mjtStage.mjSTAGE_VEL.value)
        return self._observe()

    def step(self, actions: Array) -> Step:
        control = actions.reshape(self._control.shape).clip(-1, 1).astype(np.float64)
        self._control[:] = control
        x_before = self._qpos[:, 0].copy()
        self._batch.step(nstep=self._protocol.substeps)
        if self._is_maml:
            velocity = self._centre_velocity[:, 0].copy()  # one substep old, as after mj_step
        else:
            velocity = (self._qpos[:, 0] - x_before) / self.info.step_seconds
        effort = np.einsum("sa,sa->s", control, control)
        rewards = self._task_reward(velocity, self._targets) - CONTROL_COST * effort
        never = np.zeros(self._shape, bool)
        extras = {"velocity": velocity.reshape(self._shape)}
        return Step(self._observe(), rewards.reshape(self._shape), never, never, extras)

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
        if self._is_maml:
            return rng.standard_normal((episodes, 2 * JOINTS)) * np.repeat([0.01, 0.1], JOINTS)
        pose_noise = rng.uniform(-0.1, 0.1, (episodes, JOINTS))
        return np.hstack([pose_noise, 0.1 * rng.standard_normal((episodes, JOINTS))])

    def _observe(self) -> Array:
        parts = [self._qpos[:, 1:], self._qvel, self._centre]
        return np.concatenate(parts, axis=1, dtype=np.float32).reshape(*self._shape, -1)


class CheetahVelocity(Cheetah):
    task_key = "velocity"

    def __init__(self, settings: CheetahVelocitySettings, threads: int) -> None:
        super().__init__(settings, threads)
        self._speed_range = settings.speed_range or self._protocol.speed_range

    def sample_tasks(self, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        return [{"velocity": speed} for speed in rng.uniform(*self._speed_range, count).tolist()]

    def _task_reward(self, velocity: Array, target: Array) -> Array:
        return -np.abs(velocity - target)


class CheetahDirection(Cheetah):
    task_key = "direction"

    def sample_tasks(self, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        # Alternating keeps every batch balanced, so always running one way earns nothing.
        first = int(rng.choice([-1, 1]))
        return [{"direction": first * (-1) ** index} for index in range(count)]

    def _task_reward(self, velocity: Array, target: Array) -> Array:
        return target * velocity
