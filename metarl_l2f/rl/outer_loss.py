"""The outer loss and KL of each method, from the policies on some of an iteration's batches.

Batches are numbered from the end, so −1 holds the adapted policies' episodes. Every quantity is
a sum over a chunk's tasks.
"""

from typing import Any

import torch
from torch import Tensor

from metarl_l2f.adaptation.steps import step_shares
from metarl_l2f.policies.distributions import Distribution
from metarl_l2f.rl.config import PrompSettings
from metarl_l2f.rl.experience import Experience
from metarl_l2f.rl.method import Method
from metarl_l2f.rl.samples import Samples

Policies = dict[int, Distribution]


class OuterLoss:
    def __init__(self, method: Method, promp: PrompSettings, iteration: int) -> None:
        algo = method.algo
        self._outer, self._promp = algo.outer, promp
        shares = step_shares(algo.inner_steps, algo.multi_step_iterations, iteration)
        self._shares = {steps - algo.inner_steps - 1: share for steps, share in shares.items()}
        self._earlier = list(range(-1 - algo.inner_steps - method.probes, -1))
        self.limited = [*self._earlier, -1] if algo.limit_unadapted else [-1]
        """The batches whose KL counts."""
        explored = [] if algo.outer == "trpo" else self._earlier
        self.needed = sorted({*self._shares, *self.limited, *explored})
        """The batches that the loss or the KL reads."""

    def __call__(self, new: Policies, old: Policies, part: Experience) -> Tensor:
        terms = [
            share * self.surrogate(new[index], part.batches[index])
            for index, share in self._shares.items()
        ]
        if self._outer == "promp":
            terms.append(self._promp.kl_weight * _divergence(new, old, part, self._earlier))
        if part.credit is not None:
            for index in self._earlier:
                batch = part.batches[index]
                log_probs = (batch.shares * new[index].log_prob(batch.actions)).sum(1)
                terms.append(-(part.credit * log_probs).sum())
        return sum(terms[1:], terms[0])

    def kl(self, new: Policies, old: Policies, part: Experience) -> Tensor:
        return _divergence(new, old, part, self.limited)

    def surrogate(self, distribution: Distribution, batch: Samples) -> Tensor:
        """−mean(A · π / π_old), which ProMP clips as PPO does."""
        weights, ratios = batch.shares * batch.advantages, batch.ratios(distribution)
        if self._outer != "promp":
            return -(weights * ratios).sum()
        clipped = ratios.clamp(1 - self._promp.clip, 1 + self._promp.clip)
        return -torch.minimum(weights * ratios, weights * clipped).sum()


def _divergence(new: Any, old: Policies, part: Experience, batches: list[int]) -> Tensor:
    """`new` has policies of the same kind as `old`."""
    terms = [(part.batches[index].shares * old[index].kl(new[index])).sum() for index in batches]
    return sum(terms[1:], terms[0])
