"""Losses and scores, one for each task.

The targets tell which: whole numbers are classes, [task, example, output] floats are regressed,
and [task, example, y, x] floats are a tracker's response maps.
"""

import torch
from torch import Tensor
from torch.nn import functional

# Nearest-neighbour logits are cosines times this, which sets only how sharp the probabilities are.
COSINE_SCALE = 10.0
# CREST's loss leaves out the cells whose error is smaller.
MAP_TOLERANCE = 0.1


def task_losses(outputs: Tensor, targets: Tensor) -> Tensor:
    """[task] mean squared error, mean cross-entropy, or CREST's loss."""
    if targets.ndim == 4:
        errors = outputs - targets
        counted = errors.abs() >= MAP_TOLERANCE
        squares = (targets.exp() * errors * counted).square()
        return squares.sum((1, 2, 3)) / (counted.sum((1, 2, 3)) + 1)
    if targets.is_floating_point():
        errors = outputs - targets
        return (errors * errors).mean((1, 2))  # its second derivative is cheaper than mse_loss's
    return -outputs.log_softmax(2).gather(2, targets.unsqueeze(2)).mean((1, 2))


def task_scores(outputs: Tensor, targets: Tensor) -> Tensor:
    """[task] mean squared error, or accuracy; not a number where an output is not finite."""
    if targets.ndim == 4:
        return _peaks_match(outputs, targets).mean(1, dtype=outputs.dtype) + 0 * outputs.sum()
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


def centred_cosines(means: Tensor, query: Tensor) -> Tensor:
    """[task, query, way] logits: the angles to the classes' means, seen from among them."""
    centre = means.mean(1, keepdim=True)
    query, means = (functional.normalize(one - centre, dim=2) for one in (query, means))
    return COSINE_SCALE * query @ means.mT


def class_means(values: Tensor, targets: Tensor, ways: int) -> Tensor:
    """[task, way, feature] means of [task, example, feature] values."""
    members = functional.one_hot(targets, ways).to(values.dtype).mT
    return members @ values / members.sum(2, keepdim=True).clamp(min=1)


def prototype_logits(support: Tensor, targets: Tensor, query: Tensor, ways: int) -> Tensor:
    """Minus the squared distance to each class's mean feature, as in a prototypical network."""
    return -(query.unsqueeze(2) - class_means(support, targets, ways).unsqueeze(1)).square().sum(3)


def _peaks_match(outputs: Tensor, targets: Tensor) -> Tensor:
    """[task, example]: whether a response peaks in its label's cell, or in one that touches it."""
    found, wanted = (
        torch.stack(torch.unravel_index(maps.flatten(2).argmax(2), maps.shape[2:]))
        for maps in (outputs, targets)
    )
    return (found - wanted).abs().amax(0) <= 1
