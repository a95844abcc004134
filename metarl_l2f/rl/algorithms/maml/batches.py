"""Episodes as the update reads them: on its device, with their advantages."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.common.pool import TaskPool
from metarl_l2f.common.tensors import Parameters, Tree, of_tasks
from metarl_l2f.policies.distributions import Distribution
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.rl.maths.advantages import AdvantageSettings, advantages
from metarl_l2f.rl.trajectories import Trajectories

GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
# A share of a small batch would be mostly noise, so it is taken as if of this many samples a task.
SMALL_BATCH, ENOUGH_SAMPLES = 4000, 200
# A thread takes as many tasks as keep their activations near its core's cache. Advantages are many
# small operations on narrow arrays, so they take more.
CHUNK_SAMPLES, PREPARED_SAMPLES = 2048, 16384
# Early rewards depend least on the policy, so early spans are short. Each ends this much later.
SPAN_RATIO = 4


class Batch(NamedTuple):
    """Every tensor starts with [task, sample], and is zero on the padding."""

    inputs: Tensor
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    rewards: Tensor
    sample_weights: Tensor
    """Each sample's weight in its task's mean."""
    scores: Tensor | None = None
    """Of each action, in the policy's outputs, if the outer update is to hold them fixed."""

    @property
    def size(self) -> tuple[int, int]:
        """Tasks, and samples for each."""
        return self.sample_weights.shape[0], self.sample_weights.shape[1]

    def of_tasks(self, tasks: slice) -> Self:
        return self.at(tasks)

    def mean(self, values: Tensor) -> Tensor:
        """[task] means of [task, sample] values over the real steps."""
        return (self.sample_weights * values).sum(1)

    def policy_loss(self, values: Tensor) -> Tensor:
        """[task] −mean(A · values)."""
        return -(self.sample_weights * self.advantages * values).sum(1)

    def ratios(self, distribution: Distribution) -> Tensor:
        """π / π_old of each action, and 1 on the padding."""
        log_ratios = distribution.log_prob(self.actions) - self.log_probs
        return torch.where(self.sample_weights > 0, log_ratios, 0).exp()

    def subsample(self, count: int) -> Self:
        """At most `count` real samples for each task, reweighted.

        Multiples of the golden ratio spread the choice evenly over episodes and time, which
        estimates a mean over correlated steps better than a random draw does.
        """
        tasks, available = self.size
        if count >= available:
            return self
        device = self.sample_weights.device
        rank = (torch.arange(available, device=device, dtype=torch.float64) * GOLDEN_RATIO).frac()
        chosen = (rank + (self.sample_weights == 0)).topk(count, largest=False).indices
        rows = torch.arange(tasks, device=device)[:, None]
        subset = self.at((rows, chosen))
        return subset._replace(
            sample_weights=subset.sample_weights / subset.sample_weights.sum(1, keepdim=True)
        )

    @classmethod
    def join(cls, chunks: Sequence[Self]) -> Self:
        columns = zip(*chunks, strict=True)
        return cls(*(torch.cat(fields) for fields in columns if fields[0] is not None))

    def at(self, index: Any) -> Self:
        return type(self)(*(field[index] for field in self if field is not None))


class Steps:
    """A batch under some policy, as a user's losses see it: [task, sample, ...] tensors."""

    def __init__(self, batch: Batch, policy: Distribution) -> None:
        self.observations, self.actions, self.rewards = batch.inputs, batch.actions, batch.rewards
        self.advantages, self.old_log_probs = batch.advantages, batch.log_probs
        self.mean, self._policy = batch.mean, policy

    @property
    def log_probs(self) -> Tensor:
        return self._policy.log_prob(self.actions)

    @property
    def entropy(self) -> Tensor:
        return self._policy.entropy().expand_as(self.advantages)


class MetaBatch(NamedTuple):
    """What one iteration sampled. Batches are numbered from the end, so −1 is the adapted one."""

    meta: Tree
    """The meta-parameters that sampled it."""
    iteration: int
    features: Parameters
    """[task, ...] constants of the update: L2F's `embedding`, and what other pieces have read."""
    batches: list[Batch]
    """In order: L2F's probe if there is one, a batch for each step, and the adapted policies'."""
    iterates: list[Parameters]
    """The weights after each inner step."""

    @property
    def tasks(self) -> int:
        return len(self.features["embedding"])

    @property
    def supports(self) -> list[Batch]:
        """The batch behind each inner step."""
        return self.batches[-1 - len(self.iterates) : -1]

    def factor(self, step: int) -> float | Tensor:
        """On the rate of this inner step."""
        return self.features.get(f"factor{step}", 1.0)

    @property
    def before_adapted(self) -> range:
        return range(-len(self.batches), -1)

    def of_tasks(self, tasks: slice) -> Self:
        return self._replace(
            features=of_tasks(self.features, tasks),
            batches=[batch.of_tasks(tasks) for batch in self.batches],
            iterates=[of_tasks(weights, tasks) for weights in self.iterates],
        )

    def subsample(self, fraction: float) -> Self:
        thinned = [b.subsample(fisher_samples(b.size[1], fraction)) for b in self.batches]
        return self._replace(batches=thinned)


def fisher_samples(available: int, fraction: float) -> int:
    """How many of a task's samples go into Fisher products."""
    least = min(ENOUGH_SAMPLES, math.ceil(fraction * SMALL_BATCH))
    return min(available, max(least, round(fraction * available)))


def chunks(pool: TaskPool, tasks: int, samples: int) -> list[slice]:
    return pool.slices(tasks, CHUNK_SAMPLES // samples)


def prepared(
    played: Trajectories, normaliser: Normaliser, settings: AdvantageSettings, pool: TaskPool
) -> Batch:
    """Move episodes, one to a lane, to the device, and compute their advantages there."""

    def prepare(tasks: slice) -> Batch:
        arrays = played.actions, played.extras["log_probs"], played.rewards, played.mask
        inputs, actions, log_probs, rewards, mask = (
            torch.from_numpy(array[:, :, 0]).to(pool.device)
            for array in (normaliser(played.observations[tasks]), *(one[tasks] for one in arrays))
        )
        inputs = torch.where(mask[..., None], inputs, 0)
        fields = (
            inputs,
            torch.where(mask[..., None], actions, 0),
            torch.where(mask, log_probs, 0),
            advantages(inputs, rewards, mask, settings).to(inputs.dtype),
            torch.where(mask, rewards, 0),
            mask.to(inputs.dtype) / mask.sum((1, 2), keepdim=True),
        )
        return Batch(*(field.flatten(1, 2) for field in fields))

    parts = pool.slices(len(played.mask), PREPARED_SAMPLES // played.mask[0].size)
    return Batch.join(pool.map(prepare, parts))


def span_rewards(played: Trajectories, spans: int) -> Tensor:
    """[task, span] rewards of a mean episode. The last span ends with the horizon."""
    rewards = np.where(played.mask, played.rewards, 0).mean((1, 2), dtype=np.float64)
    ends = np.ceil(rewards.shape[1] / SPAN_RATIO ** np.arange(spans)[::-1]).astype(int)
    return torch.from_numpy(np.diff(rewards.cumsum(1)[:, ends - 1], prepend=0))
