"""Named tensors, and trees of them. In a checkpoint a tree's path is joined by dots."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

Parameters = dict[str, Tensor]
Tree = dict[str, Any]
"""Its values are tensors, or trees."""


def flattened(tree: Tree, prefix: str = "") -> Parameters:
    flat: Parameters = {}
    for name, value in tree.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat


def under(path: str, flat: Mapping[str, Tensor]) -> Parameters:
    """One branch of a flattened tree."""
    start = f"{path}."
    return {name.removeprefix(start): v for name, v in flat.items() if name.startswith(start)}


def mapped(function: Callable[[Any], Any], tree: Tree) -> Tree:
    return {
        name: mapped(function, value) if isinstance(value, dict) else function(value)
        for name, value in tree.items()
    }


def to_device(tree: Tree, device: torch.device) -> Tree:
    return mapped(lambda value: value.to(device), tree)


def replaced(tree: Tree, flat: Mapping[str, Tensor], prefix: str = "") -> Tree:
    """With the values that `flat` has at its paths."""
    return {
        name: replaced(old, flat, f"{prefix}{name}.")
        if isinstance(old, dict)
        else flat.get(prefix + name, old)
        for name, old in tree.items()
    }


def filled(tree: Tree, stored: Mapping[str, Tensor]) -> Tree:
    """Likewise, each on the device of the value that it replaces."""
    old = flattened(tree)
    return replaced(tree, {name: stored[name].to(old[name].device) for name in old.keys() & stored})


def as_vector(tree: Tree) -> Tensor:
    return torch.cat([value.flatten() for value in flattened(tree).values()])


def from_vector(vector: Tensor, like: Tree, copy: bool = False) -> Tree:
    """Copy what is to be kept: rounding depends on alignment, which must be a resumed run's."""
    split = torch.ops.aten.split_with_sizes_copy if copy else torch.split
    pieces = iter(split(vector, [value.numel() for value in flattened(like).values()]))
    return mapped(lambda old: next(pieces).view(old.shape), like)


def for_tasks(parameters: Parameters, tasks: int) -> Parameters:
    """The same values for every task, without copies."""
    return {name: value.expand(tasks, *value.shape) for name, value in parameters.items()}


def for_each_entry(values: Tensor, weight: Tensor) -> Tensor:
    """[task] or [task, row] values, shaped to broadcast over a [task, row, ...] weight."""
    return values.view(*values.shape, *[1] * (weight.ndim - values.ndim))


def of_tasks(parameters: Parameters, tasks: slice) -> Parameters:
    return {name: value[tasks] for name, value in parameters.items()}


def initial_values(modules: Mapping[str, torch.nn.Module]) -> Parameters:
    # Detached, since only PyTorch's default initial values are wanted from the modules.
    return {
        f"{layer}.{name}": value.detach()
        for layer, module in modules.items()
        for name, value in module.named_parameters()
    }
