"""A batch of episodes in one scene: the physics, and what can be measured in it."""

from collections.abc import Callable, Mapping
from functools import wraps
from importlib.resources import files

import mujoco
import numpy as np
from mujoco.batch import Batch

from metarl_l2f.envs.family import Array
from metarl_l2f.envs.fs10 import arm
from metarl_l2f.envs.fs10.gripper import stays_open

STEP_SECONDS = 0.05
ARM, FINGERS = slice(0, arm.JOINTS), slice(arm.JOINTS, arm.JOINTS + 2)
FINGER_TRAVEL = 0.04
# Fingers nearer than this are shut, and touch an object only from outside.
THINNEST_GRASP = 0.006
# The box, from the tip, in which closing fingers take hold of a point.
PINCH_CENTRE, PINCH_SIZE = np.array([0, 0, 0.005]), np.array([0.012, 0.025, 0.015])
SEATS = {"left_prong_in", "right_prong_in", "umbrella_in_stand"}
# In a weld's row of eq_data: the second body's position and rotation in the first one's frame.
WELD_POSE = slice(3, 10)


def scene_model(scene: str, drawn: bool = False) -> mujoco.MjModel:
    """Unless it is to be drawn, without the geoms that nothing can touch."""
    spec = mujoco.MjSpec.from_file(str(files("metarl_l2f.envs.fs10") / f"scenes/{scene}.xml"))
    spec.compiler.discardvisual = not drawn
    return spec.compile()


def _once_a_step(measure: Callable[..., Array]) -> Callable[..., Array]:
    """Observation, reward and success share their measurements, which rival the physics in cost."""

    @wraps(measure)
    def remembered(simulation: "Simulation", *names: str) -> Array:
        if (key := (measure.__name__, *names)) not in simulation.measured:
            simulation.measured[key] = measure(simulation, *names)
        return simulation.measured[key]

    return remembered


