"""PPO on whole trials, so that early episodes learn to explore for the later ones."""

import math
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from metarl_l2f.adaptation.adam import adam_step, zero_moments
from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import Count, NonNegative, Positive
from metarl_l2f.common.tensors import Tree, as_vector, from_vector, mapped, to_device
from metarl_l2f.envs.family import Array
from metarl_l2f.policies.distributions import Distribution
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.policies.recurrent import Recurrent
from metarl_l2f.rl.algorithm import Metrics, State
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.maths.advantages import generalised_advantages, standardised
from metarl_l2f.rl.maths.ppo import clipped_objective
from metarl_l2f.rl.trajectories import Trajectories
from metarl_l2f.rl.trials.actor import RecurrentActor
from metarl_l2f.rl.trials.algorithm import MIN_VARIANCE, TrialAlgorithm, TrialSettings

VALUE_WEIGHT, MAX_GRADIENT_NORM = 0.5, 0.5
# A thread takes about this many steps of a minibatch, or this many whole trials.
CHUNK_STEPS, CHUNK_TRIALS = 1600, 32
# With fewer in an iteration, as in one trial of a bandit, PPO follows noise.
STEPS_OF_A_TASK = 32
# Of the network's activations at every step, as benchmarks/memory.py checks it.
ACTIVATION_COPIES = 2


class PpoSettings(TrialSettings):
    memory: Annotated[Count, Field(le=4096)] = 64
    """Units of the GRU. policy.hidden shapes the policy's and the critic's heads."""
    trials: Count | None = 1
    """Trials of each task in an iteration, side by side. With null, short episodes get several."""
    rate: Positive = 3e-3
    """Adam's rate."""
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

    def lanes_and_episodes(self, config: Config, horizon: int) -> tuple[int, int]:
        episodes = config.train.episodes
        return self.trials or math.ceil(STEPS_OF_A_TASK / (episodes * horizon)), episodes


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


class TrialPpo(TrialAlgorithm):
    """The state's `network` is what PPO trains."""

    settings: PpoSettings
    network: Recurrent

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

    def update_bytes(self, tasks: int, steps: int, is_training: bool) -> int:
        widths = 3 * self.network.size + sum(self.config.policy.hidden)
        return is_training * 4 * ACTIVATION_COPIES * tasks * steps * widths

    def _initial_state(self, weights: Tree) -> State:
        weights = to_device(weights, self.device)
        return {
            "network": weights,
            "adam": zero_moments(weights),
            "adam_steps": torch.zeros(1, dtype=torch.int64),
            **self._initial_normalisers(),
            "value_normaliser": Normaliser.fixed(np.ones(1)).state(),
        }

    def _actor_with(self, state: State, weights: Tree) -> RecurrentActor:
        normalisers = (
            Normaliser.of_state(state[name]) for name in ("normaliser", "reward_normaliser")
        )
        return RecurrentActor(
            self.network, mapped(lambda x: x.cpu().numpy(), weights), *normalisers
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

    def _ppo_step(
        self,
        state: State,
        mask: Tensor,
        gradient_of: Callable[[Tensor, slice], Tensor],
        iteration: int,
    ) -> State:
        """`gradient_of` takes the weights as a vector, and a chunk of this mask's minibatch."""
        vector, chunks = (
            as_vector(state["network"]),
            self.pool.slices(len(mask), CHUNK_STEPS // mask.shape[1]),
        )
        gradients = self.pool.map(lambda chunk: gradient_of(vector, chunk), chunks)
        gradient = torch.stack(gradients).sum(0) / mask.sum()
        gradient *= (MAX_GRADIENT_NORM / gradient.norm()).clamp(max=1)

        rate = self.settings.rate * self.settings.rate_share(iteration)
        steps = state["adam_steps"] + 1
        vector, moments = adam_step(vector, gradient, state["adam"], int(steps), rate)
        weights = from_vector(vector, state["network"], copy=True)
        return state | {"network": weights, "adam": moments, "adam_steps": steps}

    def _loss(self, policy: Distribution, values: Tensor, part: Sequences) -> Tensor:
        """PPO's, summed over the real steps. The first two are [1, sample, ...]."""
        _, actions, mask, log_probs, advantages, targets = (x.flatten(0, 1)[None] for x in part)
        ratios = torch.where(mask, policy.log_prob(actions) - log_probs, 0).exp()
        losses = (
            VALUE_WEIGHT * (values - targets).square()
            - clipped_objective(ratios, advantages, self.settings.clip)
            - self.settings.entropy * policy.entropy()
        )
        return (losses * mask).sum()

    def _metrics(self, old: Any, new: Any, mask: Tensor) -> Metrics:
        if not math.isfinite(kl := old.kl(new).view_as(mask)[mask].mean().item()):
            raise UserError("Training diverged. Start a new run with a lower algo.rate.")
        return {"kl": kl}
