"""Networks as functions: [task, ...] weights and [task, sample, feature] inputs in, outputs out."""

import itertools
import pkgutil
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from metarl_l2f.errors import UserError
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.user_code import blamed_on
from metarl_l2f.user_module import PerTask

Weights = dict[str, Tensor]

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "tanh": torch.tanh_,
    "leaky_relu": functional.leaky_relu,
    "elu": functional.elu,
    "silu": functional.silu,
    "gelu": functional.gelu,
}


def layer_names(settings: PolicySettings) -> list[str]:
    return [*(f"hidden{i + 1}" for i in range(len(settings.hidden))), "output"]


class MLP:
    """The fast path: a layer is one batched matrix product over all tasks."""

    def __init__(self, settings: PolicySettings, features: int, outputs: int) -> None:
        self._sizes = list(itertools.pairwise((features, *settings.hidden, outputs)))
        self._layers = layer_names(settings)
        self._activation = ACTIVATIONS[settings.activation]
        self._output_scale = settings.output_scale

    def initial_weights(self) -> Weights:
        weights = {}
        for layer, (inputs, outputs) in zip(self._layers, self._sizes, strict=True):
            weights[f"{layer}.weight"] = nn.init.xavier_uniform_(torch.empty(outputs, inputs))
            weights[f"{layer}.bias"] = torch.zeros(outputs)
        weights["output.weight"] *= self._output_scale
        return weights

    def __call__(self, weights: Weights, x: Tensor) -> Tensor:
        # [task, feature, sample] inside: BLAS is several times faster on the narrow last layer.
        x = x.mT
        for layer in self._layers:
            x = torch.baddbmm(weights[f"{layer}.bias"][..., None], weights[f"{layer}.weight"], x)
            if layer != "output":
                x = self._activation(x)
        return x.mT


class UserNetwork:
    """The general path: a user's module, mapped over tasks by `torch.vmap`."""

    def __init__(self, settings: PolicySettings, shape: tuple[int, ...], outputs: int) -> None:
        self._name = f"policy.module={settings.module}"
        self._shape, self._outputs = shape, outputs
        self._kwargs = settings.kwargs
        with blamed_on(f"Importing {self._name} (a module found from the working directory)"):
            self._class = pkgutil.resolve_name(str(settings.module))
        if not (isinstance(self._class, type) and issubclass(self._class, nn.Module)):
            raise UserError(f"{self._name} must name a subclass of nn.Module, as my_module:MyNet.")
        # Frozen parameters and buffers are not in checkpoints, so every process makes the same.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            self._run = PerTask(self._construct())

    def initial_weights(self) -> Weights:
        named = self._construct().named_parameters()
        # Detached, since the module is thrown away and the meta-learner owns these from here on.
        return {name: weight.detach() for name, weight in named if weight.requires_grad}

    def __call__(self, weights: Weights, x: Tensor) -> Tensor:
        with blamed_on(f"{self._name}, in forward under torch.vmap,"):
            outputs = self._run(weights, x.unflatten(-1, self._shape))
        if outputs.shape != (*x.shape[:2], self._outputs):
            raise UserError(
                f"{self._name} returned shape {tuple(outputs.shape[1:])} for {x.shape[1]} "
                f"observations. It must return {(x.shape[1], self._outputs)}."
            )
        return outputs

    def _construct(self) -> nn.Module:
        with blamed_on(f"{self._name}, called as (observation_shape, outputs, **policy.kwargs),"):
            # Evaluation mode: an action's probability must depend on its own observation alone.
            return self._class(self._shape, self._outputs, **self._kwargs).eval()
