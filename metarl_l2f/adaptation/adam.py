"""PyTorch's Adam on one vector, with moments that are values and so can be checkpointed."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from metarl_l2f.common.tensors import Parameters, Tree, as_vector

BETAS = 0.9, 0.999
PLAIN: dict[str, Any] = {"beta1": BETAS[0], "beta2": BETAS[1], "eps": 1e-8, "weight_decay": 0}
PLAIN |= dict.fromkeys(("amsgrad", "maximize", "foreach"), False)


def zero_moments(parameters: Tree) -> Parameters:
    return steady_moments(torch.zeros_like(as_vector(parameters)), 0)


def steady_moments(gradient: Tensor, steps: int) -> Parameters:
    """Those after this many steps on one gradient."""
    first, second = (1 - beta**steps for beta in BETAS)
    return {"mean": first * gradient, "mean_square": second * gradient.square()}


def adam_step(
    vector: Tensor, gradient: Tensor, moments: Parameters, number: int, rate: float
) -> tuple[Tensor, Parameters]:
    """The step with this number, counted from 1. It works on copies."""
    vector, moments = vector.clone(), {name: value.clone() for name, value in moments.items()}
    lists = [vector], [gradient], [moments["mean"]], [moments["mean_square"]]
    done = torch.tensor(number - 1.0, dtype=torch.float64)
    adam(*lists, [], [done], lr=rate, **PLAIN)
    return vector, moments
