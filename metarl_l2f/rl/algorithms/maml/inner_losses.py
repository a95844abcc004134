"""What an inner step descends. On a policy's own episodes, all give the same step."""

from collections.abc import Callable

import torch
from torch import Tensor

from metarl_l2f.policies.distributions import Distribution
from metarl_l2f.rl.algorithms.maml.batches import Batch


class InnerLoss:
    """MAML's: −mean(A · log π) for each task."""

    def __call__(self, policy: Distribution, batch: Batch) -> Tensor:
        return batch.policy_loss(policy.log_prob(batch.actions))

    def for_replay(self, sampler: Callable[[Tensor], Distribution], batch: Batch) -> Batch:
        """The batch with whatever else the outer update holds fixed when it steps again."""
        return batch


class RatioLoss(InnerLoss):
    """ProMP's, with π / π_old for log π."""

    def __call__(self, policy: Distribution, batch: Batch) -> Tensor:
        return batch.policy_loss(batch.ratios(policy))


class TruncatedRatioLoss(InnerLoss):
    """For episodes of another policy. No sample counts for more than one of the policy's own."""

    def __call__(self, policy: Distribution, batch: Batch) -> Tensor:
        log_ratios = policy.log_prob(batch.actions) - batch.log_probs
        # Its gradient is min(π / π_old, 1) · ∇ log π.
        below = log_ratios.clamp(max=0)
        return batch.policy_loss(below.exp() + log_ratios - below)


class FixedNoiseLoss(InnerLoss):
    """Holds each action's noise fixed, from which other weights would have drawn another action.

    Holding the action itself credits θ with a change of the step that no fresh batch shows.
    """

    def __call__(self, policy: Distribution, batch: Batch) -> Tensor:
        if batch.scores is None:
            return super().__call__(policy, batch)
        return batch.policy_loss(policy.along(batch.scores))

    def for_replay(self, sampler: Callable[[Tensor], Distribution], batch: Batch) -> Batch:
        with torch.no_grad():
            return batch._replace(scores=sampler(batch.inputs).scores(batch.actions))
