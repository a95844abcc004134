"""A strict stand-in for the parts of RLBench and PyRep that the adapter uses.

It refuses what the real packages refuse, and also what they silently get wrong. Its world is a
point that the first three joints move. `write_packages` makes it importable under the real names.
Each process logs its calls to the folder in COPPELIASIM_ROOT, and takes its faults from there.
"""

import ctypes
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from fake_pyrep import ObjectType, RenderMode

EXPORTS = {
    "pyrep/const": "RenderMode",
    "rlbench/backend/task": "Task",
    "pyrep/errors": "PyRepError",
    "rlbench/environment": "Environment",
    "rlbench/observation_config": "ObservationConfig",
    "rlbench/tasks": "FS10_V1",
    "rlbench/action_modes/action_mode": "MoveArmThenGripper",
    "rlbench/action_modes/arm_action_modes": "JointVelocity",
    "rlbench/action_modes/gripper_action_modes": "Discrete",
    "rlbench/backend/exceptions": "BoundaryError, TaskEnvironmentError, WaypointError",
}
ROBOT_VALUES = 37
GOAL_RADIUS = 0.08
WAYPOINT = 99.0


def write_packages(folder):
    for module, names in EXPORTS.items():
        file = folder / f"{module}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        (file.parent / "__init__.py").touch()
        file.write_text(f"from rlbench_stand_in import {names}\n")


def plan_faults(folder, *faults):
    """Each is 'call kind'. They strike in order, once each, whichever process makes the call."""
    (folder / "faults").write_text("\n".join(faults))


def calls(folder):
    """For each process, the calls that it made."""
    return {int(log.stem): log.read_text().splitlines() for log in folder.glob("*.log")}


class PyRepError(Exception): ...


class BoundaryError(Exception): ...


class InvalidActionError(Exception): ...


class TaskEnvironmentError(Exception): ...


class WaypointError(Exception): ...


class JointVelocity: ...


class Discrete: ...


class MoveArmThenGripper:
    def __init__(self, arm_action_mode, gripper_action_mode):
        assert isinstance(arm_action_mode, JointVelocity)
        assert isinstance(gripper_action_mode, Discrete)

    def action_bounds(self):
        raise NotImplementedError


class ObservationConfig:
    def __init__(self):
        self.front_camera = SimpleNamespace(
            rgb=True, image_size=(128, 128), render_mode=RenderMode.OPENGL3
        )
        self.other_cameras = True
        self.task_low_dim_state = False

    def set_all_high_dim(self, value):
        self.front_camera.rgb = self.other_cameras = value

    def set_all_low_dim(self, value):
        self.task_low_dim_state = value


class Task:
    """Its state is a waypoint's pose, and then those of its shapes."""

    def get_low_dim_state(self, goal):
        return np.concatenate([np.full(7, WAYPOINT), np.resize(goal, 7 * self.shapes)])

    @property
    def _initial_objs_in_scene(self):
        names = ["waypoint0", *["shape"] * self.shapes]
        return [(SimpleNamespace(get_name=name.__str__), ObjectType.SHAPE) for name in names]


def _task(name, shapes, variations=1):
    own = {} if shapes else {"get_low_dim_state": lambda self, goal: goal}
    return type(name, (Task,), {"shapes": shapes, "variations": variations} | own)


FS10_V1 = {
    "train": [
        _task("ReachTarget", 0, 20),
        _task("CloseBox", 1),
        _task("CloseMicrowave", 1),
        _task("PlugChargerInPowerSupply", 3),
        _task("ToiletSeatDown", 1),
        _task("TakeUmbrellaOutOfUmbrellaStand", 2),
        _task("PutUmbrellaInUmbrellaStand", 2),
        _task("SlideCabinetOpen", 2, 2),
        _task("CloseFridge", 1),
        _task("PickAndLift", 0, 20),
    ],
    "test": [
        _task("OpenBox", 1),
        _task("OpenMicrowave", 1),
        _task("UnplugCharger", 4),  # the widest is one that training never loads
        _task("ToiletSeatUp", 1),
        _task("OpenFridge", 1),
    ],
}


