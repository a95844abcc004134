"""The terms of the outer loss, and its KL. Every quantity is a sum over a chunk's tasks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.adaptation.steps import step_weights
from metarl_l2f.common.tensors import Parameters, Tree
from metarl_l2f.policies.distributions import Distribution
from metarl_l2f.rl.algorithms.maml.batches import Batch, MetaBatch, Steps
from metarl_l2f.rl.algorithms.maml.model import Model
from metarl_l2f.rl.maths.ppo import clipped_objective
from metarl_l2f.rl.trajectories import Trajectories

Policies = dict[int, Distribution]
"""On the states of each of some batches."""


@dataclass(frozen=True)
class Surrogate:
    """−mean(A · π / π_old) after adapting. MAML++ starts with some weight on the earlier steps."""

    annealed_over: int
    clip: float | None
    """ProMP clips it as PPO does."""

    def weights(self, part: MetaBatch) -> dict[int, float]:
        last = len(part.iterates)
        by_steps = step_weights(last, self.annealed_over, part.iteration)
        return {steps - last - 1: weight for steps, weight in by_steps.items()}

    def of_policy(self, policy: Distribution, batch: Batch) -> Tensor:
        """[task]."""
        advantages, ratios = batch.sample_weights * batch.advantages, batch.ratios(policy)
        if self.clip is None:
            return -(advantages * ratios).sum(1)
        return -clipped_objective(ratios, advantages, self.clip).sum(1)


class Penalty(ABC):
    """A term in the policies before and during adaptation."""

    def batches(self, part: MetaBatch) -> Sequence[int]:
        """Those whose policies it reads."""
        return part.before_adapted

    def features(self, first: Batch, adapted: Trajectories) -> Parameters:
        return {}

    @abstractmethod
    def __call__(self, new: Policies, old: Policies, part: MetaBatch) -> Tensor: ...


class InnerKl(Penalty):
    """ProMP's."""

    def __init__(self, weight: float) -> None:
        self._weight = weight

    def __call__(self, new: Policies, old: Policies, part: MetaBatch) -> Tensor:
        return self._weight * _divergence(new, old, part, part.before_adapted)


class ExplorationCredit(Penalty):
    """E-MAML's: their actions share in how much more than the others a task then earned."""

    def features(self, first: Batch, adapted: Trajectories) -> Parameters:
        real = adapted.rewards[adapted.mask].astype(np.float64)
        means = adapted.rewards.mean((1, 2, 3), dtype=np.float64, where=adapted.mask)
        return {"credit": torch.tensor((means - real.mean()) / (real.std() + 1e-8)).float()}

    def __call__(self, new: Policies, old: Policies, part: MetaBatch) -> Tensor:
        explored = [(new[index], part.batches[index]) for index in part.before_adapted]
        log_probs = torch.stack(
            [batch.mean(one.log_prob(batch.actions)) for one, batch in explored]
        )
        return -(part.features["credit"] * log_probs).sum()


class EarlyReturn(Penalty):
    """The surrogate of the batches before adaptation, each weighted by its size."""

    def __init__(self, weight: float) -> None:
        self._weight = weight

    def __call__(self, new: Policies, old: Policies, part: MetaBatch) -> Tensor:
        early = [(new[index], part.batches[index]) for index in part.before_adapted]
        losses = [batch.size[1] * batch.policy_loss(batch.ratios(one)) for one, batch in early]
        return self._weight * torch.stack(losses).sum() / sum(batch.size[1] for _, batch in early)


class Contrast(Penalty):
    """Spreads the tasks' rewards before adaptation, so that those tell the tasks apart.

    The unadapted policy learns to earn more where it already earns more than on other tasks, and
    less elsewhere. That ascends the variance of its mean reward across tasks.
    """

    def __init__(self, weight: float) -> None:
        self._weight = weight

    def batches(self, part: MetaBatch) -> Sequence[int]:
        return part.before_adapted[:1]

    def features(self, first: Batch, adapted: Trajectories) -> Parameters:
        means = first.mean(first.rewards)
        leads = (means - means.mean()) / (means.std(correction=0) + 1e-8)
        return {"lead": leads.clamp(-1, 1)}

    def __call__(self, new: Policies, old: Policies, part: MetaBatch) -> Tensor:
        first, policy = part.batches[0], new[part.before_adapted[0]]
        return self._weight * part.features["lead"] @ first.policy_loss(first.ratios(policy))


@dataclass(frozen=True)
class OuterLoss:
    model: Model
    surrogate: Surrogate
    penalties: Sequence[Penalty]
    limited_before: int | None
    """The KL of this many batches before adaptation counts too, or with None that of all."""

    def __call__(self, meta: Tree, new: Policies, old: Policies, part: MetaBatch) -> Tensor:
        terms = [
            weight * self.of_policy(meta, new[index], part.batches[index])
            for index, weight in self.surrogate.weights(part).items()
        ]
        terms += [penalty(new, old, part) for penalty in self.penalties]
        return sum(terms[1:], terms[0])

    def of_policy(self, meta: Tree, policy: Distribution, batch: Batch) -> Tensor:
        losses = self.surrogate.of_policy(policy, batch)
        return self.model.inner.outer_loss(meta, losses, Steps(batch, policy)).sum()

    def kl(self, new: Policies, old: Policies, part: MetaBatch) -> Tensor:
        return _divergence(new, old, part, self.limited(part))

    def limited(self, part: MetaBatch) -> list[int]:
        """The batches whose KL counts."""
        return [*part.before_adapted[: self.limited_before], -1]

    def needed(self, part: MetaBatch) -> list[int]:
        """The batches that the loss or the KL reads."""
        penalised = [index for penalty in self.penalties for index in penalty.batches(part)]
        return sorted({*self.surrogate.weights(part), *self.limited(part), *penalised})

    def policies(
        self, meta: Tree, part: MetaBatch, batches: list[int], subsample: MetaBatch | None = None
    ) -> Policies:
        """After adapting again from these meta-parameters.

        A `subsample` supplies the steps' derivatives, and holds only at the ones that sampled.
        """
        weights = self.model.replay(meta, subsample or part, subsample is not None)
        return {i: self.model.distribution(weights[i], part.batches[i].inputs) for i in batches}


def _divergence(new: Any, old: Policies, part: MetaBatch, batches: Iterable[int]) -> Tensor:
    """`new` has policies of the same kind as `old`."""
    terms = [(part.batches[i].sample_weights * old[i].kl(new[i])).sum() for i in batches]
    return sum(terms[1:], terms[0])
