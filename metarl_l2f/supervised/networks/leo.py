"""LEO's networks: from a support set to latents, and from latents to a linear classifier.

Their weights are the same for every task, and have no task axis here.
"""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from metarl_l2f.common.tensors import Parameters
from metarl_l2f.supervised.networks.layers import Spec
from metarl_l2f.supervised.tasks.episodes import Shape

LATENT = 64
RELATION_LAYERS = ("relation1", "relation2", "relation3")
# Unbounded, a wider sample gives a longer latent step, which can widen the next until it overflows.
MAX_SPREAD = 2.0


class Leo:
    def __init__(self, shape: Shape) -> None:
        features = math.prod(shape.inputs)
        matrices = {"encoder": (LATENT, features), "decoder": (2 * features, LATENT)}
        matrices |= zip(RELATION_LAYERS, itertools.repeat((2 * LATENT, 2 * LATENT)))
        self.specs = {
            "latent": Spec((1, LATENT), "body", nn.init.zeros_),
            "classifier": Spec((1, features), "head", nn.init.zeros_),
        }
        for name, size in matrices.items():
            self.specs[f"{name}.weight"] = Spec(size, "generator", nn.init.xavier_uniform_)
        self.activations = features

    def features(self, weights: Parameters, inputs: Tensor, reference: int | None = None) -> Tensor:
        return inputs.flatten(2)

    def head(self, weights: Parameters, features: Tensor) -> Tensor:
        """For a [task, way, feature] classifier."""
        return features @ weights["classifier"].mT


def relations(shared: Parameters, features: Tensor) -> Tensor:
    """[task, example, 2 × latent]: each example's mean relation to all, itself included."""
    codes = features @ shared["encoder.weight"].T
    x = torch.cat(torch.broadcast_tensors(codes[:, :, None], codes[:, None]), dim=3)
    for index, layer in enumerate(RELATION_LAYERS):
        x = (x.relu() if index else x) @ shared[f"{layer}.weight"].T
    return x.mean(2)


def decoded(shared: Parameters, latents: Tensor, ways: int) -> tuple[Tensor, Tensor]:
    """The mean and standard deviation of each latent's row of the classifier."""
    mean, spread = (latents @ shared["decoder.weight"].T).chunk(2, dim=2)
    glorot = math.sqrt(2 / (mean.shape[2] + ways))
    return mean, (spread.clamp(max=MAX_SPREAD).expm1() + glorot).clamp(min=1e-10)


def decoder_correlation(shared: Parameters) -> Tensor:
    """The mean squared difference between the identity and the latent directions' cosines."""
    directions = functional.normalize(shared["decoder.weight"], dim=0)
    cosines = directions.T @ directions
    return (cosines - torch.eye(LATENT, device=cosines.device)).square().mean()
