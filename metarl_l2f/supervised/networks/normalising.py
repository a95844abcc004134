"""Batch norm of channels-last images, in forms whose second derivatives are quick."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

EPSILON = 1e-5


def batch_norm(images: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """By the batch's own statistics. Unlike functional.batch_norm, it takes a lone value."""
    # As [pixel, channel], since torch's second derivative sums over other axes one at a time.
    pixels = images.movedim(1, -1)
    rows = torch.batch_norm(
        pixels.flatten(0, 2), scale, shift, None, None, True, 0.0, EPSILON, True
    )
    return rows.view(pixels.shape).movedim(-1, 1)


def normalised(images: Tensor, batch: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """By the statistics of another batch."""
    mean, variance = _Moments.apply(batch)
    gain = scale * (variance + EPSILON).rsqrt()
    return _affine(images, gain, torch.addcmul(shift, mean, gain, value=-1))


def _affine(images: Tensor, gain: Tensor, offset: Tensor) -> Tensor:
    return torch.addcmul(offset.view(-1, 1, 1), gain.view(-1, 1, 1), images)


class _Moments(Function):
    """Each channel's mean and biased variance, many times faster than torch.var_mean."""

    @staticmethod
    def forward(ctx: Any, images: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = torch.batch_norm_update_stats(images, None, None, 0.0)
        ctx.save_for_backward(images, mean)
        return mean, variance

    @staticmethod
    def backward(ctx: Any, of_mean: Tensor, of_variance: Tensor) -> Tensor:
        images, mean = ctx.saved_tensors
        count = images.numel() // len(mean)
        slope = of_variance * (2 / count)
        return _affine(images, slope, torch.addcmul(of_mean / count, slope, mean, value=-1))
