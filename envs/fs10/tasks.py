"""The fifteen tasks: a scene, a start, FS10's condition of success, and a measure of progress."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import pi, radians

import numpy as np

from metarl_l2f.envs.family import Array
from metarl_l2f.envs.fs10.placement import Placement, Region, fixture, scattered
from metarl_l2f.envs.fs10.simulation import Simulation

HOLDING_BONUS = 0.3
CARRYING_WEIGHT = 3.0


@dataclass(frozen=True)
class Rules(ABC):
    scene: str
    place: Placement

    @property
    def joint_starts(self) -> dict[str, float]:
        return {}

    @abstractmethod
    def succeeded(self, simulation: Simulation) -> Array: ...

    @abstractmethod
    def progress(self, simulation: Simulation) -> Array:
        """The potential whose rise is the shaped reward."""


@dataclass(frozen=True)
class Reach(Rules):
    def succeeded(self, simulation: Simulation) -> Array:
        return simulation.senses("tip_in_target")

    def progress(self, simulation: Simulation) -> Array:
        return _nearness(simulation, "tip", "part")


@dataclass(frozen=True)
class MoveJoint(Rules):
    """FS10 counts travel either way. The joint's stops leave room for it in one direction only."""

    travel: float
    start: float = 0
    joint: str = "hinge"
    handle: str = "part"

    @property
    def joint_starts(self) -> dict[str, float]:
        return {self.joint: self.start}

    def succeeded(self, simulation: Simulation) -> Array:
        return np.abs(simulation.joint(self.joint) - self.start) > abs(self.travel)

    def progress(self, simulation: Simulation) -> Array:
        travelled = (simulation.joint(self.joint) - self.start) / self.travel
        return _nearness(simulation, "tip", self.handle) + travelled.clip(max=1)


@dataclass(frozen=True)
class Carry(Rules):
    sensors: Mapping[str, bool]
    """What each must read."""
    held: bool | None
    """Whether the object must be in the hand or out of it; None for either."""
    destinations: Mapping[str, str]
    """Sites of the object, and the sites that progress draws them to."""

    def succeeded(self, simulation: Simulation) -> Array:
        conditions = [simulation.senses(name) == wanted for name, wanted in self.sensors.items()]
        if self.held is not None:
            conditions.append(simulation.held == self.held)
        return np.all(conditions, axis=0)

    def progress(self, simulation: Simulation) -> Array:
        carried = np.mean([_nearness(simulation, *pair) for pair in self.destinations.items()], 0)
        grasped = _nearness(simulation, "tip", "part") + HOLDING_BONUS * simulation.held
        return grasped + CARRYING_WEIGHT * carried


def _nearness(simulation: Simulation, site: str, other: str) -> Array:
    """The root makes the last centimetres count most."""
    return -np.sqrt(simulation.distance(site, other) + 0.01)


_SIDEWAYS = (-0.15, 0.15)
_AIR = Region((0.3, 0.62), (-0.3, 0.3), (0.08, 0.4))
_TABLE = Region((0.33, 0.6), (-0.25, 0.25), (0.02, 0.02), yaw=pi)
_WALL = Region((0.55, 0.63), _SIDEWAYS, yaw=pi / 4)
_STAND = Region((0.46, 0.54), (-0.12, 0.12), yaw=pi)

_BOX = fixture(Region((0.33, 0.4), _SIDEWAYS, yaw=pi / 8))
_MICROWAVE = fixture(Region((0.6, 0.66), _SIDEWAYS, yaw=pi / 8))
_TOILET = fixture(Region((0.35, 0.45), _SIDEWAYS, yaw=pi / 4))
_FRIDGE = fixture(Region((0.56, 0.63), _SIDEWAYS, yaw=pi / 4))
_CABINET = fixture(Region((0.5, 0.58), _SIDEWAYS, yaw=pi / 4))
_RIGHT_DOOR = MoveJoint("cabinet", _CABINET, travel=0.06, joint="right_door")

# For each task, its variations.
RULES: dict[str, list[Rules]] = {
    "reach_target": [Reach("reach", scattered(0.2, fixture=_AIR, decoy1=_AIR, decoy2=_AIR))],
    "close_box": [MoveJoint("box", _BOX, travel=-2.6, start=radians(157))],
    "close_microwave": [MoveJoint("microwave", _MICROWAVE, radians(-40), start=radians(50))],
    "plug_charger_in_power_supply": [
        Carry(
            "charger",
            fixture(_WALL, Region((-0.22, -0.14), (-0.1, 0.1), (0.018, 0.018), yaw=pi / 3)),
            sensors={"left_prong_in": True, "right_prong_in": True},
            held=False,
            destinations={"left_prong": "left_hole", "right_prong": "right_hole"},
        )
    ],
    "toilet_seat_down": [MoveJoint("toilet", _TOILET, travel=-1.7, start=radians(102))],
    "take_umbrella_out_of_umbrella_stand": [
        Carry(
            "umbrella",
            fixture(_STAND, Region(yaw=pi)),
            sensors={"umbrella_in_stand": False},
            held=None,
            destinations={"point": "above"},
        )
    ],
    "put_umbrella_in_umbrella_stand": [
        Carry(
            "umbrella",
            fixture(_STAND, Region.at(0.158, 0, 0.13)),
            sensors={"umbrella_in_stand": True},
            held=False,
            destinations={"point": "inside"},
        )
    ],
    "slide_cabinet_open": [_RIGHT_DOOR, replace(_RIGHT_DOOR, joint="left_door", handle="landmark")],
    "close_fridge": [MoveJoint("fridge", _FRIDGE, radians(-30), start=radians(49))],
    "pick_and_lift": [
        Carry(
            "blocks",
            scattered(
                0.1,
                fixture=replace(_TABLE, z=(0.15, 0.3)),
                object=_TABLE,
                decoy1=_TABLE,
                decoy2=_TABLE,
            ),
            sensors={"block_in_goal": True},
            held=True,
            destinations={"part": "landmark"},
        )
    ],
    "open_box": [MoveJoint("box", _BOX, travel=pi / 2)],
    "open_microwave": [MoveJoint("microwave", _MICROWAVE, travel=radians(80))],
    "unplug_charger": [
        Carry(
            "charger",
            fixture(_WALL, Region.at(-0.033, 0, 0.1)),
            sensors={"charger_on_mat": True},
            held=None,
            destinations={"part": "mat"},
        )
    ],
    "toilet_seat_up": [MoveJoint("toilet", _TOILET, travel=1.4)],
    "open_fridge": [MoveJoint("fridge", _FRIDGE, travel=radians(70))],
}
