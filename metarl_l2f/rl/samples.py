"""A batch as the update reads it, and the one place where data crosses to and from the device."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from metarl_l2f.adaptation.attenuation import Parameters
from metarl_l2f.policies.distributions import Distribution
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.rl.advantages import advantages
from metarl_l2f.rl.config import AdvantageSettings
from metarl_l2f.rl.rollouts.sampler import Actor
from metarl_l2f.rl.trajectories import Trajectories

GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class Samples(NamedTuple):
    """Every tensor starts with [task, sample], and is zero on the padding."""

    inputs: Tensor
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    shares: Tensor
    """Each sample's weight in its task's mean."""
    scores: Tensor | None = None
    """Of each action, in the policy's outputs, if the outer update is to hold them fixed."""

    @property
    def size(self) -> tuple[int, int]:
        """Tasks, and samples for each."""
        return self.shares.shape[0], self.shares.shape[1]

    def of_tasks(self, tasks: slice) -> Self:
        return self._at(tasks)

    def ratios(self, distribution: Distribution) -> Tensor:
        """π / π_old of each action, and 1 on the padding."""
        log_ratios = distribution.log_prob(self.actions) - self.log_probs
        return torch.where(self.shares > 0, log_ratios, 0).exp()

    def subsample(self, count: int) -> Self:
        """At most `count` real samples for each task, reweighted.

        Multiples of the golden ratio spread the choice evenly over episodes and time, which
        estimates a mean over correlated steps better than a random draw does.
        """
        tasks, available = self.size
        if count >= available:
            return self
        device = self.shares.device
        rank = (torch.arange(available, device=device, dtype=torch.float64) * GOLDEN_RATIO).frac()
        chosen = (rank + (self.shares == 0)).topk(count, largest=False).indices
        rows = torch.arange(tasks, device=device)[:, None]
        subset = self._at((rows, chosen))
        return subset._replace(shares=subset.shares / subset.shares.sum(1, keepdim=True))

    @classmethod
    def join(cls, chunks: Sequence[Self]) -> Self:
        columns = zip(*chunks, strict=True)
        return cls(*(torch.cat(fields) for fields in columns if fields[0] is not None))

    def _at(self, index: Any) -> Self:
        return type(self)(*(field[index] for field in self if field is not None))


def to_device(
    trajectories: Trajectories, tasks: slice, device: torch.device, settings: AdvantageSettings
) -> Samples:
    """Move some tasks' episodes to the device, and compute their advantages there."""
    inputs, actions, log_probs, rewards, mask = (
        torch.from_numpy(getattr(trajectories, name)[tasks]).to(device)
        for name in ("inputs", "actions", "log_probs", "rewards", "mask")
    )
    inputs = torch.where(mask[..., None], inputs, 0)
    fields = (
        inputs,
        torch.where(mask[..., None], actions, 0),
        torch.where(mask, log_probs, 0),
        advantages(inputs, rewards, mask, settings).to(inputs.dtype),
        mask.to(inputs.dtype) / mask.sum((1, 2), keepdim=True),
    )
    return Samples(*(field.flatten(1, 2) for field in fields))


def to_host(weights: Parameters, normaliser: Normaliser) -> Actor:
    return Actor({name: weight.cpu().numpy() for name, weight in weights.items()}, normaliser)
