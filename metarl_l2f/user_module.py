"""Running a user's `nn.Module` with each task's own weights."""

import threading

import torch
from torch import Tensor, nn


class PerTask:
    """Takes [task, ...] weights and inputs. Without `vectorise`, it loops over the tasks."""

    def __init__(self, module: nn.Module, vectorise: bool = True) -> None:
        self._module, self._vectorise, self._lock = module, vectorise, threading.Lock()

    def __call__(self, weights: dict[str, Tensor], inputs: Tensor) -> Tensor:
        # functional_call swaps the module's parameters in place, so threads take turns.
        with self._lock:
            self._module.to(next(iter(weights.values())))  # their device and precision
            if self._vectorise:
                return torch.vmap(self._one_task)(weights, inputs)
            own = [{name: w[task] for name, w in weights.items()} for task in range(len(inputs))]
            return torch.stack(list(map(self._one_task, own, inputs)))

    def _one_task(self, weights: dict[str, Tensor], inputs: Tensor) -> Tensor:
        return torch.func.functional_call(self._module, weights, (inputs,))
