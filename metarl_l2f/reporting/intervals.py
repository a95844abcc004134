"""Means with 95% Student-t intervals."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


class Estimate(NamedTuple):
    mean: float
    interval: tuple[float, float] | None
    """None for a single value, whose spread is unknown."""

    @classmethod
    def read(cls, plain: Mapping[str, Any]) -> Self:
        return cls(plain["mean"], plain["ci95"] and tuple(plain["ci95"]))

    @property
    def sign(self) -> int:
        """0 unless the whole interval is on one side of zero."""
        return 0 if self.interval is None else (self.interval[0] > 0) - (self.interval[1] < 0)

    def plain(self) -> dict[str, Any]:
        return {"mean": self.mean, "ci95": self.interval and list(self.interval)}

    def columns(self, prefix: str = "") -> dict[str, float | None]:
        low, high = self.interval or (None, None)
        return {f"{prefix}mean": self.mean, f"{prefix}ci95_low": low, f"{prefix}ci95_high": high}

    def within(self, low: float, high: float) -> Self:
        interval = self.interval and (max(low, self.interval[0]), min(high, self.interval[1]))
        return self._replace(interval=interval)

    def __str__(self) -> str:
        decimals = _decimals(max(abs(value) for value in (self.mean, *(self.interval or ()))))
        if self.interval is None:
            return f"{self.mean:.{decimals}f}"
        low, high = self.interval
        return f"{self.mean:.{decimals}f} [{low:.{decimals}f}, {high:.{decimals}f}]"


def significant(value: float) -> str:
    """With three digits that count, whatever its size."""
    return f"{value:.{_decimals(abs(value))}f}"


def _decimals(size: float) -> int:
    return max(1, 2 - math.floor(math.log10(size))) if 0 < size < math.inf else 1


def estimate(values: ArrayLike) -> Estimate:
    """Of independent values, such as one for each task or each seed."""
    samples = np.asarray(values, dtype=np.float64)
    count, mean = len(samples), float(samples.mean())
    if count < 2:
        return Estimate(mean, None)
    half_width = float(stdtrit(count - 1, 0.975) * samples.std(ddof=1) / math.sqrt(count))
    return Estimate(mean, (mean - half_width, mean + half_width))
