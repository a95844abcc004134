"""The outer update: Adam on all meta-parameters as one vector, with clipping and a cosine rate."""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor

from metarl_l2f.adaptation.attenuation import Parameters
from metarl_l2f.supervised.config import TrainSettings

BETAS, EPSILON = (0.9, 0.999), 1e-8
FINAL_RATE_SHARE = 0.01


class Adam(NamedTuple):
    """Its moments are values, so an interrupted step leaves nothing half changed."""

    mean: Tensor
    mean_square: Tensor

    @classmethod
    def fresh(cls, meta: Parameters) -> Self:
        zeros = torch.zeros_like(as_vector(meta))
        return cls(zeros, zeros)

    def step(
        self, meta: Parameters, gradient: Tensor, iteration: int, settings: TrainSettings
    ) -> tuple[Parameters, Self]:
        gradient = _clipped(gradient, settings)
        mean = self.mean.lerp(gradient, 1 - BETAS[0])
        mean_square = self.mean_square.lerp(gradient.square(), 1 - BETAS[1])
        scale = (mean_square / (1 - BETAS[1] ** iteration)).sqrt_().add_(EPSILON)
        size = outer_rate(settings, iteration) / (1 - BETAS[0] ** iteration)
        vector = as_vector(meta).addcdiv_(mean, scale, value=-size)
        # Copies, since rounding depends on alignment, which must be that of a resumed run.
        pieces = torch.ops.aten.split_with_sizes_copy(vector, [v.numel() for v in meta.values()])
        stepped = {
            name: piece.view_as(meta[name]) for name, piece in zip(meta, pieces, strict=True)
        }
        return stepped, type(self)(mean, mean_square)


def outer_rate(settings: TrainSettings, iteration: int) -> float:
    """It does not depend on train.iterations, so that a run can be extended."""
    if not settings.decay_iterations:
        return settings.rate
    progress = min(1, (iteration - 1) / settings.decay_iterations)
    cosine = (1 + math.cos(math.pi * progress)) / 2
    return settings.rate * (FINAL_RATE_SHARE + (1 - FINAL_RATE_SHARE) * cosine)


def as_vector(parameters: Parameters) -> Tensor:
    return torch.cat([value.flatten() for value in parameters.values()])


def _clipped(gradient: Tensor, settings: TrainSettings) -> Tensor:
    if settings.clip_value:
        gradient = gradient.clamp(-settings.clip_value, settings.clip_value)
    if settings.clip_norm:
        gradient = gradient * (settings.clip_norm / gradient.norm()).clamp_(max=1)
    return gradient
