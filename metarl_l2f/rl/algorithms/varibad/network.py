"""The encoder, whose GRU gives a Gaussian belief at every step, and the policy that reads it."""

import math

import torch
from torch import Tensor

from metarl_l2f.common.tensors import Tree, for_tasks
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.policies.distributions import Distribution, Gaussian
from metarl_l2f.policies.mlp import MLP
from metarl_l2f.policies.policy import Policy
from metarl_l2f.policies.recurrent import INPUT_LIMIT, Recurrent

INITIAL_LOG_STD, LOG_STD_RANGE = -2.0, (-7.0, 2.0)


def as_gaussian(beliefs: Tensor) -> Gaussian:
    """[..., 2 × latent] means and log deviations. Zeros are the prior, N(0, I)."""
    mean, log_std = beliefs.chunk(2, dim=-1)
    return Gaussian(mean, log_std.clamp(*LOG_STD_RANGE))


class BeliefNetwork(Recurrent):
    def __init__(self, settings: PolicySettings, spaces: Spaces, size: int, latent: int) -> None:
        super().__init__(spaces, size)
        self._belief = MLP(PolicySettings(hidden=(), output_scale=1), size, 2 * latent)
        self._policy = Policy(settings, spaces, spaces.features + 2 * latent)
        self._critic = MLP(settings, spaces.features + 2 * latent + 1, outputs=1)

    def initial_encoder(self, trial_steps: int) -> Tree:
        memory, belief = self.initial_memory_weights(), self._belief.initial_weights()
        # Units start with time scales of up to a trial, since no gradient reaches that far back.
        _, keeping, _ = memory["gru.bias_hh"].chunk(3)
        keeping[:] = torch.linspace(0, math.log(trial_steps), self.size)
        # The prior's noise would drown the first means.
        belief["output.bias"].chunk(2)[1][:] = INITIAL_LOG_STD
        return {"memory": memory, "belief": belief}

    def initial_heads(self) -> Tree:
        return {"policy": self._policy.initial_weights(), "critic": self._critic.initial_weights()}

    def beliefs(self, weights: Tree, states: Tensor) -> Tensor:
        """Of the GRU's [task or sequence, ..., size] states."""
        return self._belief(for_tasks(weights["belief"], len(states)), states)

    def seen(self, weights: Tree, states: Tensor, inputs: Tensor) -> Tensor:
        """What the policy reads: the observation, and the standardised belief."""
        scale = weights["belief_scale"]
        beliefs = (self.beliefs(weights, states) - scale["mean"]) * scale["scale"]
        observations = inputs[..., : self._spaces.features]
        return torch.cat([observations, beliefs.clamp(-INPUT_LIMIT, INPUT_LIMIT)], dim=-1)

    def policy(self, weights: Tree, state: Tensor, inputs: Tensor) -> Distribution:
        own = for_tasks(weights["policy"], len(state))
        return self._policy(own, self.seen(weights, state, inputs))

    def heads(self, weights: Tree, seen_and_time: Tensor) -> tuple[Distribution, Tensor]:
        """As one task's [1, sample, ...]. Only the critic knows how much of the trial is left."""
        inputs = seen_and_time.flatten(0, -2)[None]
        values = self._critic(for_tasks(weights["critic"], 1), inputs)[..., 0]
        return self._policy(for_tasks(weights["policy"], 1), inputs[..., :-1]), values
