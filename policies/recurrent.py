"""A GRU that reads the steps of a trial, and RL²'s policy and critic on top of one."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional

from metarl_l2f.common.tensors import Parameters, Tree, for_tasks, initial_values, under
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.policies.distributions import Distribution
from metarl_l2f.policies.mlp import MLP, steady_sigmoid
from metarl_l2f.policies.policy import Policy

INPUT_LIMIT = 10.0


def action_features(actions: Tensor, spaces: Spaces) -> Tensor:
    """[..., policy output]: each choice as one of many, or the actions as they took effect."""
    if spaces.choices:
        return functional.one_hot(actions.long(), max(spaces.choices)).flatten(-2)
    return actions.clamp(-1, 1)


class Recurrent(ABC):
    """Holds no weights. Each call is given one set, which all tasks share."""

    def __init__(self, spaces: Spaces, size: int) -> None:
        self._units, self._spaces = size, spaces
        self._inputs = spaces.features + spaces.policy_outputs + 2
        self.size = size
        """Of the state."""

    @abstractmethod
    def policy(self, weights: Tree, state: Tensor, inputs: Tensor) -> Distribution:
        """For [task, lane, ...] states, after these inputs."""

    def initial_memory_weights(self) -> Parameters:
        """Drawn from torch's global generator."""
        units = self._units
        layers = {"input": nn.Linear(self._inputs, units), "gru": nn.GRUCell(units, units)}
        return initial_values(layers)

    def inputs(self, observation: Tensor, action: Tensor, reward: Tensor, starts: Tensor) -> Tensor:
        """[..., input] of a step. The observation and the last reward are standardised."""
        parts = [
            observation,
            action_features(action, self._spaces),
            reward[..., None],
            starts[..., None],
        ]
        return torch.cat([part.to(observation.dtype) for part in parts], dim=-1).clamp(
            -INPUT_LIMIT, INPUT_LIMIT
        )

    def step(self, weights: Tree, state: Tensor, inputs: Tensor) -> tuple[Distribution, Tensor]:
        """One step of [task, lane, ...] tensors: the policy, and the next state."""
        state = self._next_state(weights, state, inputs)
        return self.policy(weights, state, inputs), state

    def states(self, weights: Tree, first: Tensor, inputs: Tensor) -> Tensor:
        """The GRU's state after each of [sequence, time, input], from a [sequence, size] state."""
        memory = weights["memory"]
        embedded = functional.linear(inputs, memory["input.weight"], memory["input.bias"]).relu()
        gru = list(under("gru", memory).values())
        return torch.gru(
            embedded,
            first[None],
            gru,
            has_biases=True,
            num_layers=1,
            dropout=0.0,
            train=True,
            bidirectional=False,
            batch_first=True,
        )[0]

    def _next_state(self, weights: Tree, state: Tensor, inputs: Tensor) -> Tensor:
        """Each task has its own matrix products, so that the others in its batch change nothing."""
        memory, gated = for_tasks(weights["memory"], len(state)), 2 * self._units

        def linear(weight: str, bias: str, x: Tensor) -> Tensor:
            return torch.baddbmm(memory[bias][:, None], x, memory[weight].mT)

        embedded = linear("input.weight", "input.bias", inputs).relu_()
        new = linear("gru.weight_ih", "gru.bias_ih", embedded)
        old = linear("gru.weight_hh", "gru.bias_hh", state)
        gates = steady_sigmoid((new + old)[..., :gated])
        reset, keep = gates.chunk(2, dim=-1)
        candidate = (new[..., gated:] + reset * old[..., gated:]).tanh_()
        return candidate + keep * (state - candidate)


class RecurrentNetwork(Recurrent):
    """The policy and the critic each have an MLP, which also sees the observation."""

    def __init__(
        self, settings: PolicySettings, spaces: Spaces, size: int, recalled: int = 0
    ) -> None:
        """They read `recalled` further inputs, which a subclass supplies."""
        super().__init__(spaces, size)
        self._policy = Policy(settings, spaces, size + recalled + spaces.features)
        self._critic = MLP(settings, size + recalled + spaces.features, outputs=1)

    def initial_weights(self) -> Tree:
        """Drawn from torch's global generator."""
        return {
            "memory": self.initial_memory_weights(),
            "policy": self._policy.initial_weights(),
            "critic": self._critic.initial_weights(),
        }

    def policy(self, weights: Tree, state: Tensor, inputs: Tensor) -> Distribution:
        return self._policy(for_tasks(weights["policy"], len(state)), self._seen(state, inputs))

    def heads(self, weights: Tree, states: Tensor, inputs: Tensor) -> tuple[Distribution, Tensor]:
        """The policy and the value at every step, as one task's [1, sample, ...]."""
        seen = self._seen(states, inputs).flatten(0, -2)[None]
        values = self._critic(for_tasks(weights["critic"], 1), seen)[..., 0]
        return self._policy(for_tasks(weights["policy"], 1), seen), values

    def _seen(self, states: Tensor, inputs: Tensor) -> Tensor:
        return torch.cat([states, inputs[..., : self._spaces.features]], dim=-1)
