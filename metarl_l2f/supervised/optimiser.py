"""The outer update: an Adam step, with weight decay, clipping and a falling rate."""

import math

import torch
from torch import Tensor

from metarl_l2f.adaptation.adam import adam_step, steady_moments
from metarl_l2f.common.tensors import Parameters, as_vector, from_vector
from metarl_l2f.supervised.config import TrainSettings

FINAL_RATE_SHARE = 0.01


def outer_step(
    moments: Parameters, meta: Parameters, gradient: Tensor, iteration: int, settings: TrainSettings
) -> tuple[Parameters, Parameters]:
    gradient = _clipped(_decayed(gradient, meta, settings.weight_decay), meta, settings)
    # A snapshot has no moments, and zeros would make the next step too long.
    moments = moments or steady_moments(gradient, iteration - 1)
    rate = outer_rate(settings, iteration)
    vector, moments = adam_step(as_vector(meta), gradient, moments, iteration, rate)
    return from_vector(vector, meta, copy=True), moments


def outer_rate(settings: TrainSettings, iteration: int) -> float:
    """An extended run goes on at the rate that a run of its new length would have there."""
    drops = (iteration - 1) // settings.drop_every if settings.drop_every else 0
    rate = settings.rate * settings.drop_factor**drops
    if settings.decay_iterations == 0:
        return rate
    progress = min(1, (iteration - 1) / (settings.decay_iterations or settings.iterations))
    cosine = (1 + math.cos(math.pi * progress)) / 2
    return rate * (FINAL_RATE_SHARE + (1 - FINAL_RATE_SHARE) * cosine)


def _decayed(gradient: Tensor, meta: Parameters, decay: float) -> Tensor:
    if not decay:
        return gradient
    penalised = {
        name: value * (name.startswith(("initial.", "fixed.")) and value.ndim > 1)
        for name, value in meta.items()
    }
    return gradient.add(as_vector(penalised), alpha=decay)


def _clipped(gradient: Tensor, meta: Parameters, settings: TrainSettings) -> Tensor:
    if settings.clip_value:
        gradient = gradient.clamp(-settings.clip_value, settings.clip_value)
    if settings.clip_tensor_norm:
        pieces = gradient.split([value.numel() for value in meta.values()])
        gradient = torch.cat([_no_longer(piece, settings.clip_tensor_norm) for piece in pieces])
    return _no_longer(gradient, settings.clip_norm) if settings.clip_norm else gradient


def _no_longer(vector: Tensor, length: float) -> Tensor:
    return vector * (length / vector.norm()).clamp_(max=1)
