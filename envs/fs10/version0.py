"""Version 0 of the suite, on which runs of format 5 and earlier were trained.

It observes and acts in the table's frame, and its reward is the rise in plain distances.
"""

import numpy as np

from metarl_l2f.envs.family import Array
from metarl_l2f.envs.fs10.simulation import Simulation
from metarl_l2f.envs.fs10.tasks import Carry, MoveJoint, Rules

# Positions vary by about a fifth of a metre.
SCALE = np.repeat([1.0, 2.0, 1.0, 5.0, 1.0], [16, 3, 6, 6, 5])


def observation_scale(sees_joints: bool) -> Array:
    return SCALE


def observe(rules: Rules, simulation: Simulation, sees_joints: bool) -> Array:
    tip, axis = simulation.point("tip"), simulation.axis
    arm = simulation.angles, simulation.speeds, simulation.opening, simulation.held
    hand = tip, axis("tip", 2), axis("tip", 0)
    offsets = simulation.point("part") - tip, simulation.point("landmark") - tip
    return np.column_stack([*arm, *hand, *offsets, axis("part", 0), axis("landmark", 0)[:, :2]])


def hand_motion(simulation: Simulation, actions: Array) -> Array:
    return actions


def progress(rules: Rules, simulation: Simulation) -> Array:
    def nearness(site: str, other: str) -> Array:
        return -np.sqrt(simulation.distance(site, other) + 0.01)

    near = nearness("tip", rules.handle)
    if isinstance(rules, Carry):
        carried = np.mean([nearness(*pair) for pair in rules.destinations.items()], 0)
        return near + 0.3 * simulation.held + 3 * carried
    return near + rules.advance(simulation) if isinstance(rules, MoveJoint) else near


def grip_reward(rules: Rules, simulation: Simulation, command: Array) -> Array | float:
    return 0.0
