"""The encoder, the policy and the two critics. They hold no weights."""

import torch
from torch import Tensor

from metarl_l2f.common.tensors import Parameters, Tree, for_tasks
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.policies.distributions import Gaussian, Squashed
from metarl_l2f.policies.mlp import MLP
from metarl_l2f.policies.recurrent import INPUT_LIMIT
from metarl_l2f.rl.algorithms.pearl.config import PearlSettings

LOG_STD_RANGE, LOG_PRECISION_RANGE = (-5.0, 2.0), (-12.0, 12.0)


class Networks:
    def __init__(self, settings: PearlSettings, policy: PolicySettings, spaces: Spaces) -> None:
        self.settings, features, actions = settings, spaces.features, spaces.action_size
        read = features * (1 + settings.reads_changes) + actions + 1
        self._encoder = MLP(
            PolicySettings(hidden=settings.encoder_hidden), read, 2 * settings.latent
        )
        self._policy = MLP(policy, features + settings.latent, 2 * actions)
        self._critic = MLP(policy, features + settings.latent + actions, 1)

    def initial_weights(self) -> Tree:
        """Drawn from torch's global generator. The critics' are stacked."""
        one, other = (self._critic.initial_weights() for _ in range(2))
        return {
            "encoder": self._encoder.initial_weights(),
            "critics": {name: torch.stack([one[name], other[name]]) for name in one},
            "policy": self._policy.initial_weights(),
        }

    def context(self, seen: Tensor, action: Tensor, reward: Tensor, change: Tensor) -> Tensor:
        """What the encoder reads of standardised transitions."""
        parts = [seen, action.clamp(-1, 1), reward, *[change] * self.settings.reads_changes]
        return torch.cat(parts, dim=-1).clamp(-INPUT_LIMIT, INPUT_LIMIT)

    def evidence(self, encoder: Parameters, context: Tensor) -> Tensor:
        """[task, transition, 2 × latent]: μ / σ² and 1 / σ² of each transition's factor."""
        mean, log_precision = self._encoder(for_tasks(encoder, len(context)), context).chunk(
            2, dim=-1
        )
        precision = log_precision.clamp(*LOG_PRECISION_RANGE).exp()
        return torch.cat([mean * precision, precision], dim=-1)

    def posterior(self, evidence: Tensor) -> Gaussian:
        """The product of the factors whose evidence this is the sum of; N(0, I) without any."""
        weighted_means, precision = evidence.chunk(2, dim=-1)
        precision = precision.where(precision > 0, 1)
        return Gaussian(weighted_means / precision, -0.5 * precision.log())

    def policy(self, weights: Parameters, seen: Tensor) -> Squashed:
        """`seen` is [task, sample, ...] observations with their embeddings."""
        mean, log_std = self._policy(for_tasks(weights, len(seen)), seen).chunk(2, dim=-1)
        return Squashed(mean, log_std.clamp(*LOG_STD_RANGE))

    def values(self, critics: Parameters, seen: Tensor, actions: Tensor) -> Tensor:
        """[critic, sample], of [1, sample, ...] inputs."""
        return self._critic(critics, torch.cat([seen, actions], dim=-1).expand(2, -1, -1))[..., 0]
