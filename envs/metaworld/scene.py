"""A batch of episodes of one Meta-World task, on the package's own model and starts."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import mujoco
import numpy as np
from mujoco.batch import Batch
from scipy.spatial.transform import Rotation

from metarl_l2f.envs.family import Array

# Of an observation's frame: the hand, how open it is, and the first object's position and rotation.
HAND, OPENING, OBJECT, ROTATION, FRAME = slice(0, 3), 3, slice(4, 7), slice(7, 11), 18
WIDEST_GAP = 0.1
STATE = ("qpos", "qvel", "qacc_warmstart", "mocap_pos", "mocap_quat")
# What a goal moves in the model.
PLACED = ("body_pos", "site_pos")


class Start(NamedTuple):
    """What the package's reset leaves for one goal, or for [episode] goals."""

    observation: Array
    target: Array
    origin: Array
    """Where the package says that the object starts. For some tasks that is its furniture."""
    fingertips: Array
    hand_home: Array
    landmark: Array
    """A further starting position that some tasks' rewards read."""

    @classmethod
    def of(cls, env: Any, observation: Array, landmark: str | None) -> Self:
        points = env._target_pos, env.obj_init_pos, env.init_tcp, env.hand_init_pos
        return cls(observation, *map(np.array, (*points, getattr(env, landmark or "", 0))))


class Placed(NamedTuple):
    start: Start
    fields: dict[str, Array]
    """Of the package's MjData and MjModel."""

    @classmethod
    def by_reset(cls, env: Any, landmark: str | None) -> Self:
        start = Start.of(env, env.reset()[0], landmark)
        fields = {name: getattr(env.data, name).copy() for name in STATE}
        return cls(start, fields | {name: getattr(env.model, name).copy() for name in PLACED})


class Tracked(NamedTuple):
    """The object that a task observes. Places are written as 'body:obj' or 'site:pegGrasp'."""

    position: str
    rotation: str | None
    """A body gives wxyz, and a geom or site xyzw."""
    offset: tuple[float, float, float] = (0, 0, 0)


class Scene:
    """Every array starts with [episode]."""

    def __init__(self, env: Any, tracked: Tracked, episodes: int, threads: int) -> None:
        self._env, self._tracked, self._places = env, tracked, dict[str, Array]()
        self.batch = Batch(env.model, episodes, min(threads, episodes))
        self._state = {name: self.batch.bind(name) for name in (*STATE, "ctrl")}
        self._state |= {name: self.batch.expand(name) for name in PLACED}
        # An output is filled in only once it has been bound.
        for name in ("xpos", "xquat", "geom_xpos", "geom_xmat", "site_xpos", "site_xmat"):
            self._state[name] = self.batch.bind(name)
        bounds = env.sawyer_observation_space
        self._hand_bounds = bounds.low[HAND], bounds.high[HAND]

    def reset(self, goals: Sequence[Placed]) -> Array:
        self.batch.reset(stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        for name in goals[0].fields:
            self._state[name][:] = [goal.fields[name] for goal in goals]
        self.start = Start(*map(np.stack, zip(*(goal.start for goal in goals), strict=True)))
        self._seen = self.start.observation
        return self._seen

    def step(self, actions: Array) -> Array:
        """The observations after actions within ±1."""
        env, wanted = self._env, self._state["mocap_pos"][:, 0]
        wanted[:] = (wanted + env.action_scale * actions[:, :3]).clip(env.mocap_low, env.mocap_high)
        self.squeeze = actions[:, 3]
        self._state["ctrl"][:] = self.squeeze[:, None] * (1, -1)
        self.batch.step(None, env.frame_skip, mujoco.mjtStage.mjSTAGE_POS.value)

        self.hand = self.at("body:hand").clip(*self._hand_bounds)
        gap = length(self.at("body:rightclaw") - self.at("body:leftclaw"))
        self.opening = np.minimum(gap / WIDEST_GAP, 1)
        self.object = self.at(self._tracked.position) + self._tracked.offset
        self.fingertips = (self.at("site:rightEndEffector") + self.at("site:leftEndEffector")) / 2

        seen = np.zeros_like(self._seen)
        seen[:, HAND], seen[:, OPENING], seen[:, OBJECT] = self.hand, self.opening, self.object
        seen[:, ROTATION], seen[:, FRAME : 2 * FRAME] = self._rotation(), self._seen[:, :FRAME]
        self._seen = seen
        return seen

    def at(self, place: str) -> Array:
        if place not in self._places:
            kind, name = place.split(":")
            positions = self._state["xpos" if kind == "body" else f"{kind}_xpos"]
            self._places[place] = positions[:, getattr(self._env.model, kind)(name).id]
        return self._places[place]

    def joint(self, name: str) -> Array:
        return self._state["qpos"][:, self._env.model.joint(name).qposadr[0]]

    def _rotation(self) -> Array | float:
        if self._tracked.rotation is None:
            return 0.0
        kind, name = self._tracked.rotation.split(":")
        index = getattr(self._env.model, kind)(name).id
        if kind == "body":
            return self._state["xquat"][:, index]
        return Rotation.from_matrix(
            self._state[f"{kind}_xmat"][:, index].reshape(-1, 3, 3)
        ).as_quat()


def length(vectors: Array) -> Array:
    return np.sqrt(np.vecdot(vectors, vectors))
