"""A feed-forward policy with its own weights for each task, as rollouts run it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.tensors import Parameters
from metarl_l2f.envs.family import Array
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.policies.policy import Policy
from metarl_l2f.rl.algorithm import Actor, Extras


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
        if not np.isfinite(log_probs).all():
            raise UserError(
                "The policy's output is NaN or infinite. Lower algo.inner_rate, or condition "
                "large observations with policy.observations=running."
            )
        return action.numpy(), carry, {"log_probs": log_probs}

    def of_tasks(self, tasks: slice) -> Actor:
        return replace(self, weights={name: w[tasks] for name, w in self.weights.items()})

    @cached_property
    def _tensors(self) -> Parameters:
        # Copies, since rounding depends on alignment, which must not depend on the shard.
        return {name: torch.tensor(weight) for name, weight in self.weights.items()}
