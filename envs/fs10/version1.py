"""What a policy sees, does and earns in today's suite. It is the same for all fifteen tasks."""

import numpy as np

from metarl_l2f.envs.family import Array
from metarl_l2f.envs.fs10 import arm
from metarl_l2f.envs.fs10.gripper import DEAD_BAND
from metarl_l2f.envs.fs10.observation import FEATURES, Observation
from metarl_l2f.envs.fs10.simulation import Simulation
from metarl_l2f.envs.fs10.tasks import UP, Rules, nearness

# What a step's gripper command can earn or cost.
GRIP_WEIGHT = 0.02
# For the handle between the fingers, for gripping it, and for an object that only needs letting go.
REACH_BONUS, GRIP_BONUS, PLACED_BONUS = 0.1, 0.3, 0.3
TURN_WEIGHT = 0.2
# The hand comes down on a handle from this height.
HOVER = 0.07


def observation_scale(sees_joints: bool) -> Array:
    return np.ones(FEATURES + sees_joints * (2 * arm.JOINTS + 3))


def observe(rules: Rules, simulation: Simulation, sees_joints: bool) -> Array:
    tip, own = simulation.point("tip"), simulation.in_hand_frame
    part, landmark = (own(simulation.point(site) - tip) for site in ("part", "landmark"))
    grips = can_grip = np.zeros_like(simulation.held)
    for site in rules.graspable:
        grips = grips | simulation.grips(site)
        can_grip = can_grip | simulation.between_fingers(site)
    seen = Observation(
        gripper=np.column_stack([simulation.opening, grips, can_grip, simulation.is_seated()]),
        height=4 * tip[:, 2:],
        to_part=part,
        to_landmark=landmark,
        part_to_landmark=landmark - part,
        part_heading=own(simulation.axis("part", 0)),
        fixture_heading=own(simulation.axis("landmark", 0))[:, :2],
        turns=np.column_stack(
            [simulation.turn("tip", "part"), simulation.turn("part", "landmark")]
        ),
    ).flat()
    joints = simulation.angles, simulation.speeds, simulation.axis("tip", 2)
    return np.hstack([seen, *joints]) if sees_joints else seen


def hand_motion(simulation: Simulation, actions: Array) -> Array:
    """In the table's frame. Squaring lets a noisy policy make fine movements."""
    speeds = actions * np.abs(actions)
    return np.hstack([simulation.in_table_frame(speeds[:, :3]), speeds[:, 3:]])


def progress(rules: Rules, simulation: Simulation) -> Array:
    """The potential whose rise is the shaped reward: reach the handle, grip it, and move it."""
    offset = simulation.point("tip") - simulation.point(rules.handle)
    if not rules.graspable:
        return nearness(offset, UP, 0)
    turn = np.abs(simulation.turn("tip", rules.handle)) * rules.needs_square_hand
    approach = nearness(offset, UP, HOVER, turn) - TURN_WEIGHT * turn
    grip = REACH_BONUS * _at_handle(rules, simulation) + GRIP_BONUS * simulation.grips(rules.handle)
    placed = PLACED_BONUS * rules.awaits_release(simulation)
    return approach + grip + rules.advance(simulation) + placed


def grip_reward(rules: Rules, simulation: Simulation, command: Array) -> Array | float:
    """For closing on the handle and only on it. A policy would seldom find that by chance."""
    if not rules.graspable:
        return 0.0
    # Only an open gripper earns by closing, so that holding on is no reason to dawdle. A closed one
    # pays for squeezing harder than it needs to, or its noise could never let go.
    closing = np.where(simulation.is_open, (1 - command) / 2, -np.abs(command + DEAD_BAND))
    fetching = np.where(_at_handle(rules, simulation), closing, np.minimum(command, 0))
    return GRIP_WEIGHT * np.where(rules.awaits_release(simulation), 2 * command, fetching)


def _at_handle(rules: Rules, simulation: Simulation) -> Array:
    return simulation.grips(rules.handle) | simulation.between_fingers(rules.handle)
