"""The Panda's joint velocities for a wanted motion of its hand."""

import numpy as np

from metarl_l2f.envs.family import Array

JOINTS = 7
HOME = np.pi * np.array([0, -0.25, 0, -0.75, 0, 0.5, 0.25])

# At an action of 1, in m/s and rad/s.
TIP_SPEED = 0.6
TURN_SPEED = 2.0
JOINT_SPEED = 1.0

# Where the hand can point down: distance from the arm's axis, and height.
RADII = (0.24, 0.76)
HEIGHTS = (0.01, 0.58)
# Rates, per second, at which the tip nears those bounds, the hand rights itself and the elbow
# returns home.
BOUND_RATE = 10.0
UPRIGHT_RATE = 10.0
POSTURE_RATE = 1.0
DAMPING = 1e-3


def hand_twist(actions: Array, tip: Array, pointing: Array) -> Array:
    """[episode, 6] linear and angular velocity for [episode, (x, y, z, yaw)] actions."""
    linear = TIP_SPEED * actions[:, :3]
    radius = np.hypot(tip[:, 0], tip[:, 1])
    outward = tip[:, :2] / radius[:, None]
    radial = np.vecdot(linear[:, :2], outward)
    linear[:, :2] += (_bounded(radial, radius, RADII) - radial)[:, None] * outward
    linear[:, 2] = _bounded(linear[:, 2], tip[:, 2], HEIGHTS)
    righting = UPRIGHT_RATE * pointing[:, 1::-1] * (-1, 1)  # pointing × down
    return np.hstack([linear, righting, TURN_SPEED * actions[:, 3:]])


def joint_velocities(twist: Array, jacobian: Array, angles: Array) -> Array:
    """Damped least squares on an [episode, 6, joint] Jacobian, nearest to a drift towards home."""
    drift = POSTURE_RATE * (HOME - angles)[..., None]
    gram = jacobian @ jacobian.mT + DAMPING * np.eye(6)
    return (drift + jacobian.mT @ np.linalg.solve(gram, twist[..., None] - jacobian @ drift))[
        ..., 0
    ]


def _bounded(speed: Array, position: Array, bounds: tuple[float, float]) -> Array:
    return speed.clip(BOUND_RATE * (bounds[0] - position), BOUND_RATE * (bounds[1] - position))
