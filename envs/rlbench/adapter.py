"""`env=rlbench_fs10`: RLBench's own FS10-V1, on this process's one CoppeliaSim."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from pydantic.alias_generators import to_snake

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.streams import Split
from metarl_l2f.envs import watchdog
from metarl_l2f.envs.family import Array, FamilyInfo, SimulatorError, Step, Task, TaskFamily
from metarl_l2f.envs.fs10.gripper import stays_open
from metarl_l2f.envs.fs10.split import TEST_TASKS, TRAINING_TASKS
from metarl_l2f.envs.rlbench import RlbenchSettings
from metarl_l2f.envs.rlbench.installation import RLBENCH_INSTALL
from metarl_l2f.envs.rlbench.waypoints import kept_values
from metarl_l2f.envs.spaces import vector_spaces

try:
    from pyrep.const import RenderMode
    from pyrep.errors import PyRepError
    from rlbench.action_modes.action_mode import MoveArmThenGripper
    from rlbench.action_modes.arm_action_modes import JointVelocity
    from rlbench.action_modes.gripper_action_modes import Discrete
    from rlbench.backend.exceptions import BoundaryError, TaskEnvironmentError, WaypointError
    from rlbench.backend.task import Task as RlbenchTask
    from rlbench.environment import Environment
    from rlbench.observation_config import ObservationConfig
    from rlbench.tasks import FS10_V1
except Exception as error:  # a missing library, a wrong COPPELIASIM_ROOT, or PyPI's `pyrep`
    raise UserError(f"RLBench cannot be imported ({error}).\n{RLBENCH_INSTALL}") from error

ACTIONS = 8
STEP_SECONDS = 0.05
PICTURE_SIZE = (256, 256)
RESET_ATTEMPTS = 5
# Placing a task runs a path planner, which can also raise a bare RuntimeError.
RESET_ERRORS = (TaskEnvironmentError, BoundaryError, WaypointError, RuntimeError)
TASK_CLASSES = {to_snake(task.__name__): task for tasks in FS10_V1.values() for task in tasks}


class Rlbench(TaskFamily):
    """Seeds NumPy's global generator, and may hang or crash, so it belongs in a worker."""

    def __init__(self, settings: RlbenchSettings, filming: bool) -> None:
        self._settings = settings
        self._loaded: str | None = None
        self._environment = Environment(
            MoveArmThenGripper(arm_action_mode=JointVelocity(), gripper_action_mode=Discrete()),
            obs_config=_observation_config(filming),
            headless=True,
        )
        with self._watched("launch"):
            self._environment.launch()
        self._width = settings.observation_width or max(
            len(self._values(self._start({"name": name}, np.random.default_rng(0))))
            for name in TRAINING_TASKS + TEST_TASKS
        )
        self.info = FamilyInfo(
            vector_spaces(self._width, ACTIONS),
            settings.horizon,
            np.ones(self._width),
            STEP_SECONDS,
            held_out_splits=settings.unseen_splits,
            is_batched=False,
        )

    def sample_tasks(self, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        return self._settings.sample_tasks(count, split, rng)

    def reset(
        self, tasks: Sequence[Task], episodes: int, rngs: Sequence[np.random.Generator]
    ) -> Array:
        self._is_open = np.ones((), bool)
        return self._padded(self._start(tasks[0], rngs[0]))

    def step(self, actions: Array) -> Step:
        action = actions[0, 0].clip(-1, 1).astype(np.float64)  # joint velocities in rad/s
        action[-1] = self._is_open = stays_open(self._is_open, action[-1])
        with self._watched("step"):
            observation, reward, terminated = self._task.step(action)
        return Step.of_one(self._padded(observation), reward, terminated, success=reward > 0)

    def render(self) -> Array:
        return np.array(self._observation.front_rgb)

    def close(self) -> None:
        with self._watched("shutdown"):
            self._environment.shutdown()

    def _start(self, task: Task, rng: np.random.Generator) -> Any:
        """The first observation of an episode."""
        if task["name"] != self._loaded:  # loading is slow, and has leaked objects
            with self._watched("get_task"):
                self._task = self._environment.get_task(TASK_CLASSES[task["name"]])
            self._loaded = task["name"]
        self._task.set_variation(task.get("variation", 0))
        np.random.seed(rng.integers(2**32))
        for _ in range(RESET_ATTEMPTS):
            with self._watched("reset"):
                try:
                    observation = self._task.reset()[1]
                    self._kept = _without_waypoints(self._task) if self._settings.version else None
                    return observation
                except RESET_ERRORS as error:
                    failure = error
        raise SimulatorError(f"{RESET_ATTEMPTS} resets of {self._loaded} failed: {failure!r}.")

    def _values(self, observation: Any) -> Array:
        """The robot's, and then the task's."""
        values = observation.get_low_dim_data()
        if self._kept is None:
            return values
        robot, task = np.split(values, [len(values) - len(observation.task_low_dim_state)])
        if len(task) != len(self._kept):
            raise UserError(
                f"The state of {self._loaded} is not laid out as in RLBench 1.2.0, so its "
                "waypoints cannot be found. Install that version."
            )
        return np.concatenate([robot, task[self._kept]])

    def _padded(self, observation: Any) -> Array:
        self._observation, values = observation, self._values(observation)
        if len(values) > self._width:
            raise UserError(
                f"{self._loaded} gave {len(values)} observations, and this run's policy reads "
                f"{self._width}. Use the RLBench version that it was trained with, or train anew "
                f"with env.observation_width={len(values)} or more."
            )
        if not np.isfinite(values).all():
            raise SimulatorError(f"{self._loaded} gave an observation that is NaN or infinite.")
        return np.pad(values, (0, self._width - len(values))).astype(np.float32)[None, None]

    @contextmanager
    def _watched(self, call: str) -> Iterator[None]:
        """Mark a call into the simulator, and say what its failure needs."""
        watchdog.beat()
        try:
            yield
        except PyRepError as error:
            raise UserError(f"PyRep failed in {call} ({error}).\n{RLBENCH_INSTALL}") from error
        except RuntimeError as error:
            raise SimulatorError(f"RLBench's {call} raised {error!r}.") from error


def _without_waypoints(environment: Any) -> Array | None:
    """A mask over this episode's task state, unless the task has a short state of its own."""
    task = environment._task
    if type(task).get_low_dim_state is not RlbenchTask.get_low_dim_state:
        return None
    return kept_values([(one.get_name(), kind.name) for one, kind in task._initial_objs_in_scene])


def _observation_config(filming: bool) -> Any:
    config = ObservationConfig()
    config.set_all_high_dim(False)
    config.set_all_low_dim(True)
    if filming:  # before the launch, which deletes the cameras that are off
        config.front_camera.rgb = True
        config.front_camera.image_size = PICTURE_SIZE
        config.front_camera.render_mode = RenderMode.OPENGL  # OPENGL3 fails on virtual displays
    return config
