"""OTB's one-pass evaluation: the tracker gets the first box, and is never restarted."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from metarl_l2f.tracking.boxes import Boxes, overlaps

DISTANCES, OVERLAPS = np.arange(51), np.linspace(0, 1, 21)
PRECISION_PIXELS = 20


class Curves(NamedTuple):
    by_distance: NDArray[Any]
    """The share of frames whose centre is within each of `DISTANCES` of the true one."""
    by_overlap: NDArray[Any]
    """The share whose overlap with the true box is above each of `OVERLAPS`."""

    @classmethod
    def of(cls, boxes: Boxes, truth: Boxes) -> Self:
        """Frames without a true box are left out."""
        is_known = ~np.isnan(truth[:, 0])
        boxes, truth = boxes[is_known], truth[is_known]
        errors = np.linalg.norm(boxes[:, :2] - truth[:, :2], axis=1)
        # Clipped, or rounding could lift a perfect overlap above the last threshold.
        shares = overlaps(boxes, truth).clip(max=1)
        return cls((errors[:, None] <= DISTANCES).mean(0), (shares[:, None] > OVERLAPS).mean(0))

    @classmethod
    def mean(cls, curves: Sequence[Self]) -> Self:
        """Every sequence counts the same, whatever its length."""
        return cls(*(np.mean(field, axis=0) for field in zip(*curves, strict=True)))

    @property
    def precision(self) -> float:
        return float(self.by_distance[PRECISION_PIXELS])

    @property
    def success(self) -> float:
        return float(self.by_overlap.mean())
