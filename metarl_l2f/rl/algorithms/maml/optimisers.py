"""The outer update. Each gives its outcome, and what it keeps in the state for the next."""

import math
from typing import NamedTuple

from metarl_l2f.adaptation.adam import adam_step, zero_moments
from metarl_l2f.common.tensors import Tree
from metarl_l2f.rl.algorithms.maml.objective import MetaObjective
from metarl_l2f.rl.config import PrompSettings
from metarl_l2f.rl.maths.trpo import NO_GRADIENT, Outcome, TrpoSettings, trpo_step


class Trpo(NamedTuple):
    settings: TrpoSettings

    @property
    def hessian_fraction(self) -> float | None:
        return self.settings.hessian_fraction

    def initial_state(self, meta: Tree) -> Tree:
        return {}

    def step(self, objective: MetaObjective, state: Tree, iteration: int) -> tuple[Outcome, Tree]:
        return trpo_step(objective, self.settings), {}


class Promp(NamedTuple):
    """A few Adam steps on one iteration's episodes."""

    settings: PrompSettings
    hessian_fraction: None = None

    def initial_state(self, meta: Tree) -> Tree:
        return {"adam": zero_moments(meta)}

    def step(self, objective: MetaObjective, state: Tree, iteration: int) -> tuple[Outcome, Tree]:
        if not objective.gradient.any():
            return Outcome(objective.parameters, refusal=NO_GRADIENT), {}
        parameters, moments, epochs = objective.parameters, state["adam"], self.settings.epochs
        for epoch in range(epochs):
            gradient = objective.gradient_at(parameters) if epoch else objective.gradient
            number = (iteration - 1) * epochs + epoch + 1
            parameters, moments = adam_step(
                parameters, gradient, moments, number, self.settings.rate
            )
        loss, kl = objective.loss_and_kl(parameters).tolist()
        if not math.isfinite(loss + kl):
            refusal = "rejected: the loss is not finite after the steps; lower promp.rate"
            return Outcome(objective.parameters, refusal=refusal), {}
        return Outcome(parameters, kl), {"adam": moments}
