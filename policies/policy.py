"""A policy: a network, and the action distribution that its outputs describe."""

import math
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from metarl_l2f.common.tensors import Parameters
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.policies.distributions import Categorical, Distribution, Gaussian
from metarl_l2f.policies.mlp import MLP
from metarl_l2f.policies.user_network import UserNetwork

# Finite, so that an impossible option adds 0 to the KL and not 0 × ∞.
IMPOSSIBLE = -1e9


class Policy:
    """Holds no weights: each call is given [task, ...] weights, a set for every task."""

    def __init__(self, settings: PolicySettings, spaces: Spaces, features: int = 0) -> None:
        """The MLP reads `features` inputs; by default the observations."""
        self._recipe = uuid.uuid4(), settings, spaces, features
        self.settings, self._choices = settings, spaces.choices
        self._outputs = spaces.policy_outputs
        self._network = (
            UserNetwork(settings, spaces.observation_shape, self._outputs)
            if settings.module
            else MLP(settings, features or spaces.features, self._outputs)
        )
        self.frozen = self._network.frozen
        """A user's module's tensors that are not learned, such as a pretrained encoder's."""

    def initial_weights(self) -> Parameters:
        """One set, without a task axis, drawn from torch's global generator."""
        weights = self._network.initial_weights()
        if not self._choices:
            weights["log_std"] = torch.full((self._outputs,), math.log(self.settings.initial_std))
        return weights

    def __call__(self, weights: Parameters, inputs: Tensor) -> Distribution:
        """The action distribution for [task, sample, feature] normalised observations."""
        return self._distribution(self._network, weights, inputs)

    def for_export(self, weights: Parameters) -> Callable[[Tensor], Distribution]:
        """With one task's weights, in operations that can be traced."""
        network = self._network
        traceable = network.holding(weights) if isinstance(network, UserNetwork) else network
        return partial(self._distribution, traceable, weights)

    def _distribution(
        self, network: Callable[[Parameters, Tensor], Tensor], weights: Parameters, inputs: Tensor
    ) -> Distribution:
        if not self._choices:
            network_weights = {name: w for name, w in weights.items() if name != "log_std"}
            log_std = weights["log_std"][:, None].clamp(min=math.log(self.settings.min_std))
            return Gaussian(network(network_weights, inputs), log_std)
        logits = network(weights, inputs).unflatten(-1, (len(self._choices), -1))
        if len(set(self._choices)) > 1:
            options = torch.arange(logits.shape[-1], device=logits.device)
            padding = torch.stack([options >= count for count in self._choices])
            logits = logits.masked_fill(padding, IMPOSSIBLE)
        return Categorical(logits)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process builds its own, once: a user's module may hold a large frozen encoder."""
        return _in_this_process, self._recipe


_received: dict[uuid.UUID, Policy] = {}


def _in_this_process(identity: uuid.UUID, *arguments: Any) -> Policy:
    if (policy := _received.get(identity)) is None:
        _received.clear()
        policy = _received[identity] = Policy(*arguments)
    return policy
