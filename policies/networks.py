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
from metarl_l2f.user_module import PerTask, frozen, materialised, trainable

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
        self.frozen: Weights = {}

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
    """The general path: a user's module, run with each task's weights."""

    def __init__(self, settings: PolicySettings, shape: tuple[int, ...], outputs: int) -> None:
        self._name = f"policy.module={settings.module}"
        self._shape, self._outputs = shape, outputs
        self._kwargs = settings.kwargs
        with blamed_on(f"Importing {self._name} (a module found from the working directory)"):
            self._class = pkgutil.resolve_name(str(settings.module))
        if not (isinstance(self._class, type) and issubclass(self._class, nn.Module)):
            raise UserError(f"{self._name} must name a subclass of nn.Module, as my_module:MyNet.")
        self._example = torch.randn(4, *shape, generator=torch.Generator().manual_seed(0))
        # Frozen parameters and buffers are not in checkpoints, so every process makes the same.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            module = self._construct()
        self.frozen = frozen(module)
        self._run = PerTask(module, self._name, self._example)
        self._check_independence(trainable(module))

    def initial_weights(self) -> Weights:
        return trainable(self._construct())

    def __call__(self, weights: Weights, x: Tensor) -> Tensor:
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
            module = self._class(self._shape, self._outputs, **self._kwargs).eval()
        return materialised(module, self._name, self._example)

    def _check_independence(self, weights: Weights) -> None:
        """Rollouts and updates batch observations differently, and must get the same policy."""
        one_task = {name: weight[None] for name, weight in weights.items()}
        inputs = self._example.flatten(1)[None]
        others_changed = torch.cat([inputs[:, :1], 1 - inputs[:, 1:]], dim=1)
        first, second = (self(one_task, batch)[0, 0] for batch in (inputs, others_changed))
        if not torch.allclose(first, second, atol=1e-5, equal_nan=True):
            raise UserError(
                f"{self._name}'s output for one observation depends on the others in its batch. "
                "Give attention or a recurrent layer an axis of its own, as x[:, None] with "
                "batch_first=True, and use LayerNorm in place of batch statistics."
            )
