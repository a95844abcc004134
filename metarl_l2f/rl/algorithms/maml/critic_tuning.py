"""`eval.later_update=critic`: each task learns a Q-function from all its episodes so far.

A policy gradient sees only how the actions of one batch fared. A critic keeps what every batch has
shown, and says which way is better even where the policy has never gone far. Tasks share nothing.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from metarl_l2f.adaptation.adam import Descent
from metarl_l2f.common.tensors import (
    Parameters,
    for_each_entry,
    for_tasks,
    from_vector,
    of_tasks,
    to_device,
)
from metarl_l2f.envs.family import Array
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.policies.distributions import Gaussian
from metarl_l2f.policies.mlp import MLP
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.policies.policy import Policy
from metarl_l2f.rl.algorithm import Context
from metarl_l2f.rl.keys import Key, global_generators_from
from metarl_l2f.rl.trajectories import Trajectories
from metarl_l2f.rl.transitions import Transitions, transition_rows

# Adam steps after each batch: of the critic alone, and then of the critic and the policy.
CRITIC_STEPS, JOINT_STEPS, SAMPLES = 150, 150, 128
CRITIC_RATE, POLICY_RATE, TARGET_RATE = 3e-3, 1e-3, 0.05
CRITIC = PolicySettings(hidden=(64, 64))
# Rewards are divided by their mean size in the first episodes, and multiplied by this.
REWARD_SIZE = 0.3
# On the KL from the policy of the last batch, on the means, and on what of them is beyond ±1.
KL_WEIGHT, MEAN_WEIGHT, SATURATION_WEIGHT = 0.3, 0.03, 0.1
# A policy that succeeds less often than this keeps this share of its means.
ENOUGH_SUCCESS, KEPT_SHARE = 0.5, 0.3
CHUNK_TASKS = 10


def forgetting_failures(weights: Parameters, played: Trajectories) -> Parameters:
    """A policy that pushes the wrong way with all its strength never tries the right one."""
    if (succeeded := played.successes()) is None or "output.weight" not in weights:
        return weights
    shares = np.where(succeeded.mean((1, 2)) < ENOUGH_SUCCESS, KEPT_SHARE, 1)
    return weights | {
        name: own * for_each_entry(own.new_tensor(shares), own)
        for name, own in weights.items()
        if name.startswith("output.")
    }


class CriticTuner:
    def __init__(
        self,
        context: Context,
        policy: Policy,
        weights: Parameters,
        normaliser: Normaliser,
        key: Key,
    ) -> None:
        self._pool, tasks = context.pool, len(weights["log_std"])
        floor = max(context.config.eval.later_std, policy.settings.min_std)
        weights = weights | {"log_std": weights["log_std"].clamp(min=math.log(floor))}
        rngs = [key.from_task(task).for_algorithm() for task in range(tasks)]
        self._chunks = [
            (own, _Learner(context, policy, of_tasks(weights, own), normaliser, rngs[own]))
            for own in self._pool.slices(tasks, CHUNK_TASKS)
        ]

    def improved(self, batches: Sequence[Trajectories]) -> Parameters:
        """The weights after learning from these batches and all earlier ones."""
        parts = self._pool.map(
            lambda chunk: chunk[1].improved([one.of_tasks(chunk[0]) for one in batches]),
            self._chunks,
        )
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


class _Draws(NamedTuple):
    """[Adam step, task, sample, ...]."""

    rows: Tensor
    noise: Tensor


class _Learner:
    def __init__(
        self,
        context: Context,
        policy: Policy,
        weights: Parameters,
        normaliser: Normaliser,
        rngs: Sequence[np.random.Generator],
    ) -> None:
        self._spaces, self._device = context.env.spaces, context.pool.device
        self._policy, self._normaliser, self._rngs = policy, normaliser, rngs
        self._discount = context.config.advantage.discount
        self._network = MLP(CRITIC, self._spaces.features + 2 * self._spaces.action_size, 1)
        with global_generators_from(np.random.default_rng(0)):
            start = to_device(self._network.initial_weights(), self._device)
        self._critic = Descent(for_tasks(start, len(rngs)), CRITIC_RATE)
        self._actor = Descent({k: w for k, w in weights.items() if k != "log_std"}, POLICY_RATE)
        self._noise = {"log_std": weights["log_std"]}
        self._target = self._critic.vector.clone()
        self._rows: list[list[Array]] = [[] for _ in rngs]
        self._reward_scales = np.zeros(len(rngs))

    def improved(self, batches: Sequence[Trajectories]) -> Parameters:
        table, draws = self._remembered(batches)
        last, target = self._actor.finished()[0], from_vector(self._target, self._critic.constants)
        for step, (rows, noise) in enumerate(zip(*draws, strict=True)):
            sampled = Transitions.of_rows(table[rows], self._spaces)
            self._critic.step(self._critic.gradient(self._critic_loss(sampled, target, noise)))
            self._target.lerp_(self._critic.vector, TARGET_RATE)
            if step >= CRITIC_STEPS:
                loss = self._policy_loss(sampled.observations, last, noise)
                self._actor.step(self._actor.gradient(loss))
        return self._actor.finished()[0] | self._noise

    def _critic_loss(self, sampled: Transitions, target: Parameters, noise: Tensor) -> Tensor:
        seen, actions, rewards, following, terminated, _ = sampled
        next_actions = self._acting(self._actor.constants, following).sample(noise).clamp(-1, 1)
        aims = rewards + self._discount * (1 - terminated) * self._q(
            target, following, next_actions
        )
        values = self._q(self._critic.weights, seen, actions)
        return functional.smooth_l1_loss(values, aims, reduction="sum") / SAMPLES

    def _policy_loss(self, seen: Tensor, last: Parameters, noise: Tensor) -> Tensor:
        policy = self._acting(self._actor.weights, seen)
        drawn = policy.sample(noise)
        # The clip is detached, so that the critic's slope at a bound can pull a mean back in.
        actions = drawn + (drawn.clamp(-1, 1) - drawn).detach()
        losses = (
            KL_WEIGHT * self._acting(last, seen).kl(policy)
            + MEAN_WEIGHT * policy.mean.square().sum(-1)
            + SATURATION_WEIGHT * (policy.mean.abs() - 1).relu().square().sum(-1)
            - self._q(self._critic.constants, seen, actions)[..., 0]
        )
        return losses.sum() / SAMPLES

    def _acting(self, weights: Parameters, seen: Tensor) -> Gaussian:
        return cast(Gaussian, self._policy(weights | self._noise, seen))

    def _q(self, weights: Parameters, seen: Tensor, actions: Tensor) -> Tensor:
        return self._network(weights, torch.cat([seen, actions, actions * actions.abs()], dim=-1))

    def _remembered(self, batches: Sequence[Trajectories]) -> tuple[Tensor, _Draws]:
        """All tasks' rows, as the networks read them, and what each Adam step takes."""
        for played in batches:
            for kept, rows in zip(self._rows, transition_rows(played), strict=True):
                kept.append(rows)
        tables = [self._scaled(task) for task in range(len(self._rows))]
        ends, shape = np.cumsum([len(one) for one in tables]), (CRITIC_STEPS + JOINT_STEPS, SAMPLES)
        chosen = [
            rng.integers(end - len(table), end, shape)
            for rng, end, table in zip(self._rngs, ends, tables, strict=True)
        ]
        noise = [self._spaces.noise(rng, *shape) for rng in self._rngs]
        draws = (
            torch.from_numpy(np.stack(own, axis=1)).to(self._device) for own in (chosen, noise)
        )
        return torch.cat(tables).to(self._device), _Draws(*draws)

    def _scaled(self, task: int) -> Tensor:
        table = torch.from_numpy(np.concatenate(self._rows[task]))
        columns = Transitions.of_rows(table, self._spaces)
        for seen in (columns.observations, columns.next_observations):
            seen[:] = self._normaliser.in_torch()(seen)
        # Set once, by the first rewards other than zero, so that values keep their unit.
        if not self._reward_scales[task] and (size := columns.rewards.abs().mean().item()):
            self._reward_scales[task] = REWARD_SIZE / size
        columns.rewards.mul_(self._reward_scales[task])
        return table
