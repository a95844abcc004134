"""Losses and scores, one for each task. The targets' type tells regression from classification."""

import torch
from torch import Tensor
from torch.nn import functional

# Nearest-neighbour logits are cosines times this, which sets only how sharp the probabilities are.
COSINE_SCALE = 10.0


def task_losses(outputs: Tensor, targets: Tensor) -> Tensor:
    """[task] mean squared error, or mean cross-entropy."""
    if targets.is_floating_point():
        errors = outputs - targets
        return (errors * errors).mean((1, 2))  # its second derivative is cheaper than mse_loss's
    return -outputs.log_softmax(2).gather(2, targets.unsqueeze(2)).mean((1, 2))


def task_scores(outputs: Tensor, targets: Tensor) -> Tensor:
    """[task] mean squared error, or accuracy; not a number where an output is not finite."""
    if targets.is_floating_point():
        return task_losses(outputs, targets)
    return (outputs.argmax(2) == targets).mean(1, dtype=outputs.dtype) + 0 * outputs.sum((1, 2))


def nearest_neighbour(support: Tensor, targets: Tensor, query: Tensor, outputs: int) -> Tensor:
    """From [task, example, feature] features: the nearest target, or each class's best cosine."""
    if targets.is_floating_point():
        nearest = torch.cdist(query, support).argmin(2, keepdim=True)
        return targets.take_along_dim(nearest, dim=1)
    cosines = functional.normalize(query, dim=2) @ functional.normalize(support, dim=2).mT
    lowest = cosines.new_full((*query.shape[:2], outputs), -1.0)
    classes = targets.unsqueeze(1).expand_as(cosines)
    return COSINE_SCALE * lowest.scatter_reduce(2, classes, cosines, "amax")


def prototype_logits(support: Tensor, targets: Tensor, query: Tensor, ways: int) -> Tensor:
    """Minus the squared distance to each class's mean feature, as in a prototypical network."""
    members = functional.one_hot(targets, ways).to(support.dtype).mT
    prototypes = members @ support / members.sum(2, keepdim=True).clamp(min=1)
    return -(query.unsqueeze(2) - prototypes.unsqueeze(1)).square().sum(3)
