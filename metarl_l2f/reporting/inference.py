"""Whether two methods differ, from one score for each of their seeds."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit
from scipy.stats import trim_mean

from metarl_l2f.reporting.intervals import Estimate

Scores = NDArray[np.float64]

LEVEL = 0.05
# With more ways to deal the seeds than this, as many are drawn.
DEALS = 20_000


class PValues(NamedTuple):
    each: Scores
    adjusted: Scores
    """For having looked at every column (Westfall and Young's maximum statistic)."""


def difference(a: Scores, b: Scores) -> Estimate:
    """Of the means, with Welch's 95% interval."""
    mean = float(a.mean() - b.mean())
    if min(len(a), len(b)) < 2:
        return Estimate(mean, None)
    parts = np.array([a.var(ddof=1) / len(a), b.var(ddof=1) / len(b)])
    if not parts.sum():
        return Estimate(mean, (mean, mean))
    freedom = 1 / ((parts / parts.sum()) ** 2 / [len(a) - 1, len(b) - 1]).sum()
    half_width = float(stdtrit(freedom, 1 - LEVEL / 2) * math.sqrt(parts.sum()))
    return Estimate(mean, (mean - half_width, mean + half_width))


def permutation_test(a: Scores, b: Scores) -> PValues:
    """Two-sided, of Welch's t, for each column of two [seed, column] arrays.

    It keeps its level however the seeds are distributed, as when one in five fails to learn.
    """
    pooled, deals = np.concatenate([a, b]), _deals(len(a), len(b))
    sizes = np.empty((len(deals), pooled.shape[1]))
    for column, values in enumerate(pooled.T):
        first, second = np.split(values[deals], [len(a)], axis=1)
        variance = first.var(1, ddof=1) / len(a) + second.var(1, ddof=1) / len(b)
        with np.errstate(divide="ignore", invalid="ignore"):
            sizes[:, column] = abs(first.mean(1) - second.mean(1)) / np.sqrt(variance)
        if not np.ptp(values):
            sizes[:, column] = 0
    observed = sizes[0] * (1 - 1e-9)  # so that rounding breaks no tie
    return PValues((sizes >= observed).mean(0), (sizes.max(1, keepdims=True) >= observed).mean(0))


def smallest_p(first: int, second: int) -> float:
    """That the test can give, with these numbers of seeds, both from 2."""
    return (1 + (first == second)) / math.comb(first + second, first)


def interquartile_mean(scores: Scores) -> float:
    return float(trim_mean(scores, 0.25))


def probability_of_improvement(a: Scores, b: Scores) -> float:
    """That a seed of `a` scores above one of `b`, with ties counting half."""
    return float((np.sign(a[:, None] - b).mean() + 1) / 2)


def _deals(first: int, second: int) -> NDArray[np.int64]:
    """[deal, seed] orders of the pooled seeds. The first is the one observed."""
    seeds = np.arange(first + second)
    if math.comb(len(seeds), first) > DEALS:
        drawn = np.random.default_rng(0).permuted(np.tile(seeds, (DEALS - 1, 1)), axis=1)
        return np.vstack([seeds, drawn])
    chosen = np.array(list(itertools.combinations(seeds, first)))
    is_other = np.ones((len(chosen), len(seeds)), bool)
    np.put_along_axis(is_other, chosen, False, axis=1)
    return np.argsort(is_other, axis=1, kind="stable")
