"""SAC's two losses. The encoder learns through the critics' alone."""

from typing import NamedTuple

import torch
from torch import Tensor

from metarl_l2f.common.tensors import Parameters, Tree
from metarl_l2f.policies.distributions import Gaussian
from metarl_l2f.rl.algorithms.pearl.network import Networks


class Batch(NamedTuple):
    """Standardised. SAC's fields are [task, sample, ...], and are drawn apart from the context."""

    context: Tensor
    embedding_noise: Tensor
    observations: Tensor
    actions: Tensor
    rewards: Tensor
    """The discounted sum over the steps that lead to the next observation."""
    discounts: Tensor
    """Over those steps."""
    next_observations: Tensor
    terminated: Tensor
    noise: Tensor
    next_noise: Tensor


class Sac(NamedTuple):
    networks: Networks
    terminal_value: float
    """Of earning nothing for ever, which is not 0 once the rewards have lost their mean."""
    target_entropy: float
    """Of all the actions together."""

    def critic_losses(
        self, judge: Tree, target: Parameters, actor: Tree, batch: Batch
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The Bellman error, the KL to the prior, and the embeddings. `judge` is what learns."""
        networks = self.networks
        evidence = networks.evidence(judge["encoder"], batch.context)
        belief = networks.posterior(evidence.sum(1, keepdim=True))
        kl = belief.kl(Gaussian(*map(torch.zeros_like, belief))).mean()
        embeddings = belief.sample(batch.embedding_noise)

        # Detached, as in the paper: a target is a constant, and the policy trains no encoder.
        known = embeddings.detach()
        following = _beside(batch.next_observations, known)
        actions, log_probs = networks.policy(actor["policy"], following).sample_and_log_prob(
            _flat(batch.next_noise)
        )
        later = (
            networks.values(target, following, actions).amin(0)
            - actor["log_temperature"].exp() * log_probs[0]
        )
        later = torch.where(batch.terminated.flatten() > 0, self.terminal_value, later)
        aims = batch.rewards.flatten() + batch.discounts.flatten() * later

        values = networks.values(
            judge["critics"], _beside(batch.observations, embeddings), _flat(batch.actions)
        )
        return (values - aims).square().mean(), kl, known

    def actor_loss(
        self, actor: Tree, critics: Parameters, embeddings: Tensor, batch: Batch
    ) -> Tensor:
        """Of the policy, and of a temperature that holds its entropy at the target."""
        seen, log_temperature = _beside(batch.observations, embeddings), actor["log_temperature"]
        policy = self.networks.policy(actor["policy"], seen)
        actions, log_probs = policy.sample_and_log_prob(_flat(batch.noise))
        values, surprise = self.networks.values(critics, seen, actions).amin(0), log_probs.mean()
        penalty = self.networks.settings.action_penalty * policy.mean.square().sum(-1).mean()
        # Each of the two is detached in the other's term.
        temperature_loss = -log_temperature * (self.target_entropy + surprise.detach())
        return (
            log_temperature.detach().exp() * surprise - values.mean() + penalty + temperature_loss
        )


def _flat(values: Tensor) -> Tensor:
    return values.reshape(1, -1, values.shape[-1])


def _beside(observations: Tensor, embeddings: Tensor) -> Tensor:
    """[1, sample, feature], from each task's observations and its one embedding."""
    return _flat(
        torch.cat([observations, embeddings.expand(-1, observations.shape[1], -1)], dim=-1)
    )
