"""Warp-MAML: a linear layer after each hidden one, meta-learned and fixed during adaptation."""

import itertools

import torch
from torch import Tensor

from metarl_l2f.common.tensors import Parameters, Tree, flattened, for_tasks
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.policies.mlp import hidden_widths, layer_names
from metarl_l2f.rl.algorithms.maml.batches import MetaBatch
from metarl_l2f.rl.algorithms.maml.networks import NetworkPiece
from metarl_l2f.rl.algorithms.maml.outer_losses import OuterLoss, Policies


class WarpLayers(NetworkPiece):
    def __init__(self, policy: PolicySettings) -> None:
        self._layers, self._widths = layer_names(policy), hidden_widths(policy)

    def parameters(self) -> Tree:
        return {"warp": {layer: torch.eye(width) for layer, width in self._widths.items()}}

    def weights(self, meta: Tree, features: Parameters) -> Parameters:
        return _layers(meta, len(features["embedding"]))

    def fold(self, weights: Parameters) -> Parameters:
        plain = dict(weights)
        for layer, following in itertools.pairwise(self._layers):
            plain[f"{following}.weight"] = plain[f"{following}.weight"] @ plain.pop(f"warp.{layer}")
        return plain


class WarpLoss(OuterLoss):
    """Warp layers learn from the loss after one step from each iterate, and all else from MAML's.

    Each of the two holds the other's parameters at their current values. With one inner step that
    gives MAML's own gradient, so this is only needed for more.
    """

    def __call__(self, meta: Tree, new: Policies, old: Policies, part: MetaBatch) -> Tensor:
        model, current, layers = self.model, part.meta, _layers(meta, part.tasks)
        held = self.policies(meta | {"warp": current["warp"]}, part, self.needed(part))
        loss = super().__call__(meta, held, old, part)

        is_differentiated = any(layer.requires_grad for layer in layers.values())
        points = [model.start(current, part.features), *part.iterates[:-1]]
        steps = zip(points, part.supports, part.batches[-len(points) :], strict=True)
        for step, (point, support, batch) in enumerate(steps):
            # Detached: Warp's objective treats each iterate as a given point to step from.
            given = {
                name: w.detach().requires_grad_(is_differentiated) for name, w in point.items()
            }
            stepped = model.step(current, given | layers, support, step, part.factor(step))
            loss = loss + self.of_policy(current, model.distribution(stepped, batch.inputs), batch)
        return loss


def _layers(meta: Tree, tasks: int) -> Parameters:
    return for_tasks(flattened({"warp": meta["warp"]}), tasks)
