"""The built-in networks. Each gives features, which a linear head turns into outputs."""

import math
from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.tensors import Parameters
from metarl_l2f.supervised.model_settings import ModelSettings
from metarl_l2f.supervised.networks.layers import TASK_CODE, Layers, Spec, Tracer
from metarl_l2f.supervised.tasks.episodes import Shape

# Four poolings halve the side four times.
MIN_POOLED_SIZE = 16


class Network(Protocol):
    specs: dict[str, Spec]
    activations: int
    """About how many values its layers output for one example."""

    def features(self, weights: Parameters, inputs: Tensor, reference: int | None = None) -> Tensor:
        """All that does not depend on the head, for [task, example, ...] inputs."""

    def head(self, weights: Parameters, features: Tensor) -> Tensor:
        """[task, example, output] values or logits."""


class Backbone:
    def __init__(
        self, settings: ModelSettings, shape: Shape, warp: bool = False, code_size: int = 0
    ) -> None:
        _check_inputs(settings, shape)
        self._settings, self._outputs, self._has_warp = settings, shape.outputs, warp
        self._body: Callable[[Layers, Tensor], Tensor] = getattr(self, f"_{settings.backbone}")
        tracer = Tracer({TASK_CODE: torch.zeros(1, code_size)} if code_size else {})
        features = self._body(tracer, torch.zeros(1, 0, *shape.inputs))
        tracer.linear("head", features, shape.outputs, "head")
        self.specs, self.activations = tracer.specs, tracer.activations
        self.feature_size = features.shape[2]

    def features(self, weights: Parameters, inputs: Tensor, reference: int | None = None) -> Tensor:
        return self._body(Layers(weights, inputs.shape[0], reference), inputs)

    def head(self, weights: Parameters, features: Tensor) -> Tensor:
        return Layers(weights, features.shape[0]).linear("head", features, self._outputs, "head")

    def _mlp(self, layers: Layers, inputs: Tensor) -> Tensor:
        x = inputs.reshape(*inputs.shape[:2], math.prod(inputs.shape[2:]))
        for block, width in enumerate(self._settings.hidden, start=1):
            x = layers.linear(f"linear{block}", x, width)
            x = self._warp(layers, block, self._normalise(layers, block, x).relu())
        return x

    def _conv4(self, layers: Layers, inputs: Tensor) -> Tensor:
        x = layers.as_images(inputs)
        for block in range(1, 5):
            conv, channels = f"conv{block}", self._settings.channels or 48
            if TASK_CODE in layers.weights:  # which may turn a channel over after its norm
                x = self._normalise(layers, block, layers.conv(conv, x, channels))
                x = functional.max_pool2d(x, 2)
            else:
                x = layers.conv_norm_pool(conv, f"norm{block}", x, channels)
            # The activation rises, so pooling first gives the same for a quarter of its work.
            x = self._warp(layers, block, functional.leaky_relu(x, 0.01))
        return layers.as_vectors(x)

    def _conv4_strided(self, layers: Layers, inputs: Tensor) -> Tensor:
        x = layers.as_images(inputs)
        for block in range(1, 5):
            x = layers.conv(f"conv{block}", x, self._settings.channels or 64, stride=2)
            x = self._warp(layers, block, self._normalise(layers, block, x).relu())
        return layers.as_vectors(x.mean((2, 3), keepdim=True))

    def _resnet12(self, layers: Layers, inputs: Tensor) -> Tensor:
        x = layers.as_images(inputs)
        for block in range(1, 5):
            channels = (self._settings.channels or 64) * 2 ** (block - 1)
            residual = x
            for part in "abc":
                residual = residual if part == "a" else residual.relu()
                residual = layers.conv(f"conv{block}{part}", residual, channels)
                residual = self._normalise(layers, f"{block}{part}", residual)
            shortcut = layers.conv(f"shortcut{block}", x, channels, size=1)
            x = (residual + layers.batch_norm(f"shortcut_norm{block}", shortcut)).relu()
            if block < 4:
                x = functional.max_pool2d(x, 2, padding=int(block == 3))
            x = self._warp(layers, block, x)
        return layers.as_vectors(x.mean((2, 3), keepdim=True))

    def _resnet18(self, layers: Layers, inputs: Tensor) -> Tensor:
        width = self._settings.channels or 64
        x = layers.conv("conv0", layers.as_images(inputs), width, size=7, stride=2)
        x = functional.max_pool2d(self._normalise(layers, 0, x).relu(), 3, stride=2, padding=1)
        for block in range(1, 9):
            channels, stride = width * 2 ** ((block - 1) // 2), 2 if block in (3, 5, 7) else 1
            residual = layers.conv(f"conv{block}a", x, channels, stride=stride)
            residual = self._normalise(layers, f"{block}a", residual).relu()
            residual = layers.conv(f"conv{block}b", residual, channels)
            if stride > 1:
                x = layers.conv(f"shortcut{block}", x, channels, size=1, stride=stride)
                x = layers.batch_norm(f"shortcut_norm{block}", x)
            x = self._warp(
                layers, block, (x + self._normalise(layers, f"{block}b", residual)).relu()
            )
        return layers.as_vectors(x.mean((2, 3), keepdim=True))

    _sdnet = _mlp  # MDNet's dense layers, on the features of a box

    def _normalise(self, layers: Layers, block: int | str, x: Tensor) -> Tensor:
        if self._settings.batch_norm != "none":
            x = layers.batch_norm(f"norm{block}", x)
        return layers.modulate(f"modulation{block}", x)

    def _warp(self, layers: Layers, block: int, x: Tensor) -> Tensor:
        return layers.warp(f"warp{block}", x) if self._has_warp else x


def _check_inputs(settings: ModelSettings, shape: Shape) -> None:
    if settings.backbone in ("mlp", "sdnet"):
        return
    if len(shape.inputs) != 3:
        raise UserError(
            f"model.backbone={settings.backbone} takes images as (channels, height, width), and "
            f"this task's inputs have shape {shape.inputs}. Use model.backbone=mlp."
        )
    if settings.backbone != "conv4_strided" and min(shape.inputs[1:]) < MIN_POOLED_SIZE:
        raise UserError(
            f"model.backbone={settings.backbone} needs images of at least {MIN_POOLED_SIZE} "
            "pixels a side. Raise task.image_size, or use conv4_strided or mlp."
        )
