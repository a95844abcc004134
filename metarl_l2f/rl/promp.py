"""ProMP's outer update: a few Adam steps on one iteration's episodes."""

import math

from metarl_l2f.adaptation.adam import Adam
from metarl_l2f.rl.config import PrompSettings
from metarl_l2f.rl.objective import MetaObjective
from metarl_l2f.rl.trpo import NO_GRADIENT, Outcome


def promp_step(
    objective: MetaObjective, adam: Adam, iteration: int, settings: PrompSettings
) -> tuple[Outcome, Adam]:
    if not objective.gradient.any():
        return Outcome(objective.parameters, refusal=NO_GRADIENT), adam
    parameters, stepped = objective.parameters, adam
    for epoch in range(settings.epochs):
        gradient = objective.gradient_at(parameters) if epoch else objective.gradient
        number = (iteration - 1) * settings.epochs + epoch + 1
        parameters, stepped = stepped.step(parameters, gradient, number, settings.rate)
    loss, kl = objective.loss_and_kl(parameters).tolist()
    if not math.isfinite(loss + kl):
        refusal = "rejected: the loss is not finite after the steps; lower promp.rate"
        return Outcome(objective.parameters, refusal=refusal), adam
    return Outcome(parameters, kl), stepped
