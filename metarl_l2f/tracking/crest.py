"""MetaCREST online: go to the response's peak, and keep learning from the last frames."""

from collections import deque

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from metarl_l2f.tracking.boxes import Boxes
from metarl_l2f.tracking.examples import labelled_map, windowed
from metarl_l2f.tracking.maps import PIXELS
from metarl_l2f.tracking.tracker import EXPECTED, Tracker

SCALES, SCALE_WEIGHT = (1.0, 0.95, 1.05), 0.6
# The standard deviation of a move between two frames, in sides of the target.
MOTION = 0.6
MEMORY, UPDATE_EVERY, UPDATE_STEPS, UPDATE_BATCH = 10, 5, 2, 5


class Crest(Tracker):
    default_rate = 1e-3

    def _begin(self, feature_map: Tensor) -> tuple[Tensor, Tensor]:
        self._memory = deque([labelled_map(feature_map, EXPECTED)], MEMORY)
        return self._memory[0]

    def _make_optimiser(self, weights: list[Tensor]) -> torch.optim.Optimizer:
        return torch.optim.Adam(weights, self._rate)

    def _follow(self, feature_map: Tensor) -> tuple[Boxes, Boxes]:
        centre = peak(self._outputs(windowed(feature_map)[None])[0])
        peaks = self._outputs(windowed(_zoomed(feature_map, centre))).amax((1, 2))
        growth = 1 + SCALE_WEIGHT * (SCALES[int(peaks.argmax())] - 1)
        found = np.concatenate([centre, growth * EXPECTED[2:]])

        self._memory.append(labelled_map(feature_map, found))
        if self._rate and self._frames % UPDATE_EVERY == 0:
            for _ in range(UPDATE_STEPS):
                chosen = self._rng.permutation(len(self._memory))[:UPDATE_BATCH]
                inputs, targets = zip(*(self._memory[index] for index in chosen), strict=True)
                self._learn(torch.cat(inputs), torch.cat(targets))
        return found, found


def peak(response: Tensor) -> Boxes:
    """The (x, y) at which a [y, x] response times the prior on motion is highest."""
    fine = functional.interpolate(response[None, None], PIXELS, mode="bicubic")[0, 0].cpu().numpy()
    places = (2 * np.arange(PIXELS) + 1) / PIXELS - 1
    prior = np.exp(-((places / (MOTION * EXPECTED[2])) ** 2) / 2)
    weighted = fine.clip(min=1e-9) * np.outer(prior, prior)  # with no answer, the target stays
    row, column = np.unravel_index(weighted.argmax(), weighted.shape)
    return places[[column, row]]


def _zoomed(feature_map: Tensor, centre: Boxes) -> Tensor:
    """[scale, channel, y, x]: the map as if made around a box of each scale at this centre."""
    transforms = feature_map.new_tensor([[[s, 0, centre[0]], [0, s, centre[1]]] for s in SCALES])
    maps = feature_map.expand(len(SCALES), -1, -1, -1)
    grid = functional.affine_grid(transforms, list(maps.shape), align_corners=False)
    return functional.grid_sample(maps, grid, mode="bicubic", align_corners=False)
