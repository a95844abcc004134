"""An MLP as a function: [task, ...] weights and [task, sample, feature] inputs in, outputs out."""

import itertools
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from metarl_l2f.common.tensors import Parameters, for_tasks
from metarl_l2f.policies.config import PolicySettings


def steady_sigmoid(x: Tensor) -> Tensor:
    """Torch's own rounds by position, so actions would depend on how tasks are sharded."""
    return x.mul(0.5).tanh_().add_(1).mul_(0.5)


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "tanh": torch.tanh_,
    "leaky_relu": functional.leaky_relu,
    "elu": functional.elu,
    "silu": functional.silu,
    "gelu": functional.gelu,
}
IN_ROLLOUTS: dict[str, Callable[[Tensor], Tensor]] = ACTIVATIONS | {
    "elu": lambda x: x.where(x > 0, x.expm1()),  # its kernel rounds by position too
    "silu": lambda x: x * steady_sigmoid(x),
}


def layer_names(settings: PolicySettings) -> list[str]:
    return [*(f"hidden{i + 1}" for i in range(len(settings.hidden))), "output"]


def hidden_widths(settings: PolicySettings) -> dict[str, int]:
    return dict(zip(layer_names(settings), settings.hidden, strict=False))


class MLP:
    """The fast path: a layer is one batched matrix product over all tasks."""

    def __init__(self, settings: PolicySettings, features: int, outputs: int) -> None:
        self._sizes = list(itertools.pairwise((features, *settings.hidden, outputs)))
        self._layers = layer_names(settings)
        self._activation = settings.activation
        self._output_scale = settings.output_scale
        self.frozen: Parameters = {}

    def initial_weights(self) -> Parameters:
        weights = {}
        for layer, (inputs, outputs) in zip(self._layers, self._sizes, strict=True):
            weights[f"{layer}.weight"] = nn.init.xavier_uniform_(torch.empty(outputs, inputs))
            weights[f"{layer}.bias"] = torch.zeros(outputs)
        weights["output.weight"] *= self._output_scale
        return weights

    def shared(self, weights: Parameters, x: Tensor) -> Tensor:
        """With one set of weights, for [..., feature] inputs."""
        outputs = self(for_tasks(weights, 1), x.reshape(1, -1, x.shape[-1]))
        return outputs.reshape(*x.shape[:-1], -1)

    def __call__(self, weights: Parameters, x: Tensor) -> Tensor:
        activations = IN_ROLLOUTS if torch.is_inference_mode_enabled() else ACTIVATIONS
        # [task, feature, sample] inside: BLAS is several times faster on the narrow last layer.
        x = x.mT
        for layer in self._layers:
            x = torch.baddbmm(weights[f"{layer}.bias"][..., None], weights[f"{layer}.weight"], x)
            if layer != "output":
                x = activations[self._activation](x)
        return x.mT
