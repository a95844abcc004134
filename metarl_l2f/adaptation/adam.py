"""Adam on all meta-parameters as one vector."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from metarl_l2f.adaptation.attenuation import Parameters

BETAS, EPSILON = (0.9, 0.999), 1e-8


class Adam(NamedTuple):
    """Its moments are values, so an interrupted step leaves nothing half changed."""

    mean: Tensor
    mean_square: Tensor

    @classmethod
    def fresh(cls, meta: Parameters) -> Self:
        vector = as_vector(meta)
        return cls(torch.zeros_like(vector), torch.zeros_like(vector))

    @classmethod
    def as_if_constant(cls, gradient: Tensor, steps: int) -> Self:
        """The moments after this many steps on one gradient. Zeros would make the next too long."""
        return cls(gradient * (1 - BETAS[0] ** steps), gradient.square() * (1 - BETAS[1] ** steps))

    def step(
        self, vector: Tensor, gradient: Tensor, number: int, rate: float
    ) -> tuple[Tensor, Self]:
        """The step with this number, counted from 1."""
        mean = self.mean.lerp(gradient, 1 - BETAS[0])
        mean_square = self.mean_square.lerp(gradient.square(), 1 - BETAS[1])
        scale = (mean_square / (1 - BETAS[1] ** number)).sqrt_().add_(EPSILON)
        size = rate / (1 - BETAS[0] ** number)
        return vector.addcdiv(mean, scale, value=-size), type(self)(mean, mean_square)


def as_vector(parameters: Parameters) -> Tensor:
    return torch.cat([value.flatten() for value in parameters.values()])


def copied_from(vector: Tensor, like: Parameters) -> Parameters:
    """Copies, since rounding depends on alignment, which must be that of a resumed run."""
    pieces = torch.ops.aten.split_with_sizes_copy(vector, [v.numel() for v in like.values()])
    return {name: piece.view_as(like[name]) for name, piece in zip(like, pieces, strict=True)}
