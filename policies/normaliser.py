"""Conditioning of observations before the network reads them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from metarl_l2f.common.tensors import Parameters
from metarl_l2f.policies.config import PolicySettings

# Keeps a feature that has hardly moved yet from exploding when it does.
MIN_VARIANCE = 1e-2


@dataclass(frozen=True)
class Normaliser:
    """(observation − mean) × scale, for each feature. It changes only between updates."""

    mean: NDArray[np.float64]
    scale: NDArray[np.float64]
    variance: NDArray[np.float64]
    count: NDArray[np.float64]

    @classmethod
    def fixed(cls, scale: NDArray[Any]) -> Self:
        return cls(np.zeros(len(scale)), scale.astype(float), np.zeros(len(scale)), np.zeros(1))

    @classmethod
    def of_state(cls, tensors: Parameters) -> Self:
        return cls(**{name: value.numpy() for name, value in tensors.items()})

    def state(self) -> Parameters:
        """As tensors, which stay on the CPU."""
        return {name: torch.from_numpy(value) for name, value in vars(self).items()}

    def __call__(self, observations: NDArray[Any]) -> NDArray[np.float32]:
        centred = observations - self.mean.astype(np.float32)
        centred *= self.scale.astype(np.float32)
        return centred.astype(np.float32, copy=False)

    def in_torch(self) -> Callable[[torch.Tensor], torch.Tensor]:
        mean, scale = (torch.tensor(x, dtype=torch.float32) for x in (self.mean, self.scale))
        return lambda observations: (observations - mean) * scale

    def after_seeing(
        self, parts: Iterable[NDArray[Any]], min_variance: float = MIN_VARIANCE
    ) -> Self:
        """Fold [sample, feature] outputs of this normaliser into the running moments.

        They come in parts, since one that fits a core's cache is summed several times faster.
        """
        seen, sums, squares = 0, np.zeros_like(self.mean), np.zeros_like(self.mean)
        for part in parts:
            values = part.astype(np.float64)
            seen += len(values)
            sums += np.einsum("sf->f", values)
            squares += np.einsum("sf,sf->f", values, values)
        shift = sums / seen / self.scale
        batch_variance = squares / seen / self.scale**2 - shift**2
        count = self.count + seen
        share = seen / count
        variance = (1 - share) * (self.variance + share * shift**2) + share * batch_variance
        scale = np.maximum(variance, min_variance) ** -0.5
        return type(self)(self.mean + share * shift, scale, variance, count)


def initial_normaliser(settings: PolicySettings, observation_scale: NDArray[Any]) -> Normaliser:
    is_raw = settings.observations == "raw"
    return Normaliser.fixed(np.ones_like(observation_scale) if is_raw else observation_scale)
