"""Advantages for [task, episode, time] rewards. Nothing is shared between tasks."""

import torch
from torch import Tensor

from metarl_l2f.common.settings import Fraction, Settings

RIDGE = 1e-5
# Keeps the system solvable when a column is so large that RIDGE is lost in its rounding.
RELATIVE_RIDGE = 1e-13
INPUT_LIMIT = 10.0
# A linear fit on more inputs than this (pixels, say) is slow and reproduces the returns exactly.
MAX_BASELINE_INPUTS = 256


class AdvantageSettings(Settings):
    discount: Fraction = 0.99
    """Discount on later rewards. Reported returns are undiscounted."""
    gae_lambda: Fraction = 1.0
    """λ of generalised advantage estimation."""


def generalised_advantages(
    rewards: Tensor, values: Tensor, settings: AdvantageSettings, waits: Tensor | None = None
) -> Tensor:
    """GAE along the last axis. Both are zero on the padding, and so is the value after the end.

    `waits` counts steps without reward that pass between each step and the next.
    """
    discount = settings.discount if waits is None else settings.discount ** (1 + waits.double())
    next_values = torch.nn.functional.pad(values[..., 1:], (0, 1))
    errors = rewards + discount * next_values - values
    return discounted_sums(errors, discount * settings.gae_lambda)


def advantages(
    inputs: Tensor, rewards: Tensor, mask: Tensor, settings: AdvantageSettings
) -> Tensor:
    """GAE against a linear baseline, standardised for each task, and zero on the padding.

    `inputs` must be zero on the padding. The value after an episode's last step is zero, at a
    time-out too, as in MAML's code.
    """
    rewards = torch.where(mask, rewards.double(), 0)
    returns = discounted_sums(rewards, settings.discount)
    values = ridge_predictions(_baseline_features(inputs, mask), returns.flatten(1))
    return standardised(generalised_advantages(rewards, values.view_as(rewards), settings), mask)


def discounted_sums(values: Tensor, discount: float | Tensor) -> Tensor:
    """Σₖ discountᵏ · values[t + k] along the last axis, in log₂(time) passes.

    A tensor has the discount after each step.
    """
    sums, reach = values.clone(), 1
    while reach < values.shape[-1]:
        if isinstance(discount, Tensor):
            sums[..., :-reach] += discount[..., :-reach] * sums[..., reach:]
            discount = discount * discount.roll(-reach, -1)
        else:
            sums[..., :-reach] += discount**reach * sums[..., reach:]
        reach *= 2
    return sums


def ridge_predictions(features: Tensor, targets: Tensor) -> Tensor:
    """The ridge fit of [task, sample] targets on [task, sample, feature] columns."""
    gram = features.mT @ features
    gram.diagonal(dim1=1, dim2=2).mul_(1 + RELATIVE_RIDGE).add_(RIDGE)
    # solve_ex, since `solve` would make a GPU wait for its error code.
    coefficients, _ = torch.linalg.solve_ex(gram, (targets[:, None] @ features).mT)
    return (features @ coefficients).squeeze(-1)


def _baseline_features(inputs: Tensor, mask: Tensor) -> Tensor:
    """[task, sample, feature]: o, o², 1, τ, τ², τ³ with τ = t / 100; zero on the padding."""
    time = torch.arange(mask.shape[-1], device=mask.device, dtype=inputs.dtype) / 100
    powers = torch.stack([time**power for power in range(4)], dim=-1)
    columns = [powers * mask[..., None]]
    if inputs.shape[-1] <= MAX_BASELINE_INPUTS:
        clipped = inputs.clamp(-INPUT_LIMIT, INPUT_LIMIT)
        columns += [clipped, clipped.square()]
    return torch.cat(columns, dim=-1).double().flatten(1, 2)


def standardised(values: Tensor, mask: Tensor) -> Tensor:
    """Over the last two of three axes."""
    count = mask.sum((1, 2), keepdim=True)
    centred = (values - values.sum((1, 2), keepdim=True) / count) * mask
    deviation = (centred.square().sum((1, 2), keepdim=True) / count).sqrt()
    return centred / (deviation + 1e-8)
