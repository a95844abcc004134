"""Layers over [task, ...] weights.

A network is a function of a `Layers` and its input. Run on a `Tracer`, the same function lists
the parameters that it needs, so an architecture is written down once.

Vectors are [task, example, feature]. Images are [example, task × channel, y, x], so that a grouped
convolution gives each task its own filters and batch norm gives each its own statistics.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from metarl_l2f.common.tensors import Parameters
from metarl_l2f.supervised.networks.normalising import batch_norm, normalised

Role = Literal["body", "head", "norm", "warp", "modulation", "generator"]
Initialiser = Callable[[Tensor], Tensor]

TASK_CODE = "task_code"
"""Where MMAML's [task, feature] encoding of the support set stands among the weights."""


class Spec(NamedTuple):
    shape: tuple[int, ...]
    role: Role
    initialise: Initialiser

    def fresh(self) -> Tensor:
        return self.initialise(torch.empty(self.shape))


class Layers:
    """With `reference`, batch norm takes its statistics from that many first examples."""

    def __init__(self, weights: Parameters, tasks: int, reference: int | None = None) -> None:
        self.weights, self.tasks, self._reference = weights, tasks, reference

    def parameter(
        self, name: str, shape: tuple[int, ...], role: Role, initialise: Initialiser
    ) -> Tensor:
        return self.weights[name]

    def linear(
        self, name: str, x: Tensor, width: int, role: Role = "body", zeroed: bool = False
    ) -> Tensor:
        inputs = x.shape[2]
        bound = 0 if zeroed else inputs**-0.5  # PyTorch's default
        uniform = partial(nn.init.uniform_, a=-bound, b=bound)
        weight = self.parameter(f"{name}.weight", (width, inputs), role, uniform)
        bias = self.parameter(f"{name}.bias", (width,), role, uniform)
        # Products with a side of 1, as in regression, are several times faster by broadcasting.
        if inputs == 1:
            return self.output(torch.addcmul(bias.unsqueeze(1), x, weight.mT))
        if weight.shape[1] == 1:
            return self.output(((x * weight).sum(2) + bias).unsqueeze(2))
        return self.output(torch.baddbmm(bias.unsqueeze(1), x, weight.mT))

    def conv(self, name: str, x: Tensor, channels: int, size: int = 3, stride: int = 1) -> Tensor:
        """Without a bias, which the batch norm after it would remove."""
        return self._convolve(x, self._filters(name, x, channels, size), stride)

    def batch_norm(self, name: str, x: Tensor) -> Tensor:
        scale, shift = self._norm(name, self.width(x))
        if x.ndim == 4:
            return self._normalise(x, scale, shift)
        by_example = self._normalise(x.transpose(0, 1).flatten(1)[..., None, None], scale, shift)
        return by_example.flatten(1).unflatten(1, (self.tasks, self.width(x))).transpose(0, 1)

    def conv_norm_pool(self, conv: str, norm: str, x: Tensor, channels: int) -> Tensor:
        """Those three in a row. It pools before it scales, which gives the same for less work."""
        filters, (scale, shift) = self._filters(conv, x, channels, 3), self._norm(norm, channels)
        # A negative scale would pick the smallest pixel, so its sign moves into the filter.
        sign = torch.where(scale < 0, -1, 1)
        x = self._convolve(x, filters * sign[..., None, None, None])
        return self._normalise(x, scale * sign, shift, pooled=functional.max_pool2d(x, 2))

    def warp(self, name: str, x: Tensor) -> Tensor:
        """A linear map that starts as the identity."""
        square = (self.width(x),) * 2
        if x.ndim == 4:
            return self._convolve(x, self.parameter(name, (*square, 3, 3), "warp", nn.init.dirac_))
        return self.output(x @ self.parameter(name, square, "warp", nn.init.eye_).mT)

    def modulate(self, name: str, x: Tensor) -> Tensor:
        """(1 + g) x + b, with g and b linear in the task's code, if there is one."""
        if TASK_CODE not in self.weights:
            return x
        code = self.weights[TASK_CODE].unsqueeze(1)
        both = self.linear(name, code, 2 * self.width(x), "modulation", zeroed=True).chunk(2, 2)
        gain, shift = (part.reshape(1, -1, 1, 1) if x.ndim == 4 else part for part in both)
        return torch.addcmul(shift, 1 + gain, x)

    def as_images(self, inputs: Tensor) -> Tensor:
        """From [task, example, channel, y, x], in the layout that a CPU pools fastest."""
        return inputs.transpose(0, 1).flatten(1, 2).clone(memory_format=torch.channels_last)

    def as_vectors(self, images: Tensor) -> Tensor:
        return images.unflatten(1, (self.tasks, self.width(images))).transpose(0, 1).flatten(2)

    def width(self, x: Tensor) -> int:
        return x.shape[1] // self.tasks if x.ndim == 4 else x.shape[2]

    def output(self, x: Tensor) -> Tensor:
        return x

    def _filters(self, name: str, x: Tensor, channels: int, size: int) -> Tensor:
        shape = (channels, self.width(x), size, size)
        return self.parameter(f"{name}.weight", shape, "body", nn.init.xavier_uniform_)

    def _norm(self, name: str, width: int) -> tuple[Tensor, Tensor]:
        scale = self.parameter(f"{name}.scale", (width,), "norm", nn.init.ones_)
        return scale, self.parameter(f"{name}.shift", (width,), "norm", nn.init.zeros_)

    def _convolve(self, x: Tensor, weight: Tensor, stride: int = 1) -> Tensor:
        filters, padding = weight.flatten(0, 1), weight.shape[-1] // 2
        return self.output(functional.conv2d(x, filters, None, stride, padding, 1, self.tasks))

    def _normalise(
        self, x: Tensor, scale: Tensor, shift: Tensor, pooled: Tensor | None = None
    ) -> Tensor:
        """`x`, or its `pooled` form, by the statistics of `x`."""
        scale, shift = scale.flatten(), shift.flatten()
        if self._reference is None and pooled is None:
            return batch_norm(x, scale, shift)
        batch = x if self._reference is None else x[: self._reference]
        return normalised(x if pooled is None else pooled, batch, scale, shift)


class Tracer(Layers):
    """Runs on one task without examples, so nothing of the network's size is allocated."""

    def __init__(self, weights: Parameters | None = None) -> None:
        super().__init__(weights or {}, tasks=1)
        self.specs: dict[str, Spec] = {}
        self.activations = 0
        """Values that the layers output for one example."""

    def parameter(
        self, name: str, shape: tuple[int, ...], role: Role, initialise: Initialiser
    ) -> Tensor:
        self.specs[name] = Spec(shape, role, initialise)
        return torch.zeros(()).expand(1, *shape)

    def _normalise(
        self, x: Tensor, scale: Tensor, shift: Tensor, pooled: Tensor | None = None
    ) -> Tensor:
        return x if pooled is None else pooled

    def output(self, x: Tensor) -> Tensor:
        self.activations += math.prod(x.shape[1:]) if x.ndim == 4 else x.shape[2]
        return x
