"""RL² (Duan et al., Fast Reinforcement Learning via Slow Reinforcement Learning), trained by PPO.

A *trial* is several episodes of one task in a row. The policy's memory lasts for a trial, and so do
its returns, so the first episodes learn to explore for the later ones.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, cast

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from metarl_l2f.adaptation.adam import adam_step, zero_moments
from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import Count, Natural, NonNegative, Positive
from metarl_l2f.common.tensors import Tree, as_vector, from_vector, mapped, to_device
from metarl_l2f.envs.family import Array, Task
from metarl_l2f.policies.distributions import Distribution
from metarl_l2f.policies.normaliser import Normaliser, initial_normaliser
from metarl_l2f.policies.recurrent import RecurrentNetwork
from metarl_l2f.rl.algorithm import (
    Actor,
    Algorithm,
    Context,
    Continued,
    Extras,
    InTorch,
    Metrics,
    Rollouts,
    Stage,
    State,
)
from metarl_l2f.rl.algorithm_settings import AlgorithmSettings
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.maths.advantages import generalised_advantages, standardised
from metarl_l2f.rl.maths.ppo import clipped_objective
from metarl_l2f.rl.trajectories import Trajectories

VALUE_WEIGHT, MAX_GRADIENT_NORM, FINAL_RATE_SHARE = 0.5, 0.5, 0.1
# Rewards of any scale are standardised, so only those that never vary need a floor.
MIN_VARIANCE = 1e-20
# A thread takes about this many steps of a minibatch, or this many whole trials.
CHUNK_STEPS, CHUNK_TRIALS = 1600, 32
# With fewer in an iteration, as in one trial of a bandit, PPO follows noise.
STEPS_OF_A_TASK = 32
# Of the network's activations at every step, as benchmarks/memory.py checks it.
ACTIVATION_COPIES = 2


class Rl2Settings(AlgorithmSettings):
    name: Annotated[str, Field(min_length=1)] = "rl2"
    """The method's name in tables and legends."""
    type: Literal["rl2"] = "rl2"
    memory: Annotated[Count, Field(le=4096)] = 64
    """Units of the GRU. policy.hidden shapes the policy's and the critic's heads."""
    trials: Count | None = 1
    """Trials of each task in an iteration, side by side. With null, short episodes get several."""
    rate: Positive = 3e-3
    """Adam's rate."""
    decay_iterations: Natural = 200
    """Iterations of that rate's linear fall to a tenth, where it stays; 0 for no fall."""
    epochs: Annotated[Count, Field(le=1000)] = 2
    """Passes over an iteration's trials."""
    minibatches: Annotated[Count, Field(le=1000)] = 8
    """Adam steps in each pass."""
    sequence_length: Count = 25
    """Steps that a gradient reaches back through the GRU."""
    clip: Positive = 0.2
    """How far π / π_old may stray from 1 before a sample stops counting."""
    entropy: NonNegative = 0.0
    """Bonus on the policy's entropy."""
    wait_out_episodes: bool = False
    """Discount an episode that ends early as if it had lasted until the horizon."""

    @property
    def shared_keys(self) -> set[str]:
        return {"policy", "advantage"}

    def trained_steps(self, config: Config) -> int:
        return config.train.episodes - 1

    def lanes_and_episodes(self, config: Config, horizon: int) -> tuple[int, int]:
        episodes = config.train.episodes
        return self.trials or math.ceil(STEPS_OF_A_TASK / (episodes * horizon)), episodes

    def check(self, config: Config) -> None:
        if config.policy.module:
            raise ValueError(
                f"algo={self.name} has a recurrent network of its own. Leave policy.module out, "
                "and size it with algo.memory and policy.hidden."
            )


@dataclass(frozen=True)
class RecurrentActor(Actor):
    """Its carry is the GRU's state."""

    network: RecurrentNetwork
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


class Trials(NamedTuple):
    """[trial, step, ...], with a trial's episodes end to end and all padding after them."""

    inputs: Tensor
    actions: Tensor
    rewards: Tensor
    mask: Tensor
    waits: Tensor
    """At an episode's last step, how many were left until the horizon."""