def _enter(call, detail=""):
    folder = Path(os.environ["COPPELIASIM_ROOT"])
    with (folder / f"{os.getpid()}.log").open("a") as log:
        print(f"{call} {detail}".strip(), file=log)
    faults = (folder / "faults").read_text().splitlines() if (folder / "faults").exists() else []
    if not faults or faults[0].split()[0] != call:
        return
    plan_faults(folder, *faults[1:])
    kind = faults[0].split()[1]
    if kind == "hang":
        ctypes.PyDLL(None).sleep(600)  # keeps the interpreter's lock, so no Python thread runs
    elif kind == "crash":
        os._exit(134)
    elif kind != "pass":
        raise {**globals(), "RuntimeError": RuntimeError}[kind](f"planned fault in {call}")


class Environment:
    launched_in = None

    def __init__(self, action_mode, *, obs_config=None, headless=False):
        assert isinstance(action_mode, MoveArmThenGripper)
        assert headless, "this would open a window"
        self.config, self.running, self.task = obs_config or ObservationConfig(), False, None

    def launch(self):
        if Environment.launched_in is not None:
            raise RuntimeError("one simulator for each process, and none inherited by a fork")
        assert not self.config.other_cameras, "cameras that nobody reads make every step slow"
        camera = self.config.front_camera
        assert not camera.rgb or camera.render_mode == RenderMode.OPENGL, "OPENGL3 needs a GPU"
        _enter("launch", f"camera={self.config.front_camera.rgb}")
        Environment.launched_in, self.running = os.getpid(), True
        self.camera = self.config.front_camera.rgb and self.config.front_camera.image_size

    def get_task(self, task_class):
        assert self.running
        _enter("get_task", task_class.__name__)
        self.task = TaskEnvironment(self, task_class)
        return self.task

    def shutdown(self):
        self.running = False


class TaskEnvironment:
    def __init__(self, environment, task_class):
        self._environment, self._task = environment, task_class()
        self._variation, self._point = 0, None

    def set_variation(self, variation):
        self._check_loaded()
        if not 0 <= variation < self._task.variations:
            raise TaskEnvironmentError(f"no variation {variation}")
        self._variation = variation

    def reset(self):
        self._check_loaded()
        _enter("reset", self._variation)
        self._point = np.zeros(3)
        self._goal = np.random.uniform(0.05, 0.15, 3)
        return ["a description"], self._observe(1.0)

    def step(self, action):
        self._check_loaded()
        if self._point is None:
            raise RuntimeError("Call 'reset' before calling 'step' on a task.")
        if not isinstance(action, np.ndarray) or action.shape != (8,):
            raise InvalidActionError("expected an array of eight numbers")
        assert np.abs(action[:7]).max() <= 1, "the real arm does not clip its velocities"
        assert action[7] in (0, 1), "the real gripper's range check never fires"
        _enter("step")
        self._point = self._point + 0.05 * action[:3]
        success = np.linalg.norm(self._point - self._goal) < GOAL_RADIUS
        return self._observe(action[7]), float(success), success

    def _check_loaded(self):
        assert self._environment.running
        assert self._environment.task is self, "get_task has unloaded this task"

    def _observe(self, gripper_open):
        values = np.concatenate([[gripper_open], np.resize(self._point, ROBOT_VALUES - 1)])
        state = self._task.get_low_dim_state(self._goal)
        if self._environment.config.task_low_dim_state:
            values = np.concatenate([values, state])
        picture = None
        if size := self._environment.camera:
            picture = np.full((*size, 3), (128 + 400 * self._point).clip(0, 255), np.uint8)
        return SimpleNamespace(
            get_low_dim_data=lambda: values, front_rgb=picture, task_low_dim_state=state
        )
