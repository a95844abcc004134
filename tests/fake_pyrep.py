"""A PyRep without CoppeliaSim, on which the real RLBench runs.

Objects exist once they are named, and hold what is set on them. Nothing collides or falls. Every
task's model is a shape, a joint, a force sensor and two waypoints. `write_package` makes this
importable as `pyrep` and every module under it.
"""

import sys
from enum import Enum
from importlib.machinery import ModuleSpec
from pathlib import Path

import numpy as np

ObjectType = Enum("ObjectType", "SHAPE JOINT DUMMY FORCE_SENSOR PATH VISION_SENSOR")
RenderMode = Enum("RenderMode", "OPENGL OPENGL3 OPENGL_COLOR_CODED")
WAYPOINT_HEIGHT = 123.0
MODEL = {"waypoint0": "DUMMY", "hinge": "JOINT", "waypoint1": "DUMMY", "body": "SHAPE"}
MODEL["gauge"] = "FORCE_SENSOR"

world = {}
"""Each object's values, by its name. The key `detected` is what every sensor answers."""


def write_package(folder):
    (folder / "pyrep").mkdir(parents=True)
    (folder / "pyrep/errors.py").touch()
    (folder / "pyrep/__init__.py").write_text(
        "import fake_pyrep\n"
        "fake_pyrep.install()\n"
        "__version__ = '4.1.0.3'\n"
        "def __getattr__(name):\n"
        "    return fake_pyrep.lookup(name)\n"
    )


class _Modules:
    def find_spec(self, name, path, target=None):
        return ModuleSpec(name, self, is_package=True) if name.startswith("pyrep.") else None

    def create_module(self, spec): ...

    def exec_module(self, module):
        module.__getattr__ = lookup


def install():
    sys.meta_path.insert(0, _Modules())


class _AnyConstant(type):
    def __getattr__(cls, name):
        if not name.isupper() and not name[0].isupper():
            raise AttributeError(name)
        return name


def lookup(name):
    """What `from pyrep.anything import name` gives."""
    if name.startswith("__"):
        raise AttributeError(name)
    if name not in globals():
        kind = Exception if name.endswith("Error") else Object
        globals()[name] = _AnyConstant(name, (kind,), {})
    return globals()[name]


class Object:
    def __init__(self, name="robot"):
        self._name = name
        height = WAYPOINT_HEIGHT if name.startswith("waypoint") else 0.0
        self._values = world.setdefault(name, {"position": np.array([0, 0, height])})

    def __getattr__(self, method):
        """A setter stores its first argument. Any other call does nothing, and answers None."""
        if method.startswith("_"):
            raise AttributeError(method)

        def call(*arguments, **options):
            if method.startswith("set_") and arguments:
                self._values[method.removeprefix("set_")] = arguments[0]

        return call

    @classmethod
    def create(cls, *arguments, **options):
        return cls(f"created{len(world)}")

    @staticmethod
    def exists(name):
        """A task's own name counts, so that RLBench needs no model file."""
        return name in MODEL or not name.startswith("waypoint")

    @staticmethod
    def get_object_type(name):
        return ObjectType[MODEL.get(name, "SHAPE")]

    def get_type(self):
        return self.get_object_type(self._name)

    def get_name(self):
        return self._name

    get_handle = get_name

    def get_objects_in_tree(self, *arguments, exclude_base=True, **options):
        return [self] * (not exclude_base) + [Object(name) for name in MODEL]

    def get_position(self, relative_to=None):
        return np.array(self._values["position"], float)

    def get_orientation(self, relative_to=None):
        return np.zeros(3)

    def get_pose(self, relative_to=None):
        return np.append(self.get_position(), [0, 0, 0, 1])

    def get_matrix(self, relative_to=None):
        return np.eye(4)

    def get_bounding_box(self):
        is_region = self._name.endswith(("boundary", "workspace"))
        return np.tile([-1, 1], 3) * (0.5 if is_region else 0.02)

    def get_joint_position(self):
        return self._values.get("joint_position", 0.0)

    def read(self):
        return [0.0] * 3, [0.0] * 3

    def is_detected(self, other):
        return world.get("detected", False)

    def get_extension_string(self):
        return ""

    def still_exists(self):
        return not self._values.get("removed")

    def remove(self):
        self._values["removed"] = self._name.startswith("cam_")

    def capture_rgb(self):
        assert self._values["render_mode"] == RenderMode.OPENGL, "OPENGL3 fails without a GPU"
        return np.full((*self._values["resolution"], 3), 0.5)


class _Joints(Object):
    count = 7

    def __init__(self):
        super().__init__(type(self).__name__)
        self.joints = [Object(f"{self._name}{index}") for index in range(self.count)]

    def get_joint_positions(self):
        return list(self._values.get("joint_positions", np.zeros(self.count)))

    def get_joint_target_velocities(self):
        return list(self._values.get("joint_target_velocities", np.zeros(self.count)))

    get_joint_velocities = get_joint_forces = get_joint_target_velocities


class Panda(_Joints):
    def get_tip(self):
        return Object("tip")

    def get_path(self, *arguments, **options):
        return Object("path")

    get_linear_path = get_path


class PandaGripper(_Joints):
    count = 2

    def get_open_amount(self):
        return [self._values.get("amount", 1.0)] * 2

    def actuate(self, amount, velocity):
        self._values["amount"] = amount
        return True

    def grasp(self, other):
        self._values["grasped"] = [other]

    def release(self):
        self._values["grasped"] = []

    def get_grasped_objects(self):
        return self._values.get("grasped", [])

    def get_touch_sensor_forces(self):
        return [[0.0] * 3] * 2


class PyRep(Object):
    def launch(self, scene_file, headless=False):
        assert headless, "this would open a window"
        assert Path(scene_file).suffix == ".ttt"
        world.clear()

    def step(self):
        arm = Panda()
        moves = 0.05 * np.array(arm.get_joint_target_velocities())
        arm.set_joint_positions(arm.get_joint_positions() + moves)
