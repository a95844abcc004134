"""Boxes, as [..., (centre x, centre y, width, height)] arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Boxes = NDArray[np.floating[Any]]


def from_corner(boxes: ArrayLike) -> Boxes:
    """From (left, top, width, height), as files and users give them."""
    corner, size = np.split(np.asarray(boxes, float), 2, axis=-1)
    return np.concatenate([corner + size / 2, size], axis=-1)


def to_corner(boxes: Boxes) -> Boxes:
    centre, size = np.split(boxes, 2, axis=-1)
    return np.concatenate([centre - size / 2, size], axis=-1)


def overlaps(one: Boxes, other: Boxes) -> NDArray[Any]:
    """Intersection over union."""
    sizes = one[..., 2:], other[..., 2:]
    reach = (sizes[0] + sizes[1]) / 2 - np.abs(one[..., :2] - other[..., :2])
    shared = reach.clip(0, np.minimum(*sizes)).prod(-1)
    return shared / (sizes[0].prod(-1) + sizes[1].prod(-1) - shared)


def offsets(boxes: Boxes, goal: Boxes) -> NDArray[Any]:
    """The way to the goal: a shift in sides of the box, and the logarithm of a stretch."""
    shift = (goal[..., :2] - boxes[..., :2]) / boxes[..., 2:]
    return np.concatenate([shift, np.log(goal[..., 2:] / boxes[..., 2:])], axis=-1)


def moved(boxes: Boxes, by: NDArray[Any]) -> Boxes:
    """The inverse of `offsets`."""
    centre = boxes[..., :2] + by[..., :2] * boxes[..., 2:]
    return np.concatenate([centre, boxes[..., 2:] * np.exp(by[..., 2:])], axis=-1)


def scattered(
    box: Boxes, spread: NDArray[Any], shift: float, scale: float, aspect: float = 1.0
) -> Boxes:
    """[sample, 4] boxes around one, for [sample, 4] values of `spread` from −1 to 1.

    At the ends of that range they are `shift` sides away, `scale` times as large, and each side is
    stretched by `aspect`.
    """
    stretch = spread[:, 2:3] * np.log(scale) + spread[:, 3:] * np.log([aspect, 1 / aspect])
    return moved(box, np.concatenate([shift * spread[:, :2], stretch], axis=1))
