"""The rewards and successes of ML10's fifteen tasks, for a whole batch at once.

They are Meta-World's V2 definitions. The tests hold each to the package's, step by step.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from metarl_l2f.envs.family import Array
from metarl_l2f.envs.metaworld.scene import Scene, Tracked, length

BEST = 10.0
Outcome = tuple[Array, Array]
"""[episode] rewards and successes."""


class Rules(NamedTuple):
    outcome: Callable[[Scene], Outcome]
    tracked: Tracked = Tracked("body:obj", "geom:objGeom")
    landmark: str | None = None
    """The attribute of the package's environment that becomes `Start.landmark`."""


def _closeness(excess: Array, margin: Array | float) -> Array:
    """1 without any excess, and 0.1 where it equals the margin."""
    return 1 / (1 + 9 * (np.maximum(excess, 0) / margin) ** 2)


def _bell(excess: Array, margin: Array) -> Array:
    """Likewise, with a Gaussian tail."""
    return 0.1 ** (np.maximum(excess, 0) / margin) ** 2


def _both(a: Array, b: Array) -> Array:
    """The Hamacher product, a soft `and` of values in [0, 1]."""
    return a * b / np.maximum(a + b - a * b, np.finfo(float).tiny)


def _apart(value: Array, low: float, high: float) -> Array:
    return np.maximum(low - value, value - high)


def _side_on(scene: Scene, slack: float) -> Array:
    """How near the fingertips are to the object in x and z, across which the fingers close."""
    at_first = length((scene.start.origin - scene.start.fingertips)[:, ::2])
    return _closeness(length((scene.fingertips - scene.object)[:, ::2]) - slack, at_first - slack)


def _pads(scene: Scene) -> Array:
    """[pad, episode] y of the left and the right one."""
    return np.stack([scene.at("body:leftpad")[:, 1], scene.at("body:rightpad")[:, 1]])


def _flanked(scene: Scene, radius: float, reach: float) -> Array:
    """How well each pad stands on its own side of the object."""
    gaps = (_pads(scene) - scene.object[:, 1]) * [[1], [-1]]
    return _both(*_closeness(_apart(gaps, radius, reach), np.abs(np.abs(gaps) - 0.05)))


def _squeezed(scene: Scene, caged: Array) -> Array:
    return _both(caged, np.maximum(scene.squeeze, 0) * (caged > 0.97))


def _caged(scene: Scene, radius: float, reach: float, slack: float) -> Array:
    pads = _pads(scene)
    margins = np.abs(np.abs(pads - scene.start.origin[:, 1]) - reach)
    beside = _closeness(_apart(np.abs(pads - scene.object[:, 1]), radius, reach), margins)
    return _both(_both(*beside), _side_on(scene, slack))


def _grasped(scene: Scene, caged: Array) -> Array:
    return (caged + _squeezed(scene, caged)) / 2


def _in_hand(scene: Scene, within: float) -> Array:
    return (length(scene.object - scene.fingertips) < within) & (scene.opening > 0)


def _lifted(scene: Scene, within: float) -> Array:
    return _in_hand(scene, within) & (scene.object[:, 2] - 0.01 > scene.start.origin[:, 2])


def _to_target(scene: Scene, target: Array | None = None) -> tuple[Array, Array]:
    """The object's distance from the target, and how much of its way it has come."""
    target = scene.start.target if target is None else target
    distance = length(scene.object - target)
    return distance, _closeness(distance - 0.05, length(scene.start.origin - target))


def _carrying(grasped: Array, placed: Array, lifted: Array) -> Array:
    return _both(np.where(lifted, 1, grasped), placed) + lifted * (1 + 5 * placed)


def _reach(scene: Scene) -> Outcome:
    start = scene.start
    distance = length(scene.fingertips - start.target)
    reward = BEST * _closeness(distance - 0.05, length(start.hand_home - start.target))
    return reward, distance <= 0.05


def _push(scene: Scene) -> Outcome:
    distance, placed = _to_target(scene)
    reward = 2 * _grasped(scene, _caged(scene, 0.015, 0.05, 0.005))
    reward += _in_hand(scene, 0.02) * (1 + reward + 5 * placed)
    return np.where(distance < 0.05, BEST, reward), distance <= 0.05


