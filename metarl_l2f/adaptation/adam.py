"""PyTorch's Adam on one vector, with moments that are values and so can be checkpointed."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from metarl_l2f.common.tensors import Parameters, Tree, as_vector, flattened, from_vector, mapped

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


class Descent:
    """Many Adam steps in a row on a tree of weights. It starts from copies, and changes those."""

    def __init__(self, weights: Tree, rate: float, state: Tree | None = None) -> None:
        """`state` is what an earlier descent left."""
        self.vector, self._rate = as_vector(weights), rate
        # They share the vector's memory, and so follow its steps. Detached, since autograd would
        # otherwise refuse a view whose base has changed.
        self.constants = mapped(Tensor.detach, from_vector(self.vector, weights))
        self.weights = mapped(lambda one: one.detach().requires_grad_(), self.constants)
        self._leaves = list(flattened(self.weights).values())
        self._state = mapped(torch.clone, state or self.initial_state(weights))

    @staticmethod
    def initial_state(weights: Tree) -> Tree:
        return zero_moments(weights) | {"steps": torch.zeros((), dtype=torch.float64)}

    def gradient(self, loss: Tensor) -> Tensor:
        parts = torch.autograd.grad(loss, self._leaves, materialize_grads=True)
        return torch.cat([part.reshape(-1) for part in parts])

    def step(self, gradient: Tensor, max_norm: float | None = None) -> None:
        if max_norm:
            gradient = gradient * (max_norm / gradient.norm()).clamp(max=1)
        own = self._state
        lists = [self.vector], [gradient], [own["mean"]], [own["mean_square"]]
        adam(*lists, [], [own["steps"]], lr=self._rate, **PLAIN)

    def finished(self) -> tuple[Tree, Tree]:
        """The weights, and the state for a later descent."""
        return from_vector(self.vector, self.constants, copy=True), self._state
