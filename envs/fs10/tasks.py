"""The fifteen tasks: a scene, a start, FS10's condition of success, and a measure of progress."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from math import pi, radians

import numpy as np

from metarl_l2f.envs.family import Array
from metarl_l2f.envs.fs10.placement import Placement, Region, fixture, scattered
from metarl_l2f.envs.fs10.simulation import Simulation

CARRYING_WEIGHT = 3.0
# Of a funnel: its depth for each metre off its axis, and for each radian of yaw still to make.
STEEPNESS, DEPTH_FOR_TURN = 3.0, 0.1
UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True)
class Rules(ABC):
    scene: str
    place: Placement
    _: KW_ONLY
    handle: str = "part"
    """The site that the hand has to reach."""
    graspable: tuple[str, ...] = ("part",)
    """The sites of the scene that the fingers can close on."""
    needs_square_hand: bool = True

    @property
    def joint_starts(self) -> dict[str, float]:
        return {}

    @abstractmethod
    def succeeded(self, simulation: Simulation) -> Array: ...

    def advance(self, simulation: Simulation) -> Array | float:
        """Rises by about 1 as the part goes from its start to its goal."""
        return 0.0

    def awaits_release(self, simulation: Simulation) -> Array:
        return np.zeros_like(simulation.held)


@dataclass(frozen=True)
class Reach(Rules):
    def succeeded(self, simulation: Simulation) -> Array:
        return simulation.senses("tip_in_target")


@dataclass(frozen=True)
class MoveJoint(Rules):
    """FS10 counts travel either way. The joint's stops leave room for it in one direction only."""

    travel: float
    start: float = 0
    joint: str = "hinge"

    @property
    def joint_starts(self) -> dict[str, float]:
        return {self.joint: self.start}

    def succeeded(self, simulation: Simulation) -> Array:
        return np.abs(simulation.joint(self.joint) - self.start) > abs(self.travel)

    def advance(self, simulation: Simulation) -> Array:
        return ((simulation.joint(self.joint) - self.start) / self.travel).clip(max=1)


@dataclass(frozen=True)
class Carry(Rules):
    sensors: Mapping[str, bool]
    """What each must read."""
    held: bool | None
    """Whether the object must be in the hand or out of it; None for either."""
    destinations: Mapping[str, str]
    """Sites of the object, and the sites that progress draws them to."""
    clearance: float = 0
    """From how far above the object has to come, or for a socket from how far in front."""
    is_socket: bool = False

    def succeeded(self, simulation: Simulation) -> Array:
        in_place = self._in_place(simulation)
        return in_place if self.held is None else in_place & (simulation.held == self.held)

    def advance(self, simulation: Simulation) -> Array:
        pairs, point = self.destinations.items(), simulation.point
        offset = np.mean([point(site) - point(goal) for site, goal in pairs], 0)
        if not self.is_socket:
            return CARRYING_WEIGHT * nearness(offset, UP, self.clearance)
        turn, outward = np.abs(simulation.turn("part", "landmark")), -simulation.axis("landmark", 0)
        aside = _from_axis(offset, outward)
        # The holes leave 3 mm of play, which a logarithm makes count as much as the way there.
        aim = -0.25 * np.log(aside + 0.02 * turn + 0.002) - turn / 2
        return CARRYING_WEIGHT * nearness(offset, outward, self.clearance, turn, 0.015) + aim

    def awaits_release(self, simulation: Simulation) -> Array:
        return self._in_place(simulation) & (self.held is False)

    def _in_place(self, simulation: Simulation) -> Array:
        return np.all([simulation.senses(name) == on for name, on in self.sensors.items()], 0)


def nearness(
    offset: Array, axis: Array, depth: float, turn: Array | float = 0.0, slack: float = 0.04
) -> Array:
    """To a goal at the bottom of a funnel, which leads in along `axis` once lined up with it.

    It is minus the root of the way still to go, so that the last centimetres count most.
    `slack` flattens the bottom, or a noisy policy would do best to hover above it.
    """
    along, aside = np.vecdot(offset, axis), _from_axis(offset, axis)
    standoff = (STEEPNESS * aside + DEPTH_FOR_TURN * turn - slack).clip(0, depth)
    return -np.sqrt(aside + np.abs(along - standoff) + standoff + 0.01)


def _from_axis(offset: Array, axis: Array) -> Array:
    return np.sqrt(np.abs(np.vecdot(offset, offset) - np.vecdot(offset, axis) ** 2))


_SIDEWAYS = (-0.15, 0.15)
_AIR = Region((0.3, 0.62), (-0.3, 0.3), (0.08, 0.4))
_TABLE = Region((0.33, 0.6), (-0.25, 0.25), (0.02, 0.02), yaw=pi)
_WALL = Region((0.55, 0.63), _SIDEWAYS, yaw=pi / 4)
_STAND = Region((0.46, 0.54), (-0.12, 0.12), yaw=pi)

_SPHERES = scattered(0.2, fixture=_AIR, decoy1=_AIR, decoy2=_AIR)
_BOX = fixture(Region((0.33, 0.4), _SIDEWAYS, yaw=pi / 8))
_MICROWAVE = fixture(Region((0.6, 0.66), _SIDEWAYS, yaw=pi / 8))
_TOILET = fixture(Region((0.35, 0.45), _SIDEWAYS, yaw=pi / 4))
_FRIDGE = fixture(Region((0.56, 0.63), _SIDEWAYS, yaw=pi / 4))
_CABINET = fixture(Region((0.5, 0.58), _SIDEWAYS, yaw=pi / 4))
_RIGHT_DOOR = MoveJoint(
    "cabinet", _CABINET, 0.06, joint="right_door", graspable=("part", "landmark")
)

# For each task, its variations.
RULES: dict[str, list[Rules]] = {
    "reach_target": [Reach("reach", _SPHERES, graspable=())],
    "close_box": [MoveJoint("box", _BOX, travel=-2.6, start=radians(157))],
    "close_microwave": [MoveJoint("microwave", _MICROWAVE, radians(-40), start=radians(50))],
    "plug_charger_in_power_supply": [
        Carry(
            "charger",
            fixture(_WALL, Region((-0.22, -0.14), (-0.1, 0.1), (0.018, 0.018), yaw=pi / 3)),
            sensors={"left_prong_in": True, "right_prong_in": True},
            held=False,
            destinations={"left_prong": "left_hole", "right_prong": "right_hole"},
            clearance=0.09,
            is_socket=True,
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
            clearance=0.13,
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
            needs_square_hand=False,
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
            clearance=0.08,
        )
    ],
    "toilet_seat_up": [MoveJoint("toilet", _TOILET, travel=1.4)],
    "open_fridge": [MoveJoint("fridge", _FRIDGE, travel=radians(70))],
}
