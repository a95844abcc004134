"""Conditioning of observations before the network reads them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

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

    def __call__(self, observations: NDArray[Any]) -> NDArray[np.float32]:
        centred = observations - self.mean.astype(np.float32)
        centred *= self.scale.astype(np.float32)
        return centred.astype(np.float32, copy=False)

    def after_seeing(self, inputs: NDArray[Any]) -> Self:
        """Fold [sample, feature] outputs of this normaliser into the running moments."""
        batch_mean = inputs.mean(0, dtype=np.float64) / self.scale + self.mean
        batch_variance = inputs.var(0, dtype=np.float64) / self.scale**2
        count = self.count + len(inputs)
        share, shift = len(inputs) / count, batch_mean - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * batch_variance
        scale = np.maximum(variance, MIN_VARIANCE) ** -0.5
        return type(self)(self.mean + share * shift, scale, variance, count)
