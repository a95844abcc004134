"""Adaptation, written once: every trainer, evaluation, video and diagnostic calls it.

*Meta-parameters* are what the outer loop learns, in groups: the `initial` weights θ, the
`attenuator`, learned inner `rates` and a user's `rule`. A trainer may keep other groups beside
them, which never adapt. *Weights* are a learner's, with a leading task axis. The caller owns the
loop over steps, because RL has to sample between them.
"""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.adaptation.config import AdaptationSettings, InnerLoopSettings
from metarl_l2f.adaptation.l2f import TaskEmbedding, choose_attenuator
from metarl_l2f.adaptation.rule import AdaptationRule, CheckedRule
from metarl_l2f.adaptation.steps import conditioned, initial_rates, rates_at
from metarl_l2f.common.tensors import Parameters, Tree, for_each_entry, for_tasks

Loss = Callable[[Parameters], Tensor]
"""[task] losses of [task, ...] weights."""
Line = Callable[[float | Tensor], Parameters]
"""The weights after a step, given a factor on its rate: one for all tasks, or one for each."""


class InnerLoop:
    def __init__(
        self,
        settings: AdaptationSettings,
        spared: Collection[str] = (),
        reads_rewards: bool = False,
    ) -> None:
        """A task's γ leaves the `spared` tensors alone."""
        self.settings = InnerLoopSettings.widened(settings)
        self._attenuator = choose_attenuator(self.settings, spared)
        self._rule = CheckedRule(settings) if settings.module else AdaptationRule()
        self.reads_gradients = settings.attenuation == "task" or self._rule.reads_gradients
        """Whether the starting point depends on an embedding of the task."""
        self._reads_rewards = reads_rewards
        # Rewards may lie far from zero, so with them the embedding is centred.
        self.embedding = TaskEmbedding(
            self.reads_gradients and settings.normalise_embedding, reads_rewards
        )

    def meta_parameters(self, initial: Parameters, embedding_size: int) -> Tree:
        """Fresh meta-parameters around initial weights."""
        attenuator = self._attenuator
        return {
            "initial": initial,
            "attenuator": attenuator.initial_parameters(initial, embedding_size)
            if attenuator
            else {},
            "rates": initial_rates(initial, self.settings),
            "rule": self._rule.parameters(initial),
        }

    def gamma(self, meta: Tree, embedding: Tensor) -> Tensor | None:
        """[task, layer] attenuation, if the method has any."""
        if self._attenuator is None:
            return None
        return self._attenuator.gamma(meta["attenuator"], embedding)

    def start(self, meta: Tree, embedding: Tensor, initial: Parameters | None = None) -> Parameters:
        """The weights that the first step starts from: θ, or each task's `initial`, attenuated."""
        weights = initial or for_tasks(meta["initial"], len(embedding))
        if self._attenuator:
            weights = self._attenuator.apply(meta["attenuator"], weights, embedding)
        by_layer = embedding[:, : len(weights)] if self._reads_rewards else embedding
        return self._rule.start(meta["rule"], weights, by_layer)

    def step(
        self,
        meta: Tree,
        weights: Parameters,
        loss: Loss,
        step: int,
        rate_factor: float = 1.0,
        noise: np.random.Generator | None = None,
    ) -> Parameters:
        """Every task's gradient step with this number, from 0; differentiable if weights are."""
        return self.line(meta, weights, loss, step, noise)(rate_factor)

    def line(
        self,
        meta: Tree,
        weights: Parameters,
        loss: Loss,
        step: int,
        noise: np.random.Generator | None = None,
    ) -> Line:
        """That step at any length, from one gradient."""
        gradients = task_gradients(weights, loss, differentiable=not self.settings.first_order)
        gradients = conditioned(gradients, self.settings, noise)
        gradients = self._rule.direction(meta["rule"], weights, gradients, step)
        rates, rate = rates_at(meta["rates"], step, self.settings), self.settings.inner_rate

        def moved(name: str, factor: float | Tensor) -> Tensor:
            weight, gradient = weights[name], gradients[name]
            if isinstance(factor, Tensor):
                gradient, factor = gradient * for_each_entry(factor, gradient), 1.0
            if rates:
                return weight.addcmul(gradient, rates[name], value=-factor)
            return weight.add(gradient, alpha=-rate * factor)

        return lambda factor: {name: moved(name, factor) for name in weights}

    def inner_loss(self, meta: Tree, weights: Parameters, losses: Tensor, batch: Any) -> Tensor:
        """What a user's rule makes of the [task] losses that a step descends."""
        adapted = {name: weights[name] for name in meta["initial"] if name in weights}
        return self._rule.inner_loss(meta["rule"], adapted, losses, batch)

    def outer_loss(self, meta: Tree, losses: Tensor, batch: Any) -> Tensor:
        """Likewise, of those after adapting."""
        return self._rule.outer_loss(meta["rule"], meta["initial"], losses, batch)


def task_gradients(weights: Parameters, loss: Loss, differentiable: bool = False) -> Parameters:
    """Each task's gradient. Tasks share no weights, so one backward pass of the sum gives all."""
    differentiable = differentiable and all(weight.requires_grad for weight in weights.values())
    if not differentiable:
        # Detached, so that the gradient is a constant to the outer loop and keeps no graph.
        weights = {name: weight.detach().requires_grad_() for name, weight in weights.items()}
    with torch.enable_grad():
        gradients = torch.autograd.grad(
            loss(weights).sum(),
            list(weights.values()),
            create_graph=differentiable,
            materialize_grads=True,
        )
    return dict(zip(weights, gradients, strict=True))


def shortened(
    before: Parameters, after: Parameters, accepts: Callable[[Parameters], Tensor], halvings: int
) -> Parameters:
    """Each task's step, halved until `accepts` holds for that task, or else not taken."""
    for halved in range(halvings + 1):
        with torch.no_grad():
            is_accepted = accepts(after)
        if is_accepted.all():
            break
        after = {
            name: torch.where(
                for_each_entry(is_accepted, weight),
                weight,
                (before[name] + weight) / 2 if halved < halvings else before[name],
            )
            for name, weight in after.items()
        }
    return after
