"""Steps that nothing differentiates through, and that can so be stronger than a gradient's.

They act on the plain policy that a task's weights amount to. Tasks share nothing.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.adaptation.adam import adam_step, zero_moments
from metarl_l2f.common.pool import TaskPool
from metarl_l2f.common.tensors import Parameters, as_vector, from_vector, of_tasks
from metarl_l2f.envs.family import Array
from metarl_l2f.policies.distributions import Gaussian
from metarl_l2f.policies.policy import Policy
from metarl_l2f.rl.algorithm import Actor, Extras
from metarl_l2f.rl.algorithms.maml.batches import Batch
from metarl_l2f.rl.config import EvalSettings
from metarl_l2f.rl.maths.ppo import clipped_objective
from metarl_l2f.rl.maths.trpo import Product, TrpoSettings, trpo_step

DAMPING = 0.01
ADAM_RATE, CLIP, MINIBATCHES, CLONING_STEPS = 2e-3, 0.3, 4, 300


@dataclass(frozen=True)
class CorrelatedNoise(Actor):
    """Its carry is its last noise. Each step's keeps the spread that the policy gives it."""

    actor: Actor
    correlation: float
    outputs: int

    def initial_carry(self, lanes: tuple[int, int]) -> Array:
        return np.zeros((*lanes, self.outputs), np.float32)

    def act(self, carry: Array, *inputs: Array) -> tuple[Array, Array, Extras]:
        observation, last_action, last_reward, starts, fresh = inputs
        blended = self.correlation * carry + math.sqrt(1 - self.correlation**2) * fresh
        noise = np.where(starts[..., None], fresh, blended)
        action, _, extras = self.actor.act(
            carry[..., :0], observation, last_action, last_reward, starts, noise
        )
        return action, noise, extras

    def of_tasks(self, tasks: slice) -> Actor:
        return replace(self, actor=self.actor.of_tasks(tasks))


@dataclass(frozen=True)
class FineTuner:
    policy: Policy
    settings: EvalSettings
    pool: TaskPool

    def improved(self, weights: Parameters, batch: Batch) -> Parameters:
        update = self._natural if self.settings.later_update == "natural" else self._ppo
        weights = self._for_each_task(update, weights, batch)
        if "log_std" not in weights:
            return weights
        # Below the policy's own floor a deviation has no gradient, and could never rise again.
        floor = max(self.settings.later_std, self.policy.settings.min_std)
        return weights | {"log_std": weights["log_std"].clamp(min=math.log(floor))}

    def cloned(self, weights: Parameters, demonstrations: Batch) -> Parameters:
        """Fitted to the demonstrated actions, with the noise left as it is."""
        return self._for_each_task(self._clone, weights, demonstrations)

    def _for_each_task(
        self, update: Callable[[Parameters, Batch], Parameters], weights: Parameters, batch: Batch
    ) -> Parameters:
        def of_task(task: int) -> Parameters:
            own = slice(task, task + 1)
            padded = batch.of_tasks(own)
            return update(of_tasks(weights, own), padded.at(np.s_[:, padded.sample_weights[0] > 0]))

        parts = self.pool.map(of_task, range(batch.size[0]))
        return {name: torch.cat([part[name] for part in parts]) for name in weights}

    def _natural(self, weights: Parameters, batch: Batch) -> Parameters:
        limits = TrpoSettings(max_kl=self.settings.later_kl, fisher_fraction=1, damping=DAMPING)
        outcome = trpo_step(_Surrogate(self.policy, weights, batch), limits)
        return from_vector(outcome.parameters, weights)

    def _ppo(self, weights: Parameters, batch: Batch) -> Parameters:
        def loss(own: Parameters, step: int) -> Tensor:
            part = batch.at(np.s_[:, step % MINIBATCHES :: MINIBATCHES])
            ratios = part.ratios(self.policy(own, part.inputs))
            return -part.mean(clipped_objective(ratios, part.advantages, CLIP))

        return _descended(loss, weights, self.settings.later_epochs * MINIBATCHES)

    def _clone(self, weights: Parameters, batch: Batch) -> Parameters:
        def loss(own: Parameters, step: int) -> Tensor:
            policy = self.policy(own, batch.inputs)
            assert isinstance(policy, Gaussian)
            return batch.mean((policy.mean - batch.actions).square().sum(-1))

        return _descended(loss, weights, CLONING_STEPS)


def _descended(
    loss: Callable[[Parameters, int], Tensor], weights: Parameters, steps: int
) -> Parameters:
    vector, moments = as_vector(weights), zero_moments(weights)
    for step in range(steps):
        leaf = vector.clone().requires_grad_()
        (gradient,) = torch.autograd.grad(loss(from_vector(leaf, weights), step), leaf)
        vector, moments = adam_step(vector, gradient, moments, step + 1, ADAM_RATE)
    return from_vector(vector, weights)


class _Surrogate:
    """A `trpo.Problem` in one task's weights."""

    def __init__(self, policy: Policy, weights: Parameters, batch: Batch) -> None:
        self._policy, self._like, self._batch = policy, weights, batch
        self._old: Any = policy(weights, batch.inputs)
        self.parameters = as_vector(weights)
        self._leaf = self.parameters.clone().requires_grad_()
        loss, self._kl = self._measure(self._leaf)
        (self.gradient,) = torch.autograd.grad(loss, self._leaf, retain_graph=True)
        self.loss = loss.detach()  # detached, since it is only compared

    def fisher(self, fraction: float) -> Product:
        (slope,) = torch.autograd.grad(self._kl, self._leaf, create_graph=True)
        along = partial(torch.autograd.grad, slope, self._leaf, retain_graph=True)
        return lambda vector: along(vector)[0]

    def loss_and_kl(self, parameters: Tensor) -> Tensor:
        return torch.cat(self._measure(parameters))

    def _measure(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        batch = self._batch
        new = self._policy(from_vector(parameters, self._like), batch.inputs)
        return batch.policy_loss(batch.ratios(new)), batch.mean(self._old.kl(new))
