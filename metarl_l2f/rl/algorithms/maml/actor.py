"""A feed-forward policy with its own weights for each task, as rollouts run it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.tensors import Parameters
from metarl_l2f.envs.family import Array
from metarl_l2f.policies.mlp import layer_names
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.policies.policy import Policy
from metarl_l2f.rl.algorithm import Actor, Extras, InTorch


@dataclass(frozen=True)
class PolicyActor(Actor):
    policy: Policy
    weights: dict[str, Array]
    normaliser: Normaliser

    def act(
        self,
        carry: Array,
        observation: Array,
        last_action: Array,
        last_reward: Array,
        starts: Array,
        noise: Array,
    ) -> tuple[Array, Array, Extras]:
        with torch.inference_mode():
            distribution = self.policy(
                self._tensors, torch.from_numpy(self.normaliser(observation))
            )
            action = distribution.sample(torch.from_numpy(noise))
            log_probs = distribution.log_prob(action).numpy()
        _check_finite(log_probs)
        return action.numpy(), carry, {"log_probs": log_probs}

    def of_tasks(self, tasks: slice) -> Actor:
        return replace(self, weights={name: w[tasks] for name, w in self.weights.items()})

    def in_torch(self) -> InTorch:
        policy, normalised = self.policy.for_export(self._tensors), self.normaliser.in_torch()
        return lambda carry, observation, *_: (policy(normalised(observation)), carry)

    @cached_property
    def _tensors(self) -> Parameters:
        # Copies, since rounding depends on alignment, which must not depend on the shard.
        return {name: torch.tensor(weight) for name, weight in self.weights.items()}


@dataclass(frozen=True)
class ReluActor(PolicyActor):
    """The default policy, a Gaussian MLP with ReLU, in NumPy, which is quicker at this size."""

    def act(
        self,
        carry: Array,
        observation: Array,
        last_action: Array,
        last_reward: Array,
        starts: Array,
        noise: Array,
    ) -> tuple[Array, Array, Extras]:
        x, (std, log_peak) = self.normaliser(observation), self._spread
        with np.errstate(all="ignore"):  # an overflow is reported below
            for layer, (weight, bias) in enumerate(self._layers):
                x = (np.maximum(x, 0, out=x) if layer else x) @ weight
                x += bias
            action = x + std * noise
        _check_finite(action)
        return action, carry, {"log_probs": log_peak - 0.5 * np.vecdot(noise, noise)}

    @cached_property
    def _layers(self) -> list[tuple[Array, Array]]:
        """[task, input, output] weights and [task, 1, output] biases."""
        return [
            (self.weights[f"{name}.weight"].mT.copy(), self.weights[f"{name}.bias"][:, None])
            for name in layer_names(self.policy.settings)
        ]

    @cached_property
    def _spread(self) -> tuple[Array, Array]:
        """The standard deviation, and the log density at the mean."""
        log_std = np.maximum(
            self.weights["log_std"][:, None], math.log(self.policy.settings.min_std)
        )
        with np.errstate(over="ignore"):
            return np.exp(log_std), -(log_std + 0.5 * math.log(2 * math.pi)).sum(-1)


def actor_of(policy: Policy, weights: Parameters, normaliser: Normaliser) -> Actor:
    is_default = policy.settings.activation == "relu" and not policy.settings.module
    kind = ReluActor if is_default and "log_std" in weights else PolicyActor
    return kind(policy, {name: w.cpu().numpy() for name, w in weights.items()}, normaliser)


def _check_finite(outputs: Array) -> None:
    if not np.isfinite(outputs).all():
        raise UserError(
            "The policy's output is NaN or infinite. Lower algo.inner_rate, or condition "
            "large observations with policy.observations=running."
        )
