"""A policy: a network, and the action distribution that its outputs describe."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.policies.distributions import Categorical, Distribution, Gaussian
from metarl_l2f.policies.networks import MLP, UserNetwork, Weights

MIN_LOG_STD = math.log(1e-6)
# Finite, so that an impossible option adds 0 to the KL and not 0 × ∞.
IMPOSSIBLE = -1e9


class Policy:
    """Holds no weights: each call is given [task, ...] weights, a set for every task."""

    def __init__(self, settings: PolicySettings, spaces: Spaces) -> None:
        self._choices = spaces.choices
        self._initial_std = settings.initial_std
        self._outputs = spaces.action_size * max(self._choices, default=1)
        self._network = (
            UserNetwork(settings, spaces.observation_shape, self._outputs)
            if settings.module
            else MLP(settings, spaces.features, self._outputs)
        )
        self.frozen = self._network.frozen
        """A user's module's tensors that are not learned, such as a pretrained encoder's."""

    def initial_weights(self) -> Weights:
        """One set, without a task axis, drawn from torch's global generator."""
        weights = self._network.initial_weights()
        if not self._choices:
            weights["log_std"] = torch.full((self._outputs,), math.log(self._initial_std))
        return weights

    def __call__(self, weights: Weights, inputs: Tensor) -> Distribution:
        """The action distribution for [task, sample, feature] normalised observations."""
        if not self._choices:
            network_weights = {name: w for name, w in weights.items() if name != "log_std"}
            log_std = weights["log_std"][:, None].clamp(min=MIN_LOG_STD)
            return Gaussian(self._network(network_weights, inputs), log_std)
        logits = self._network(weights, inputs).unflatten(-1, (len(self._choices), -1))
        if len(set(self._choices)) > 1:
            options = torch.arange(logits.shape[-1], device=logits.device)
            padding = torch.stack([options >= count for count in self._choices])
            logits = logits.masked_fill(padding, IMPOSSIBLE)
        return Categorical(logits)

    def noise(self, rng: np.random.Generator, *shape: int) -> NDArray[Any]:
        """[*shape, output] noise of the kind that this policy's distribution samples with."""
        if self._choices:
            return rng.gumbel(size=(*shape, self._outputs)).astype(np.float32)
        return rng.standard_normal((*shape, self._outputs), np.float32)