def _pick_place(scene: Scene) -> Outcome:
    distance, placed = _to_target(scene)
    grasped = _grasped(scene, _both(_flanked(scene, 0.015, 0.05), _side_on(scene, 0.005)))
    reward = _both(grasped, placed) + _lifted(scene, 0.02) * (1 + 5 * placed)
    return np.where(distance < 0.05, BEST, reward), distance <= 0.07


def _door_open(scene: Scene) -> Outcome:
    away = scene.hand - scene.object + (0.05, 0, 0)
    beyond = length(away[:, :2]) - 0.12
    floor = np.where(beyond > 0, 0.04 * np.log(np.where(beyond > 0, beyond, 1)) + 0.4, 0)
    clear = _closeness(floor - scene.hand[:, 2] - 0.01, np.where(floor > 0, floor / 2, np.inf))
    ready = _both(clear, _closeness(length(away - (0.05, 0.03, -0.01)) - 0.06, 0.5))
    angle = -scene.joint("doorjoint")
    swung = _closeness(_apart(2 * np.pi / 3 - angle, 0, 0.5), np.pi / 3)
    reward = 2 * _both(ready, (scene.squeeze + 1) / 2) + 1.6 * (angle > np.pi / 90) + 6.4 * swung
    succeeded = np.abs(scene.object - scene.start.target)[:, 0] <= 0.08
    return np.where(succeeded, BEST, reward), succeeded


def _drawer_close(scene: Scene) -> Outcome:
    start = scene.start
    distance = length(scene.object - start.target)
    shut = _closeness(distance - 0.05, length(start.origin - start.target) - 0.05)
    at_first = length(start.origin - start.fingertips)
    near = _bell(length(scene.object - scene.fingertips) - 0.005, at_first - 0.005)
    succeeded = distance <= 0.065
    pushing = _both(_both(near, np.maximum(scene.squeeze, 0)), shut)
    return BEST * np.where(succeeded, 1, pushing), succeeded


def _button_press(scene: Scene) -> Outcome:
    reach, start = length(scene.object - scene.fingertips), scene.start
    near = _closeness(reach - 0.01, length(scene.object - start.fingertips))
    depth = np.abs(start.target - scene.object)[:, 2]
    pressed = _closeness(depth - 0.005, start.landmark)
    return 5 * _both(1 - scene.opening, near) + 5 * (reach <= 0.03) * pressed, depth <= 0.024


def _peg_insert(scene: Scene) -> Outcome:
    head, start = scene.at("site:pegHead"), scene.start
    distance, at_first = (length((x - start.target) * (1, 2, 2)) for x in (head, start.landmark))
    placed = _closeness(distance - 0.07, at_first)
    for box in (1, 2):
        zero = scene.at(f"site:bottom_right_corner_collision_box_{box}")
        shares = (head - zero) / (scene.at(f"site:top_left_corner_collision_box_{box}") - zero)
        is_inside = (_apart(shares, 0, 1) <= 0).all(1)
        placed = _both(placed, np.where(is_inside, shares.prod(1), 1))
    grasped = _grasped(scene, _caged(scene, 0.0075, 0.03, 0.005))
    reward = _carrying(grasped, placed, _lifted(scene, 0.08))
    return np.where(distance <= 0.07, BEST, reward), distance <= 0.07


def _window_open(scene: Scene) -> Outcome:
    start = scene.start
    distance, at_first = (np.abs(x - start.target)[:, 0] for x in (scene.object, start.origin))
    first_reach = length(start.landmark - start.fingertips)
    near = _closeness(length(scene.object - scene.fingertips) - 0.02, first_reach - 0.02)
    return BEST * _both(near, _closeness(distance - 0.05, at_first - 0.05)), distance <= 0.05


def _sweeping(scene: Scene, target: Array, grip: float, slack: float) -> Outcome:
    distance, placed = _to_target(scene, target)
    caged = _both(_flanked(scene, 0.02, 0.05), _side_on(scene, slack))
    grasped = (caged + (caged > 0.95) * _flanked(scene, 0.02, grip)) / 2
    reward = 2 * grasped + 6 * _both(grasped, placed)
    return np.where(distance < 0.05, BEST, reward), distance <= 0.05


def _sweep(scene: Scene) -> Outcome:
    return _sweeping(scene, scene.start.target, 0.03, 0.005)


def _sweep_into(scene: Scene) -> Outcome:
    return _sweeping(
        scene, np.hstack([scene.start.target[:, :2], scene.object[:, 2:]]), 0.025, 0.01
    )


