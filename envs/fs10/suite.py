"""`env=fs10_mujoco` as a task family: one batch of simulations for each task in play."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.streams import Split
from metarl_l2f.envs.camera import Camera
from metarl_l2f.envs.family import Array, FamilyInfo, Step, Task, TaskFamily
from metarl_l2f.envs.fs10 import arm, version0, version1
from metarl_l2f.envs.fs10.config import Fs10MujocoSettings
from metarl_l2f.envs.fs10.simulation import STEP_SECONDS, Simulation, scene_model
from metarl_l2f.envs.fs10.tasks import RULES, Rules
from metarl_l2f.envs.spaces import vector_spaces

VERSIONS = version0, version1
# Each is followed by the gripper.
ARM_ACTIONS = {"end_effector": 4, "joint_velocity": arm.JOINTS}


class _Episodes:
    """The episodes of one task and variation. One that has succeeded is stepped no further."""

    def __init__(self, rules: Rules, simulation: Simulation, settings: Fs10MujocoSettings) -> None:
        self.rules, self.simulation, self._settings = rules, simulation, settings
        self._version = VERSIONS[settings.version]

    def reset(self, episodes: int, rngs: Sequence[np.random.Generator]) -> None:
        placed = [self.rules.place(rng, episodes) for rng in rngs]
        poses = {body: np.concatenate([each[body] for each in placed]) for body in placed[0]}
        self.simulation.reset(poses, self.rules.joint_starts)
        self._progress = self._version.progress(self.rules, self.simulation)
        self.succeeded = np.zeros(len(self._progress), bool)

    def step(self, actions: Array) -> Array:
        """The rewards for [episode, action] values within ±1."""
        simulation, version, running = self.simulation, self._version, ~self.succeeded
        is_shaped = self._settings.reward == "shaped"
        grip = version.grip_reward(self.rules, simulation, actions[:, -1]) if is_shaped else 0.0
        if self._settings.actions == "end_effector":
            velocities = simulation.move_hand(version.hand_motion(simulation, actions[:, :-1]))
        else:
            velocities = arm.JOINT_SPEED * actions[:, :-1]
        simulation.step(velocities, actions[:, -1], running)
        self.succeeded = self.succeeded | self.rules.succeeded(simulation)
        rewards = self.succeeded.astype(float)
        if is_shaped:
            before, self._progress = self._progress, version.progress(self.rules, simulation)
            rewards += self._progress - before + grip
        return rewards * running

    def observe(self) -> Array:
        return self._version.observe(self.rules, self.simulation, self._settings.sees_joints)


class Fs10Mujoco(TaskFamily):
    def __init__(self, settings: Fs10MujocoSettings, threads: int) -> None:
        self._settings, self._threads = settings, threads
        self._model = cache(scene_model)
        self._kept: dict[tuple[str, int], _Episodes] = {}
        self._cameras: dict[str, Camera] = {}
        scale = VERSIONS[settings.version].observation_scale(settings.sees_joints)
        spaces = vector_spaces(len(scale), ARM_ACTIONS[settings.actions] + 1)
        self.info = FamilyInfo(
            spaces, settings.horizon, scale, STEP_SECONDS, settings.unseen_splits
        )

    def sample_tasks(self, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        return self._settings.sample_tasks(count, split, rng)

    def reset(
        self, tasks: Sequence[Task], episodes: int, rngs: Sequence[np.random.Generator]
    ) -> Array:
        alike = defaultdict(list)
        for index, task in enumerate(tasks):
            if problem := self._settings.task_problem(task):
                raise UserError(problem)
            alike[task["name"], task.get("variation", 0)].append(index)
        self._playing = []
        for kind, indices in alike.items():
            group = self._group(kind, len(indices) * episodes)
            group.reset(episodes, [rngs[index] for index in indices])
            self._playing.append((group, indices))
        self._observations = np.empty((len(tasks), episodes, self.info.spaces.features), np.float32)
        for group, indices in self._playing:
            self._observe(group, indices)
        return self._observations.copy()

    def step(self, actions: Array) -> Step:
        actions = actions.clip(-1, 1).astype(np.float64)
        rewards, succeeded = np.zeros(actions.shape[:2]), np.ones(actions.shape[:2], bool)
        for group, indices in self._playing:
            if not group.succeeded.all():
                own = actions[indices].reshape(-1, actions.shape[-1])
                rewards[indices] = group.step(own).reshape(len(indices), -1)
                succeeded[indices] = group.succeeded.reshape(len(indices), -1)
                self._observe(group, indices)
        never = np.zeros_like(succeeded)
        return Step(self._observations.copy(), rewards, succeeded, never, {"success": succeeded})

    def render(self) -> Array:
        group, _ = self._playing[0]
        scene, batch = group.rules.scene, group.simulation.batch
        if scene not in self._cameras:
            self._cameras[scene] = Camera(scene_model(scene, drawn=True), "side")
        return self._cameras[scene].picture(
            batch.qpos[0], mocap_pos=batch.mocap_pos[0], mocap_quat=batch.mocap_quat[0]
        )

    def close(self) -> None:
        while self._cameras:
            self._cameras.popitem()[1].close()
        self._kept, self._playing = {}, []

    def _group(self, kind: tuple[str, int], count: int) -> _Episodes:
        if kind not in self._kept or self._kept[kind].simulation.batch.nsim != count:
            name, variation = kind
            rules = RULES[name][variation]
            simulation = Simulation(self._model(rules.scene), count, self._threads)
            self._kept[kind] = _Episodes(rules, simulation, self._settings)
        return self._kept[kind]

    def _observe(self, group: _Episodes, indices: list[int]) -> None:
        self._observations[indices] = group.observe().reshape(
            len(indices), -1, self.info.spaces.features
        )
