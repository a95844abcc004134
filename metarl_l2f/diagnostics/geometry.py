"""The L2F paper's measures of gradients: the degree of conflict, and the loss landscape."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from metarl_l2f.adaptation.inner_loop import Loss, task_gradients
from metarl_l2f.common.tensors import Parameters

# The landscape is probed at these multiples of each inner step.
STEP_MULTIPLES = (0.01, 0.1, 0.5, 1.0, 2.0)


class Step(NamedTuple):
    """An inner step of some tasks, and the loss that it descended."""

    before: Parameters
    after: Parameters
    loss: Loss


class Landscape(NamedTuple):
    """After Santurkar et al. (2018). Each is [task], over the points along one step."""

    loss_low: Tensor
    loss_high: Tensor
    gradient_change_low: Tensor
    gradient_change_high: Tensor
    smoothness: Tensor
    """The largest change of gradient over the distance moved: the effective β."""


def angles(gradients: Sequence[Tensor]) -> Tensor:
    """[task, task] angles in radians between the tasks' gradients.

    The gradient is all these [task, ...] layers as one. A zero one is at right angles to any.
    """
    directions = functional.normalize(_flat(gradients).double(), dim=1, eps=1e-30)
    return (directions @ directions.T).clamp(-1, 1).arccos().fill_diagonal_(0)


def conflict(gradients: Sequence[Tensor]) -> Tensor:
    """[task] mean angle from a task's gradient to each other task's."""
    between = angles(gradients)
    return between.sum(1) / (len(between) - 1)


def landscape(step: Step) -> Landscape:
    def gradient(weights: Parameters) -> Tensor:
        return _flat(list(task_gradients(weights, step.loss).values()))

    origin, losses, changes, ratios = gradient(step.before), [], [], []
    length = _flat([step.after[name] - w for name, w in step.before.items()]).norm(dim=1)
    for multiple in STEP_MULTIPLES:
        point = {name: w.lerp(step.after[name], multiple) for name, w in step.before.items()}
        losses.append(step.loss(point))
        changes.append((gradient(point) - origin).norm(dim=1))
        ratios.append(torch.where(length > 0, changes[-1] / (multiple * length), 0))
    return Landscape(
        *torch.stack(losses).aminmax(dim=0),
        *torch.stack(changes).aminmax(dim=0),
        torch.stack(ratios).amax(0),
    )


def _flat(layers: Sequence[Tensor]) -> Tensor:
    return torch.cat([layer.reshape(len(layer), -1) for layer in layers], dim=1)
