"""The outer update: an Adam step, with clipping and a cosine rate."""

import math

from torch import Tensor

from metarl_l2f.adaptation.adam import Adam, as_vector, copied_from
from metarl_l2f.adaptation.attenuation import Parameters
from metarl_l2f.supervised.config import TrainSettings

FINAL_RATE_SHARE = 0.01


def outer_step(
    adam: Adam, meta: Parameters, gradient: Tensor, iteration: int, settings: TrainSettings
) -> tuple[Parameters, Adam]:
    rate = outer_rate(settings, iteration)
    vector, adam = adam.step(as_vector(meta), _clipped(gradient, settings), iteration, rate)
    return copied_from(vector, meta), adam


def outer_rate(settings: TrainSettings, iteration: int) -> float:
    """It does not depend on train.iterations, so that a run can be extended."""
    if not settings.decay_iterations:
        return settings.rate
    progress = min(1, (iteration - 1) / settings.decay_iterations)
    cosine = (1 + math.cos(math.pi * progress)) / 2
    return settings.rate * (FINAL_RATE_SHARE + (1 - FINAL_RATE_SHARE) * cosine)


def _clipped(gradient: Tensor, settings: TrainSettings) -> Tensor:
    if settings.clip_value:
        gradient = gradient.clamp(-settings.clip_value, settings.clip_value)
    if settings.clip_norm:
        gradient = gradient * (settings.clip_norm / gradient.norm()).clamp_(max=1)
    return gradient
