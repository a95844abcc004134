"""Adaptation, written once: every trainer, evaluation, video and diagnostic calls it.

*Meta-parameters* are what the outer loop learns: the initialisation θ under `initial.`, the
attenuator's parameters under `attenuator.`, learned inner rates under `rates.` and those of a
user's rule under `rule.`. A trainer may keep others beside them, which never adapt. *Weights* are
a learner's, with a leading task axis. The caller owns the loop over steps, because RL has to
sample between them.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.adaptation.attenuation import Parameters, choose_attenuator
from metarl_l2f.adaptation.config import AdaptationSettings, InnerLoopSettings
from metarl_l2f.adaptation.rule import AdaptationRule, CheckedRule
from metarl_l2f.adaptation.steps import conditioned, initial_rates, rates_at

Loss = Callable[[Parameters], Tensor]
"""[task] losses of [task, ...] weights."""


class InnerLoop:
    def __init__(self, settings: AdaptationSettings) -> None:
        self.settings = InnerLoopSettings.widened(settings)
        self._attenuator = choose_attenuator(self.settings)
        self._rule = CheckedRule(settings) if settings.module else AdaptationRule()

    @property
    def reads_gradients(self) -> bool:
        """Whether the starting point depends on an embedding of the task."""
        return self.settings.attenuation == "task" or self._rule.reads_gradients

    def meta_parameters(self, initial: Parameters, embedding_size: int | None = None) -> Parameters:
        """Fresh meta-parameters around initial weights. An embedding has an entry for each."""
        meta = prefixed("initial.", initial)
        if self._attenuator:
            size = embedding_size or len(initial)
            meta |= prefixed("attenuator.", self._attenuator.initial_parameters(initial, size))
        meta |= prefixed("rates.", initial_rates(initial, self.settings))
        return meta | prefixed("rule.", self._rule.parameters(initial))

    def layers(self, meta: Parameters) -> list[str]:
        return list(section(meta, "initial."))

    def initialisation(self, meta: Parameters, tasks: int) -> Parameters:
        """θ for every task, before any attenuation."""
        return for_tasks(section(meta, "initial."), tasks)

    def gamma(self, meta: Parameters, embedding: Tensor) -> Tensor | None:
        """[task, layer] attenuation, if the method has any."""
        if self._attenuator is None:
            return None
        return self._attenuator.gamma(section(meta, "attenuator."), embedding)

    def start(
        self, meta: Parameters, embedding: Tensor, initial: Parameters | None = None
    ) -> Parameters:
        """The weights that the first step starts from: θ, or each task's `initial`, attenuated."""
        weights = initial or self.initialisation(meta, len(embedding))
        if self._attenuator:
            weights = self._attenuator.apply(section(meta, "attenuator."), weights, embedding)
        return self._rule.start(section(meta, "rule."), weights, embedding)

    def step(
        self,
        meta: Parameters,
        weights: Parameters,
        loss: Loss,
        step: int,
        rate_factor: float = 1.0,
        noise: np.random.Generator | None = None,
    ) -> Parameters:
        """Every task's gradient step with this number, from 0; differentiable if weights are."""
        gradients = task_gradients(weights, loss, differentiable=not self.settings.first_order)
        gradients = conditioned(gradients, self.settings, noise)
        gradients = self._rule.direction(section(meta, "rule."), weights, gradients, step)
        if rates := rates_at(section(meta, "rates."), step, self.settings):
            return {
                name: weight.addcmul(gradients[name], rates[name], value=-rate_factor)
                for name, weight in weights.items()
            }
        rate = self.settings.inner_rate * rate_factor
        return {name: weight.add(gradients[name], alpha=-rate) for name, weight in weights.items()}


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
                is_accepted.view(-1, *[1] * (weight.ndim - 1)),
                weight,
                (before[name] + weight) / 2 if halved < halvings else before[name],
            )
            for name, weight in after.items()
        }
    return after


def section(meta: Parameters, prefix: str) -> Parameters:
    return {name.removeprefix(prefix): v for name, v in meta.items() if name.startswith(prefix)}


def prefixed(prefix: str, parameters: Parameters) -> Parameters:
    return {prefix + name: value for name, value in parameters.items()}


def for_tasks(parameters: Parameters, tasks: int) -> Parameters:
    """The same values for every task, without copies."""
    return {name: value.expand(tasks, *value.shape) for name, value in parameters.items()}