class Sequences(NamedTuple):
    """[sequence, time, ...] pieces of trials, as PPO reads them."""

    inputs: Tensor
    actions: Tensor
    mask: Tensor
    log_probs: Tensor
    advantages: Tensor
    value_targets: Tensor

    def at(self, index: Any) -> "Sequences":
        return Sequences(*(field[index] for field in self))


class Rl2(Algorithm):
    settings_class = Rl2Settings

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.settings = cast(Rl2Settings, self.config.algo)
        self.network = RecurrentNetwork(self.config.policy, self.spaces, self.settings.memory)

    def initial_state(self, key: Key) -> State:
        weights = to_device(self.network.initial_weights(), self.device)
        return {
            "network": weights,
            "adam": zero_moments(weights),
            "adam_steps": torch.zeros(1, dtype=torch.int64),
            "normaliser": initial_normaliser(
                self.config.policy, self.env.observation_scale
            ).state(),
            "reward_normaliser": Normaliser.fixed(np.ones(1)).state(),
            "value_normaliser": Normaliser.fixed(np.ones(1)).state(),
        }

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
                state = self._ppo_step(state, sequences.at(chosen), first[chosen], key.iteration)
            states = self._states(state["network"], trials.inputs)

        new: Any = self.network.heads(state["network"], states, trials.inputs)[0]
        if not math.isfinite(kl := old.kl(new).view_as(values)[trials.mask].mean().item()):
            raise UserError("Training diverged. Start a new run with a lower algo.rate.")
        return state | self._normalisers_after(actor, played) | value_normaliser, {"kl": kl}

    def adapt(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], lanes: int, key: Key
    ) -> Iterator[Stage]:
        """Each lane is a trial, and each stage its next episode."""
        fresh = self.actor(state)
        actor: Actor = fresh
        for episodes_used in itertools.count():
            played = rollouts.collect(actor, tasks, lanes, 1, key)
            yield Stage(episodes_used, actor, played)
            actor, key = Continued(fresh, played.memory), key.next_batch()

    def lanes_and_steps(self, logged: int, steps: int | None) -> tuple[int, int]:
        if (steps or 0) > logged:
            raise UserError(f"Each of RL²'s steps takes an episode. Give {steps}, or fewer steps.")
        return 1, logged if steps is None else steps

    def actor(self, state: State) -> RecurrentActor:
        weights = {name: state["network"][name] for name in ("memory", "policy")}
        normalisers = (
            Normaliser.of_state(state[name]) for name in ("normaliser", "reward_normaliser")
        )
        return RecurrentActor(
            self.network, mapped(lambda x: x.cpu().numpy(), weights), *normalisers
        )

    def trials(self, actor: RecurrentActor, played: Trajectories) -> Trials:
        lengths = played.mask.sum((2, 3)).reshape(-1, 1)
        length = min(self.settings.sequence_length, lengths.max())
        mask = np.arange(math.ceil(lengths.max() / length) * length) < lengths

        def packed(array: Array) -> Array:
            steps = np.zeros((*mask.shape, *array.shape[played.mask.ndim :]), array.dtype)
            steps[mask] = array[played.mask]
            return steps

        actions, rewards = packed(played.actions), packed(played.rewards)
        last_action, last_reward = (
            np.concatenate([np.zeros_like(x[:, :1]), x[:, :-1]], axis=1) for x in (actions, rewards)
        )
        starts = packed(np.broadcast_to(np.arange(played.mask.shape[-1]) == 0, played.mask.shape))
        inputs = actor.inputs(packed(played.observations), last_action, last_reward, starts)
        time, lasted = np.arange(played.mask.shape[-1]), played.mask.sum(-1, keepdims=True)
        waits = packed((time == lasted - 1) * (self.env.horizon - lasted))
        tensors = inputs, *map(torch.from_numpy, (actions, rewards, mask, waits))
        return Trials(*(tensor.to(self.device) for tensor in tensors))

    def replay(self, weights: Tree, trials: Trials) -> tuple[Tensor, Distribution, Tensor]:
        """The GRU's states, the policy and the critic's outputs at every step, all at once."""
        states = self._states(weights, trials.inputs)
        policy, values = self.network.heads(weights, states, trials.inputs)
        return states, policy, values.view_as(trials.mask)

    def update_bytes(self, tasks: int, steps: int, is_training: bool) -> int:
        widths = 3 * self.settings.memory + sum(self.config.policy.hidden)
        return is_training * 4 * ACTIVATION_COPIES * tasks * steps * widths

    def _cut(self, steps: Tensor) -> Tensor:
        """[sequence, time, ...] from [trial, step, ...]."""
        return steps.reshape(
            -1, min(self.settings.sequence_length, steps.shape[1]), *steps.shape[2:]
        )

    def _states(self, weights: Tree, inputs: Tensor) -> Tensor:
        def run(trials: slice) -> Tensor:
            own = inputs[trials]
            return self.network.states(weights, own.new_zeros(len(own), self.network.size), own)

        return torch.cat(self.pool.map(run, self.pool.slices(len(inputs), CHUNK_TRIALS)))

    def _targets(
        self, state: State, trials: Trials, outputs: Tensor
    ) -> tuple[Tensor, Tensor, Tree]:
        """Advantages across a trial's episodes, and the critic's standardised targets."""
        before, mask = Normaliser.of_state(state["value_normaliser"]), trials.mask
        values = (outputs.double() / before.scale.item() + before.mean.item()) * mask
        # Otherwise a fall only brings the next episode's rewards nearer, and costs nothing.
        waits = trials.waits if self.settings.wait_out_episodes else None
        rewards, settings = trials.rewards.double(), self.config.advantage
        advantages = generalised_advantages(rewards, values, settings, waits)
        returns = advantages + values
        after = before.after_seeing([before(returns[mask][:, None].cpu().numpy())], MIN_VARIANCE)
        targets = (returns - after.mean.item()) * after.scale.item()
        advantages = standardised(advantages[None], mask[None])[0]
        return advantages.float(), targets.float(), {"value_normaliser": after.state()}

    def _ppo_step(self, state: State, minibatch: Sequences, first: Tensor, iteration: int) -> State:
        settings, vector = self.settings, as_vector(state["network"])
        chunks = self.pool.slices(len(first), CHUNK_STEPS // minibatch.mask.shape[1])
        gradients = self.pool.map(
            lambda chunk: self._gradient(
                vector, state["network"], minibatch.at(chunk), first[chunk]
            ),
            chunks,
        )
        gradient = torch.stack(gradients).sum(0) / minibatch.mask.sum()
        gradient *= (MAX_GRADIENT_NORM / gradient.norm()).clamp(max=1)

        fallen = min(1, (iteration - 1) / (settings.decay_iterations or math.inf))
        rate, steps = settings.rate * (1 - (1 - FINAL_RATE_SHARE) * fallen), state["adam_steps"] + 1
        vector, moments = adam_step(vector, gradient, state["adam"], int(steps), rate)
        weights = from_vector(vector, state["network"], copy=True)
        return state | {"network": weights, "adam": moments, "adam_steps": steps}

    def _gradient(self, vector: Tensor, like: Tree, part: Sequences, first: Tensor) -> Tensor:
        """Of PPO's loss, summed over the real steps."""
        weights = from_vector(vector := vector.clone().requires_grad_(), like)
        states = self.network.states(weights, first, part.inputs)
        policy, values = self.network.heads(weights, states, part.inputs)
        _, actions, mask, log_probs, advantages, targets = (x.flatten(0, 1)[None] for x in part)
        ratios = torch.where(mask, policy.log_prob(actions) - log_probs, 0).exp()
        losses = (
            VALUE_WEIGHT * (values - targets).square()
            - clipped_objective(ratios, advantages, self.settings.clip)
            - self.settings.entropy * policy.entropy()
        )
        return torch.autograd.grad((losses * mask).sum(), vector)[0]

    def _normalisers_after(self, actor: RecurrentActor, played: Trajectories) -> Tree:
        rewards = actor.rewards(played.rewards[played.mask][:, None])
        after = {"reward_normaliser": actor.rewards.after_seeing([rewards], MIN_VARIANCE)}
        if self.config.policy.observations == "running":
            seen = actor.observations(played.observations[played.mask])
            after["normaliser"] = actor.observations.after_seeing([seen])
        return {name: normaliser.state() for name, normaliser in after.items()}


ALGORITHM = Rl2
