"""Posterior sampling for tabular MDPs (Osband et al., PSRL)."""

from typing import NamedTuple, Self

import numpy as np

from metarl_l2f.envs.family import Array
from metarl_l2f.envs.tabular import Mdp


class Posterior(NamedTuple):
    visits: Array
    """[..., state, action, next state] counts."""
    reward_sums: Array
    """[..., state, action]."""

    @classmethod
    def prior(cls, lanes: tuple[int, int], states: int, actions: int) -> Self:
        return cls(np.zeros((*lanes, states, actions, states)), np.zeros((*lanes, states, actions)))

    def draw(self, rng: np.random.Generator, prior_mean: float) -> Mdp:
        """Dirichlet rows, and normal means whose prior counts as one reward."""
        weights, precision = rng.standard_gamma(1 + self.visits), 1 + self.visits.sum(-1)
        means = rng.normal((prior_mean + self.reward_sums) / precision, precision**-0.5)
        return Mdp(weights / weights.sum(-1, keepdims=True), means)


def best_actions(mdp: Mdp, horizon: int) -> Array:
    """[..., time, state], by backward induction."""
    values, plan = np.zeros(mdp.rewards.shape[:-1]), []
    for _ in range(horizon):
        worth = mdp.rewards + np.einsum("...san,...n->...sa", mdp.transitions, values)
        values = worth.max(-1)
        plan.append(worth.argmax(-1))
    return np.stack(plan[::-1], axis=-2)
