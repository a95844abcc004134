"""Bernoulli bandits with uniform chances: the Bayes-optimal pulls, and Thompson sampling."""

from functools import cache

import numpy as np

from metarl_l2f.envs.family import Array

Counts = tuple[tuple[int, int], ...]
"""Each arm's wins and losses."""

# The states of the dynamic programme about double with each pull.
MAX_PULLS, MAX_ARMS = 15, 20


def best_total(arms: int, pulls: int) -> float:
    """What the Bayes-optimal policy expects to win."""
    return _value(((0, 0),) * arms, pulls)


@cache
def best_arm(counts: Counts, pulls: int) -> int:
    """With this many pulls left, of which this is one."""
    return max(range(len(counts)), key=lambda arm: _worth(counts, arm, pulls))


def thompson_arms(counts: Array, rng: np.random.Generator) -> Array:
    """For [..., arm, 2] wins and losses, the best arms of one draw from the posterior."""
    return np.asarray(rng.beta(1 + counts[..., 0], 1 + counts[..., 1]).argmax(-1))


@cache
def _value(counts: Counts, pulls: int) -> float:
    """`counts` are sorted, since it does not matter which arm is which."""
    arms = {own: arm for arm, own in enumerate(counts)}.values()
    return max(_worth(counts, arm, pulls) for arm in arms) if pulls else 0.0


def _worth(counts: Counts, arm: int, pulls: int) -> float:
    (wins, losses), others = counts[arm], counts[:arm] + counts[arm + 1 :]
    won, lost = (
        _value(tuple(sorted((*others, own))), pulls - 1)
        for own in ((wins + 1, losses), (wins, losses + 1))
    )
    chance = (wins + 1) / (wins + losses + 2)
    return chance * (1 + won) + (1 - chance) * lost
