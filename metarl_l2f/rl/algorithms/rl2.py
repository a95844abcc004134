"""RL² (Duan et al., Fast Reinforcement Learning via Slow Reinforcement Learning), trained by PPO.

The policy's memory lasts for a trial, and PPO's gradient goes through it.
"""

from collections.abc import Sequence
from typing import Annotated, Literal, cast

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from metarl_l2f.common.settings import Natural
from metarl_l2f.common.tensors import Tree, from_vector
from metarl_l2f.envs.family import Task
from metarl_l2f.policies.associations import AssociativeNetwork
from metarl_l2f.policies.distributions import Distribution
from metarl_l2f.policies.recurrent import RecurrentNetwork
from metarl_l2f.rl.algorithm import Context, Metrics, Rollouts, State
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.trials.actor import RecurrentActor
from metarl_l2f.rl.trials.ppo import PpoSettings, Sequences, TrialPpo, Trials


class Rl2Settings(PpoSettings):
    name: Annotated[str, Field(min_length=1)] = "rl2"
    """The method's name in tables and legends."""
    type: Literal["rl2"] = "rl2"
    associations: Annotated[Natural, Field(le=64)] = 0
    """Width of a table beside the GRU, which recalls what followed each observation; 0 for none."""


class Rl2(TrialPpo):
    settings_class = Rl2Settings
    network: RecurrentNetwork

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        own = self.settings = cast(Rl2Settings, self.config.algo)
        shape = self.config.policy, self.spaces, own.memory
        self.network = (
            AssociativeNetwork(*shape, own.associations)
            if own.associations
            else RecurrentNetwork(*shape)
        )

    def initial_state(self, key: Key) -> State:
        return self._initial_state(self.network.initial_weights())

    def iterate(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], key: Key
    ) -> tuple[State, Metrics]:
        actor, settings = self.actor(state), self.settings
        sizes = settings.lanes_and_episodes(self.config, self.env.horizon)
        played = rollouts.collect(actor, tasks, *sizes, key)
        trials = self.trials(actor, played)

        states, old, values = self.replay(state["network"], trials)
        advantages, targets, value_normaliser = self._targets(state, trials, values)
        log_probs = old.log_prob(trials.actions.flatten(0, 1)[None]).view_as(values)
        fields = trials.inputs, trials.actions, trials.mask, log_probs, advantages, targets
        sequences = Sequences(*map(self._cut, fields))

        rng, real = key.for_algorithm(), np.flatnonzero(sequences.mask[:, 0].cpu())
        for _ in range(settings.epochs):
            # A sequence starts from the state that the weights at the start of the pass give it.
            first = self._cut(functional.pad(states[:, :-1], (0, 0, 1, 0)))[:, 0]
            for chosen in np.array_split(
                rng.permutation(real), min(settings.minibatches, len(real))
            ):
                state = self._step(state, sequences.at(chosen), first[chosen], key.iteration)
            states = self._states(state["network"], trials.inputs)

        new, _ = self.network.heads(state["network"], states, trials.inputs)
        normalisers = self._normalisers_after(state, played) | value_normaliser
        return state | normalisers, self._metrics(old, new, trials.mask)

    def actor(self, state: State) -> RecurrentActor:
        weights = {name: part for name, part in state["network"].items() if name != "critic"}
        return self._actor_with(state, weights)

    def replay(self, weights: Tree, trials: Trials) -> tuple[Tensor, Distribution, Tensor]:
        """The GRU's states, the policy and the critic's outputs at every step, all at once."""
        states = self._states(weights, trials.inputs)
        policy, values = self.network.heads(weights, states, trials.inputs)
        return states, policy, values.view_as(trials.mask)

    def _cut(self, steps: Tensor) -> Tensor:
        """[sequence, time, ...] from [trial, step, ...]."""
        return steps.reshape(
            -1, min(self.settings.sequence_length, steps.shape[1]), *steps.shape[2:]
        )

    def _step(self, state: State, minibatch: Sequences, first: Tensor, iteration: int) -> State:
        def gradient_of(vector: Tensor, chunk: slice) -> Tensor:
            return self._gradient(vector, state["network"], minibatch.at(chunk), first[chunk])

        return self._ppo_step(state, minibatch.mask, gradient_of, iteration)

    def _gradient(self, vector: Tensor, like: Tree, part: Sequences, first: Tensor) -> Tensor:
        weights = from_vector(vector := vector.clone().requires_grad_(), like)
        states = self.network.states(weights, first, part.inputs)
        loss = self._loss(*self.network.heads(weights, states, part.inputs), part)
        return torch.autograd.grad(loss, vector)[0]


ALGORITHM = Rl2
