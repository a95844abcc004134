"""Pieces that work inside the MLP: what adapts, and what else shapes a task's network.

All of them are linear, so they fold into a plain MLP, and rollouts know nothing of them.
"""

from collections.abc import Sequence

import torch
from torch import nn

from metarl_l2f.common.tensors import Parameters, Tree
from metarl_l2f.envs.family import Task
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.rl.trajectories import Trajectories

HEAD = ("output.weight", "output.bias", "log_std")


class NetworkPiece:
    """Left as it is, it changes nothing. *Features* are [task, ...] constants of the update."""

    def divide(self, adapted: Parameters) -> tuple[Parameters, Parameters]:
        """The initial weights that go on adapting, and those that only the outer update changes."""
        return adapted, {}

    def parameters(self) -> Tree:
        """Its own groups of meta-parameters, drawn from torch's global generator."""
        return {}

    def task_features(self, tasks: Sequence[Task]) -> Parameters:
        return {}

    def episode_features(self, first: Trajectories, normaliser: Normaliser) -> Parameters:
        return {}

    def weights(self, meta: Tree, features: Parameters) -> Parameters:
        """What it adds to every task's weights."""
        return {}

    def start(self, meta: Tree, features: Parameters) -> Parameters:
        """What it adds to them once the first episodes are read."""
        return {}

    def fold(self, weights: Parameters) -> Parameters:
        """The weights without its additions that compute the same function."""
        return weights


class HeadOnly(NetworkPiece):
    """ANIL."""

    def divide(self, adapted: Parameters) -> tuple[Parameters, Parameters]:
        head = {name: weight for name, weight in adapted.items() if name in HEAD}
        return head, {name: weight for name, weight in adapted.items() if name not in HEAD}


class ExtraInputs(NetworkPiece):
    """A `context` that the first layer reads beside the observation."""

    def __init__(self, size: int) -> None:
        self.size = size

    def divide(self, adapted: Parameters) -> tuple[Parameters, Parameters]:
        matrix = torch.empty(len(adapted["hidden1.bias"]), self.size)
        return adapted, {"context.weight": nn.init.xavier_uniform_(matrix)}

    def fold(self, weights: Parameters) -> Parameters:
        plain = dict(weights)
        shift = plain.pop("context.weight") @ plain.pop("context")[..., None]
        return plain | {"hidden1.bias": plain["hidden1.bias"] + shift[..., 0]}


class ContextOnly(ExtraInputs):
    """MAML's context-vector baseline: those inputs adapt, and nothing else does."""

    def divide(self, adapted: Parameters) -> tuple[Parameters, Parameters]:
        network, matrix = super().divide(adapted)
        return {"context": torch.zeros(self.size)}, network | matrix
