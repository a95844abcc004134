"""Posterior sampling, as rollouts run it: the carry gathers the evidence of a whole trial."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.common.tensors import Tree, mapped
from metarl_l2f.envs.family import Array
from metarl_l2f.policies.distributions import Squashed
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.policies.recurrent import INPUT_LIMIT
from metarl_l2f.rl.algorithm import Actor, Extras, InTorch
from metarl_l2f.rl.algorithms.pearl.network import Networks


class Carry(NamedTuple):
    """[task, lane, width] parts."""

    embedding: Tensor
    evidence: Tensor
    observation: Tensor
    """The last one, which with the last action and reward makes a transition."""
    steps: Tensor
    """Taken in this episode, and so 0 only at the start of a trial."""
    draws: Tensor
    """Standard normal noise for each embedding of an episode, end to end."""


@dataclass(frozen=True)
class PosteriorActor(Actor):
    networks: Networks
    weights: Tree
    """As arrays."""
    normalisers: tuple[Normaliser, ...]
    """Of observations, rewards and changes."""
    horizon: int

    @property
    def widths(self) -> list[int]:
        latent, features = self.networks.settings.latent, len(self.normalisers[0].mean)
        return [latent, 2 * latent, features, 1, self._draws * latent]

    def initial_carry(self, lanes: tuple[int, int]) -> Array:
        return np.zeros((*lanes, sum(self.widths)), np.float32)

    def act(self, carry: Array, *inputs: Array) -> tuple[Array, Array, Extras]:
        observation, last_action, last_reward, starts, noise = inputs
        with torch.inference_mode():
            floats = partial(torch.tensor, dtype=torch.float32)
            policy, after = self._step(
                floats(carry),
                floats(observation),
                floats(last_action),
                floats(last_reward),
                torch.tensor(starts),
            )
            return policy.sample(torch.from_numpy(noise)).numpy(), after.numpy(), {}

    def of_tasks(self, tasks: slice) -> Actor:
        return replace(self)

    def in_torch(self) -> InTorch:
        _ = self._tensors  # made now, and not while tracing
        return self._step

    def _step(
        self, carry: Tensor, observation: Tensor, action: Tensor, reward: Tensor, starts: Tensor
    ) -> tuple[Squashed, Tensor]:
        weights, (seen, paid, changed) = self._tensors
        last, starts = Carry(*carry.split(self.widths, dim=-1)), starts[..., None]
        # Where an episode ended is not shown, so its last step has no change.
        change = changed(observation - last.observation) * ~starts
        context = self.networks.context(
            seen(last.observation), action, paid(reward[..., None]), change
        )
        counts = last.steps > 0
        if self.networks.settings.rewarded_only:
            counts = counts & (reward[..., None] != 0)
        evidence = last.evidence + self.networks.evidence(weights["encoder"], context) * counts

        steps, embedding = last.steps * ~starts, last.embedding
        belief = self.networks.posterior(evidence)
        for number, noise in enumerate(last.draws.chunk(self._draws, dim=-1)):
            embedding = torch.where(steps == number * self._every, belief.sample(noise), embedding)
        inputs = torch.cat([seen(observation).clamp(-INPUT_LIMIT, INPUT_LIMIT), embedding], dim=-1)
        after = Carry(embedding, evidence, observation, steps + 1, last.draws)
        return self.networks.policy(weights["policy"], inputs), torch.cat(after, dim=-1)

    @property
    def _every(self) -> int:
        return self.networks.settings.resample_every or self.horizon

    @property
    def _draws(self) -> int:
        return math.ceil(self.horizon / self._every)

    @cached_property
    def _tensors(self) -> tuple[Tree, list[Callable[[Tensor], Tensor]]]:
        return mapped(torch.tensor, self.weights), [one.in_torch() for one in self.normalisers]

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_tensors"}
