"""A recurrent network, as rollouts run it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.common.tensors import Tree, mapped
from metarl_l2f.envs.family import Array
from metarl_l2f.policies.distributions import Distribution
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.policies.recurrent import Recurrent
from metarl_l2f.rl.algorithm import Actor, Extras, InTorch


@dataclass(frozen=True)
class RecurrentActor(Actor):
    """Its carry is the GRU's state."""

    network: Recurrent
    weights: Tree
    """As arrays."""
    observations: Normaliser
    rewards: Normaliser

    def initial_carry(self, lanes: tuple[int, int]) -> Array:
        return np.zeros((*lanes, self.network.size), np.float32)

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
            inputs = self.inputs(observation, last_action, last_reward, starts)
            policy, state = self.network.step(self._tensors, torch.tensor(carry), inputs)
            return policy.sample(torch.from_numpy(noise)).numpy(), state.numpy(), {}

    def of_tasks(self, tasks: slice) -> Actor:
        return replace(self)

    def in_torch(self) -> InTorch:
        observations, rewards = self.observations.in_torch(), self.rewards.in_torch()
        weights = self._tensors

        def step(
            carry: Tensor, seen: Tensor, action: Tensor, reward: Tensor, starts: Tensor
        ) -> tuple[Distribution, Tensor]:
            inputs = self.network.inputs(observations(seen), action, rewards(reward), starts)
            return self.network.step(weights, carry, inputs)

        return step

    def inputs(self, observation: Array, action: Array, reward: Array, starts: Array) -> Tensor:
        reward = self.rewards(reward.astype(np.float32))
        arrays = self.observations(observation), action, reward, starts
        return self.network.inputs(*map(torch.from_numpy, arrays))

    @cached_property
    def _tensors(self) -> Tree:
        return mapped(torch.tensor, self.weights)
