"""A scripted solver for each task. It sees the policy's observations and gives its actions."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from metarl_l2f.envs.family import Array, Task
from metarl_l2f.envs.fs10 import arm
from metarl_l2f.envs.fs10.observation import Observation
from metarl_l2f.envs.fs10.tasks import UP

# The hand's heading, in its own frame.
_AHEAD = np.array([[1.0, 0.0]])
OPEN, CLOSE = 1.0, -1.0
# Speed for each metre or radian still to go.
GAIN = 9.0
# In radians: a yaw that counts as reached, and how far the hand aims ahead of a handle.
ALIGNED = 0.05
LEAD = 0.2


class Stage(NamedTuple):
    offset: Array
    """[episode, 3] from the tip to where it should be."""
    turn: Array
    """[episode] yaw still to make."""
    gripper: float
    tolerance: float = 0.012
    steps: int = 0
    """The fewest that the stage lasts."""


Plan = Callable[[Observation], list[Stage]]


class Solver:
    """Takes a batch of episodes through a task's stages, with end-effector actions."""

    def __init__(self, task: Task, episodes: int) -> None:
        self._plan = PLANS[task["name"]][task.get("variation", 0)]
        self._stage, self._steps = np.zeros((2, episodes), int)

    def __call__(self, observations: Array) -> Array:
        stages = self._plan(Observation.read(observations))
        offset, turn, gripper, tolerance, steps = (
            np.array(values) for values in zip(*stages, strict=True)
        )
        now = (self._stage, np.arange(len(observations)))
        arrived = np.linalg.norm(offset[now], axis=1) < tolerance[self._stage]
        done = arrived & (np.abs(turn[now]) < ALIGNED) & (self._steps >= steps[self._stage])
        self._stage = np.minimum(self._stage + done, len(stages) - 1)
        self._steps = np.where(done, 0, self._steps) + 1

        now = (self._stage, now[1])
        move = GAIN * offset[now] / arm.TIP_SPEED
        move /= np.abs(move).max(1, keepdims=True).clip(min=1)
        speeds = np.column_stack([move, GAIN * turn[now] / arm.TURN_SPEED]).clip(-1, 1)
        return np.column_stack([np.sign(speeds) * np.abs(speeds) ** 0.5, gripper[self._stage]])


def _turn(heading: Array, wanted: Array, period: float = 2 * np.pi) -> Array:
    """The least yaw from one heading to another, if those a `period` apart are alike."""
    angle = np.arctan2(wanted[:, 1], wanted[:, 0]) - np.arctan2(heading[:, 1], heading[:, 0])
    return (angle + period / 2) % period - period / 2


def _forward(seen: Observation) -> Array:
    """The fixture's x axis, which points away from its front."""
    return np.pad(seen.fixture_heading, ((0, 0), (0, 1)))


def _take(offset: Array, turn: Array, height: float = 0.07) -> list[Stage]:
    """Come down on something from above, and close the fingers on it."""
    return [
        Stage(offset + height * UP, turn, OPEN, tolerance=0.02),
        Stage(offset, turn, OPEN, tolerance=0.008),
        Stage(offset, 0 * turn, CLOSE, tolerance=1, steps=3),
    ]


def _reach(seen: Observation) -> list[Stage]:
    return [Stage(seen.to_part, np.zeros(len(seen.to_part)), OPEN)]


def _swing(seen: Observation, direction: int, lid: bool) -> list[Stage]:
    """Take the handle, and lead it round the hinge. Direction 1 opens."""
    axis = np.cross(UP, _forward(seen)) if lid else -UP
    spoke = seen.to_part - seen.to_landmark
    lead = np.sin(direction * LEAD) * np.cross(axis, spoke) + (np.cos(LEAD) - 1) * spoke
    turn = _turn(_AHEAD, _forward(seen) if lid else seen.part_heading, np.pi)
    return [*_take(seen.to_part, turn), Stage(seen.to_part + lead, turn, CLOSE)]


def _slide(seen: Observation, left_door: bool) -> list[Stage]:
    handle = seen.to_landmark if left_door else seen.to_part
    inward = np.cross(UP, _forward(seen)) * (-1 if left_door else 1)
    turn = _turn(_AHEAD, _forward(seen), np.pi)
    return [*_take(handle, turn), Stage(handle + 0.04 * inward, turn, CLOSE)]


def _lift(seen: Observation) -> list[Stage]:
    turn = _turn(_AHEAD, seen.part_heading, np.pi / 2)
    return [*_take(seen.to_part, turn), Stage(seen.to_landmark - seen.to_part, 0 * turn, CLOSE)]


def _plug(seen: Observation) -> list[Stage]:
    to_socket = seen.to_landmark - seen.to_part + 0.001 * UP
    square = _turn(seen.part_heading, _forward(seen))
    return [
        *_take(seen.to_part, _turn(_AHEAD, seen.part_heading)),
        Stage(to_socket - 0.13 * _forward(seen) + 0.01 * UP, square, CLOSE, tolerance=0.02),
        Stage(to_socket - 0.075 * _forward(seen), square, CLOSE, tolerance=0.003),
        Stage(to_socket - 0.043 * _forward(seen), square, CLOSE, tolerance=0.005),
        Stage(0 * to_socket, 0 * square, OPEN),
    ]


def _unplug(seen: Observation) -> list[Stage]:
    turn = _turn(_AHEAD, _forward(seen))
    pulled_out = seen.to_landmark - seen.to_part - 0.16 * _forward(seen)
    return [
        *_take(seen.to_part, turn),
        Stage(pulled_out, turn, CLOSE, tolerance=0.03),
        Stage(pulled_out - 0.08 * UP, turn, CLOSE),
    ]


def _take_umbrella(seen: Observation) -> list[Stage]:
    turn = _turn(_AHEAD, seen.part_heading, np.pi)
    return [*_take(seen.to_part, turn), Stage(seen.to_landmark + 0.3 * UP, 0 * turn, CLOSE)]


def _put_umbrella(seen: Observation) -> list[Stage]:
    turn = _turn(_AHEAD, seen.part_heading, np.pi)
    over_stand = seen.to_landmark - seen.to_part + 0.29 * UP
    return [
        *_take(seen.to_part, turn),
        Stage(over_stand * UP, 0 * turn, CLOSE),
        Stage(over_stand, 0 * turn, CLOSE),
        Stage(over_stand - 0.12 * UP, 0 * turn, CLOSE, tolerance=0.03),
        Stage(0 * over_stand, 0 * turn, OPEN),
    ]


# For each task, its variations.
PLANS: dict[str, list[Plan]] = {
    "reach_target": [_reach],
    "close_box": [partial(_swing, direction=-1, lid=True)],
    "close_microwave": [partial(_swing, direction=-1, lid=False)],
    "plug_charger_in_power_supply": [_plug],
    "toilet_seat_down": [partial(_swing, direction=-1, lid=True)],
    "take_umbrella_out_of_umbrella_stand": [_take_umbrella],
    "put_umbrella_in_umbrella_stand": [_put_umbrella],
    "slide_cabinet_open": [partial(_slide, left_door=False), partial(_slide, left_door=True)],
    "close_fridge": [partial(_swing, direction=-1, lid=False)],
    "pick_and_lift": [_lift],
    "open_box": [partial(_swing, direction=1, lid=True)],
    "open_microwave": [partial(_swing, direction=1, lid=False)],
    "unplug_charger": [_unplug],
    "toilet_seat_up": [partial(_swing, direction=1, lid=True)],
    "open_fridge": [partial(_swing, direction=1, lid=False)],
}
