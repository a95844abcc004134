"""Adaptation, written once: sampling, the outer update, evaluation and video all call it.

*Meta-parameters* are what the outer loop learns: the initialisation θ under `initial.` and the
attenuator's parameters under `attenuator.`. *Weights* are a learner's, with a leading task axis.
The caller owns the loop over steps, because RL has to sample between them.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from metarl_l2f.adaptation.attenuation import (
    Parameters,
    StaticAttenuator,
    TaskAttenuator,
    attenuate,
)
from metarl_l2f.adaptation.config import AdaptationSettings

Loss = Callable[[Parameters], Tensor]
"""[task] losses of [task, ...] weights."""

ATTENUATORS: dict[str, TaskAttenuator | StaticAttenuator] = {
    "task": TaskAttenuator(),
    "static": StaticAttenuator(),
}


class InnerLoop:
    def __init__(self, settings: AdaptationSettings) -> None:
        self.settings = settings
        self._attenuator = ATTENUATORS.get(settings.attenuation)

    @property
    def reads_gradients(self) -> bool:
        """Whether the starting point depends on an embedding of the task's gradients."""
        return self.settings.attenuation == "task"

    def meta_parameters(self, initial: Parameters) -> Parameters:
        """Fresh meta-parameters around one set of initial weights."""
        meta = {f"initial.{name}": weight for name, weight in initial.items()}
        if self._attenuator:
            parameters = self._attenuator.initial_parameters(len(initial))
            meta |= {f"attenuator.{name}": value for name, value in parameters.items()}
        return meta

    def layers(self, meta: Parameters) -> list[str]:
        return list(_section(meta, "initial."))

    def initialisation(self, meta: Parameters, tasks: int) -> Parameters:
        """θ for every task, before any attenuation."""
        return {name: w.expand(tasks, *w.shape) for name, w in _section(meta, "initial.").items()}

    def gamma(self, meta: Parameters, embedding: Tensor) -> Tensor | None:
        """[task, layer] attenuation, if the method has any."""
        if self._attenuator is None:
            return None
        return self._attenuator(_section(meta, "attenuator."), embedding)

    def start(self, meta: Parameters, embedding: Tensor) -> Parameters:
        """The weights that the first step starts from. `embedding` is [task, layer]."""
        weights = self.initialisation(meta, len(embedding))
        gamma = self.gamma(meta, embedding)
        return weights if gamma is None else attenuate(weights, gamma)

    def step(self, weights: Parameters, loss: Loss, rate_factor: float = 1.0) -> Parameters:
        """One gradient step for every task, differentiable if the weights are."""
        gradients = task_gradients(weights, loss, differentiable=not self.settings.first_order)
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


def _section(meta: Parameters, prefix: str) -> Parameters:
    return {name.removeprefix(prefix): v for name, v in meta.items() if name.startswith(prefix)}