def _basketball(scene: Scene) -> Outcome:
    hoop = scene.at("site:goal") * (1, 1, 0) + (0, 0, 0.3)
    distance, at_first = (
        length((x - hoop) * (1, 1, 2)) for x in (scene.object, scene.start.origin)
    )
    grasped = _grasped(scene, _caged(scene, 0.025, 0.06, 0.005))
    reward = _carrying(grasped, _closeness(distance - 0.08, at_first), _lifted(scene, 0.035))
    return np.where(distance < 0.08, BEST, reward), distance <= 0.08


def _drawer_open(scene: Scene) -> Outcome:
    start = scene.start
    distance = length(scene.object - start.target)
    at_first = length((start.target + np.array([0, 0.2, 0]) - start.fingertips) * (3, 3, 1))
    near = _closeness(length((scene.object - scene.hand) * (3, 3, 1)) - 0.01, at_first)
    return 5 * (near + _closeness(distance - 0.02, 0.2)), distance <= 0.03


def _door_close(scene: Scene) -> Outcome:
    start = scene.start
    distance = length(scene.object - start.target)
    margin = length(start.hand_home - scene.object) + 0.1
    near = _bell(length(scene.fingertips - start.target) - 0.0125, margin)
    reward = 3 * near + 6 * _bell(distance - 0.05, length(start.origin - start.target))
    return np.where(distance < 0.05, BEST, reward), distance <= 0.08


def _shelf_place(scene: Scene) -> Outcome:
    distance, placed = _to_target(scene)
    reward = _both(_squeezed(scene, _caged(scene, 0.02, 0.05, 0.01)), placed)
    # Carrying earns less as the object goes under the shelf, and nothing behind it.
    across, depth, _ = (scene.object - scene.start.target).T
    height = scene.object[:, 2]
    is_low = (height > 0) & (height < 0.24) & (np.abs(across) < 0.15)
    under = _both((1 + depth / 0.15).clip(0, 1), (1 - height / 0.24).clip(0, 1))
    placed = np.where(is_low, np.maximum(placed - under, 0) * (depth <= 0), placed)
    reward += _lifted(scene, 0.025) * (1 + 5 * placed)
    return np.where(distance < 0.05, BEST, reward), distance <= 0.07


def _lever_pull(scene: Scene) -> Outcome:
    start, shoulder = scene.start, np.array([0, 0.055, 0.07])
    reach = length((scene.hand + shoulder - scene.object) * (4, 1, 4))
    at_first = length((start.fingertips + shoulder - start.landmark) * (4, 1, 4))
    distance = length(scene.object - start.target)
    raised = _closeness(distance - 0.04, length(start.landmark - start.target))
    succeeded = np.abs(scene.joint("LeverAxis") + np.pi / 2) <= np.pi / 24
    return BEST * _both(_closeness(reach - 0.02, at_first), raised), succeeded


_HANDLE = Tracked("geom:handle", "geom:handle")

RULES = {
    "reach-v3": Rules(_reach),
    "push-v3": Rules(_push),
    "pick-place-v3": Rules(_pick_place),
    "door-open-v3": Rules(_door_open, _HANDLE),
    "drawer-close-v3": Rules(_drawer_close, Tracked("body:drawer_link", None, (0, -0.16, 0.05))),
    "button-press-topdown-v3": Rules(
        _button_press, Tracked("body:button", "body:button", (0, 0, 0.193)), "_obj_to_target_init"
    ),
    "peg-insert-side-v3": Rules(
        _peg_insert, Tracked("site:pegGrasp", "site:pegGrasp"), "peg_head_pos_init"
    ),
    "window-open-v3": Rules(
        _window_open, Tracked("site:handleOpenStart", None), "window_handle_pos_init"
    ),
    "sweep-v3": Rules(_sweep, Tracked("body:obj", "body:obj")),
    "basketball-v3": Rules(_basketball, Tracked("body:bsktball", "body:bsktball")),
    "drawer-open-v3": Rules(
        _drawer_open, Tracked("body:drawer_link", "body:drawer_link", (0, -0.16, 0))
    ),
    "door-close-v3": Rules(_door_close, _HANDLE),
    "shelf-place-v3": Rules(_shelf_place),
    "sweep-into-v3": Rules(_sweep_into),
    "lever-pull-v3": Rules(
        _lever_pull, Tracked("site:leverStart", "geom:objGeom"), "_lever_pos_init"
    ),
}
