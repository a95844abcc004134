"""What each tracker learns from a feature map and the target's box in it."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from metarl_l2f.tracking.boxes import Boxes, overlaps, scattered
from metarl_l2f.tracking.maps import CELLS

# A box is read at this many points a side, with MDNet's margin around it.
POINTS, MARGIN = 3, 1.4
POSITIVES, NEGATIVES = 32, 96
# Enough that the boxes left after a test of their overlap are rarely too few.
SPARE_DRAWS = 6

CELL_CENTRES = (2 * np.arange(CELLS) + 1) / CELLS - 1
# CREST's label is exp(−0.3 d² / σ²), with σ a tenth of the target's side.
LABEL_SHARPNESS = 0.3 / 0.1**2


def box_features(feature_map: Tensor, boxes: Boxes) -> Tensor:
    """[box, channel × point]"""
    across = MARGIN * ((np.arange(POINTS) + 0.5) / POINTS - 0.5)
    points = np.stack(np.meshgrid(across, across), axis=-1).reshape(-1, 2)
    grid = torch.from_numpy(boxes[:, None, :2] + points * boxes[:, None, 2:]).to(feature_map)
    # Smoothed, since the points lie further apart than the cells.
    smooth = functional.avg_pool2d(feature_map[None], 2, stride=1, padding=1)
    sampled = functional.grid_sample(smooth, grid[None], align_corners=True)
    return sampled[0].transpose(0, 1).flatten(1)


def bell(count: int, rng: np.random.Generator) -> NDArray[Any]:
    """MDNet's Gaussian `spread` for `scattered`."""
    return rng.normal(0, 0.5, (count, 4)).clip(-1, 1)


def positive_boxes(target: Boxes, count: int, rng: np.random.Generator) -> Boxes:
    near = scattered(target, bell(SPARE_DRAWS * count, rng), shift=0.1, scale=1.3)
    return np.resize(near[overlaps(near, target) >= 0.7], (count, 4))


def negative_boxes(
    target: Boxes, count: int, most_overlap: float, rng: np.random.Generator
) -> Boxes:
    """Half are beside the target, and half anywhere in its region."""
    spread = rng.uniform(-1, 1, (SPARE_DRAWS * count, 4))
    spread[::2, :2] /= 2
    others = scattered(target, spread, shift=2, scale=1.6)
    return np.resize(others[overlaps(others, target) <= most_overlap], (count, 4))


def labelled_boxes(
    feature_map: Tensor, target: Boxes, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """MetaSDNet's batch: the features of boxes, and 1 for those that are on the target."""
    boxes = [positive_boxes(target, POSITIVES, rng), negative_boxes(target, NEGATIVES, 0.5, rng)]
    return box_features(feature_map, np.concatenate(boxes)), box_labels(feature_map.device)


def box_labels(device: torch.device) -> Tensor:
    return (torch.arange(POSITIVES + NEGATIVES, device=device) < POSITIVES).long()


def windowed(feature_maps: Tensor) -> Tensor:
    """Under a Hann window, and scaled so that a cell in the middle has a length of about 1."""
    window = torch.from_numpy(np.cos(np.pi / 2 * CELL_CENTRES) ** 2).to(feature_maps)
    return feature_maps * (window.outer(window) / feature_maps.shape[-3] ** 0.5)


def labelled_map(feature_map: Tensor, target: Boxes) -> tuple[Tensor, Tensor]:
    """MetaCREST's batch of one: the map, and a response that peaks on the target."""
    x, y = ((CELL_CENTRES - target[axis]) / target[2 + axis] for axis in (0, 1))
    label = np.exp(-LABEL_SHARPNESS * (x**2 + y[:, None] ** 2))
    return windowed(feature_map)[None], torch.from_numpy(label).to(feature_map)[None]
