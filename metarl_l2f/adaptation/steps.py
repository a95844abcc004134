"""What shapes the inner steps: learned rates, clipping, DropGrad and their weights in the loss."""

import math

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.adaptation.config import InnerLoopSettings
from metarl_l2f.common.tensors import Parameters

# MAML++ keeps this share of the loss on the earlier steps until its annealing ends.
EARLY_STEP_FLOOR = 0.03


def initial_rates(initial: Parameters, settings: InnerLoopSettings) -> Parameters:
    """Meta-SGD's are shaped like θ, and MAML++'s are [step] for each layer. Neither is bounded."""
    if settings.learned_rates == "none":
        return {}
    by_step = settings.learned_rates == "layer"
    return {
        name: weight.new_full(
            (settings.inner_steps,) if by_step else weight.shape, settings.inner_rate
        )
        for name, weight in initial.items()
    }


def rates_at(rates: Parameters, step: int, settings: InnerLoopSettings) -> Parameters:
    """Steps past those of training repeat the last one's rates."""
    if settings.learned_rates != "layer":
        return rates
    return {name: by_step[min(step, len(by_step) - 1)] for name, by_step in rates.items()}


def step_weights(steps: int, annealed_over: int, iteration: int) -> dict[int, float]:
    """The weight in the outer loss of the loss after each number of steps."""
    done = iteration - 1
    if done >= annealed_over:
        return {steps: 1.0}
    early = max(1 - done / annealed_over, EARLY_STEP_FLOOR) / steps
    return dict.fromkeys(range(1, steps), early) | {steps: 1 - early * (steps - 1)}


def conditioned(
    gradients: Parameters, settings: InnerLoopSettings, noise: np.random.Generator | None
) -> Parameters:
    """Gradients as a step uses them. Without a source of noise, as in evaluation, none is added."""
    if limit := settings.inner_clip:
        gradients = {name: value.clamp(-limit, limit) for name, value in gradients.items()}
    if noise is None or settings.dropgrad == "none":
        return gradients
    return {name: value * _dropgrad(value, settings, noise) for name, value in gradients.items()}


def _dropgrad(gradient: Tensor, settings: InnerLoopSettings, rng: np.random.Generator) -> Tensor:
    p = settings.dropgrad_rate
    if settings.dropgrad == "gaussian":
        factors = 1 + math.sqrt(p / (1 - p)) * rng.standard_normal(gradient.shape, np.float32)
    else:
        factors = (rng.random(gradient.shape, np.float32) >= p) / np.float32(1 - p)
    return torch.from_numpy(factors).to(gradient)