class Simulation:
    """Sites and sensors lag the joints by one substep, as after mj_step."""

    def __init__(self, model: mujoco.MjModel, episodes: int, threads: int) -> None:
        self._model = model
        self._substeps = round(STEP_SECONDS / model.opt.timestep)
        self.batch = Batch(model, episodes, min(threads, episodes))
        self._qpos, self._qvel, self._control = self.batch.qpos, self.batch.qvel, self.batch.ctrl
        self._positions, self._sensors = self.batch.site_xpos, self.batch.sensordata
        self._rotations = self.batch.site_xmat.reshape(episodes, -1, 3, 3)
        self._sites = {model.site(site).name: site for site in range(model.nsite)}
        self._seats = {model.sensor(index).name for index in range(model.nsensor)} & SEATS
        self._hand_frame = np.tile(np.eye(3), (episodes, 1, 1))
        self.measured: dict[tuple[str, ...], Array] = {}
        self._has_object = model.neq > 0

    def reset(self, poses: Mapping[str, Array], joints: Mapping[str, float]) -> None:
        """Put bodies at [episode, (x, y, z, yaw)] poses, and joints at their starts."""
        self.batch.reset(stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        self._qpos[:, ARM], self._qpos[:, FINGERS] = arm.HOME, FINGER_TRAVEL
        for name, value in joints.items():
            self.joint(name)[:] = value
        for name, pose in poses.items():
            self._place(self._model.body(name), pose)
        self.is_open = np.ones(self.batch.nsim, bool)
        self.held = np.zeros(self.batch.nsim, bool)
        self.batch.forward()
        self._moved()

    def move_hand(self, actions: Array) -> Array:
        """The joint velocities for [episode, (x, y, z, yaw)] actions."""
        tip = self.point("tip")
        jacobian = np.hstack(self.batch.jac(self._model.body("hand").id, tip))[..., ARM]
        twist = arm.hand_twist(actions, tip, self.axis("tip", 2))
        return arm.joint_velocities(twist, jacobian, self._qpos[:, ARM])

    def step(self, velocities: Array, gripper: Array, running: Array) -> None:
        self.is_open = stays_open(self.is_open, gripper)
        self._control[:, ARM] = velocities
        self._control[:, FINGERS] = FINGER_TRAVEL * self.is_open[:, None]
        if self._has_object:
            self._grasp()
        self.batch.step(running, self._substeps)
        self._moved()

    @property
    def angles(self) -> Array:
        return self._qpos[:, ARM]

    @property
    def speeds(self) -> Array:
        return self._qvel[:, ARM]

    @property
    def opening(self) -> Array:
        """The gap between the fingers, as a share of the widest."""
        return self._gap() / (2 * FINGER_TRAVEL)

    @_once_a_step
    def between_fingers(self, site: str) -> Array:
        offset = self.in_hand_frame(self.point(site) - self.point("tip"))
        return (np.abs(offset - PINCH_CENTRE) < PINCH_SIZE).all(1)

    @_once_a_step
    def grips(self, site: str) -> Array:
        if self._has_object:
            return self.held
        is_near = self.distance("tip", site) < PINCH_SIZE.max()
        return is_near & ~self.is_open & (self._gap() > THINNEST_GRASP)

    def is_seated(self) -> Array:
        """Whether the scene has an object that sits in its socket or stand."""
        if not self._seats:
            return np.zeros_like(self.held)
        return np.all([self.senses(name) for name in self._seats], axis=0)

    @_once_a_step
    def turn(self, site: str, other: str) -> Array:
        """The least yaw that makes two sites' y axes parallel."""
        first, second = (self.axis(name, 1) for name in (site, other))
        angle = np.arctan2(second[:, 1], second[:, 0]) - np.arctan2(first[:, 1], first[:, 0])
        return (angle + np.pi / 2) % np.pi - np.pi / 2

    def in_hand_frame(self, vectors: Array) -> Array:
        """That frame turns with the hand about the vertical, and does not tilt."""
        return (vectors[:, None] @ self._hand_frame)[:, 0]

    def in_table_frame(self, vectors: Array) -> Array:
        return (self._hand_frame @ vectors[..., None])[..., 0]

    def axis(self, site: str, column: int) -> Array:
        return self._rotations[:, self._sites[site], :, column]

    def point(self, site: str) -> Array:
        return self._positions[:, self._sites[site]]

    def distance(self, site: str, other: str) -> Array:
        return np.linalg.norm(self.point(site) - self.point(other), axis=1)

    def joint(self, name: str) -> Array:
        return self._qpos[:, self._model.joint(name).qposadr[0]]

    @_once_a_step
    def senses(self, sensor: str) -> Array:
        return self._reading(sensor)[:, 0] > 0

    def _grasp(self) -> None:
        """As in RLBench, a grasped object is fixed to the hand until the gripper opens."""
        pinched = self.senses("left_touch") & self.senses("right_touch")
        taken = pinched & (self._gap() > THINNEST_GRASP) & ~self.is_open & ~self.held
        if taken.any():
            pose = np.hstack([self._reading("position_in_hand"), self._reading("rotation_in_hand")])
            self.batch.expand("eq_data")[taken, 0, WELD_POSE] = pose[taken]
        self.held = (self.held | taken) & ~self.is_open
        self.batch.eq_active[:, 0] = self.held

    def _place(self, body: mujoco.MjModel, pose: Array) -> None:
        rotation = np.zeros((len(pose), 4))
        rotation[:, 0], rotation[:, 3] = np.cos(pose[:, 3] / 2), np.sin(pose[:, 3] / 2)
        if (mocap := body.mocapid[0]) >= 0:
            self.batch.mocap_pos[:, mocap], self.batch.mocap_quat[:, mocap] = pose[:, :3], rotation
        else:
            first = self._model.jnt_qposadr[body.jntadr[0]]
            self._qpos[:, first : first + 7] = np.hstack([pose[:, :3], rotation])

    def _gap(self) -> Array:
        return self._qpos[:, FINGERS].sum(1)

    def _moved(self) -> None:
        self.measured.clear()
        x, y, _ = self.axis("tip", 0).T
        yaw, frame = np.arctan2(y, x), self._hand_frame
        frame[:, 0, 0] = frame[:, 1, 1] = np.cos(yaw)
        frame[:, 1, 0], frame[:, 0, 1] = np.sin(yaw), -np.sin(yaw)

    def _reading(self, name: str) -> Array:
        sensor = self._model.sensor(name)
        return self._sensors[:, sensor.adr[0] : sensor.adr[0] + sensor.dim[0]]
