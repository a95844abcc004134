"""Tasks from a user's own function."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.streams import Split, generator
from metarl_l2f.common.user_code import blamed_on
from metarl_l2f.runs.hashing import tensor_digest
from metarl_l2f.runs.labels import Distribution
from metarl_l2f.runs.origin import DataRecord
from metarl_l2f.supervised.tasks.episodes import Data, Episodes, Shape, Tasks

Sampler = Callable[[np.random.Generator, Split], Sequence[Any]]
"""One task's support inputs, support targets, query inputs and query targets."""


class SampledTasks(Tasks):
    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler
        first = self._draw("train", generator(0, "train"))
        self._layout = _layout(first)
        inputs, targets = first.support_inputs[0], first.support_targets[0]
        is_classification = not targets.is_floating_point()
        outputs = int(targets.max()) + 1 if is_classification else targets.shape[1]
        self.shape = Shape(tuple(inputs.shape[1:]), outputs, is_classification)
        self._sizes = len(inputs), first.query_inputs.shape[1]

    def sample(self, split: Split, rng: np.random.Generator, tasks: int, queries: int) -> Episodes:
        drawn = [self._draw(split, rng) for _ in range(tasks)]
        if others := [layout for one in drawn if (layout := _layout(one)) != self._layout]:
            raise UserError(
                f"The sampler gave one task as {self._layout} and another as {others[0]}. "
                "Tasks are batched, so give all the same shapes and types."
            )
        episodes = Episodes.join(drawn)
        check_targets(episodes.support_targets, self.shape)
        check_targets(episodes.query_targets, self.shape)
        return episodes

    def sizes(self, queries: int) -> tuple[int, int]:
        return self._sizes

    def data(self) -> Data:
        """A sampler's data is known by a task that it gives, if it always gives the same."""
        if (first := self._first_task("train")) == self._first_task("train"):
            return Data(DataRecord(sha256=first))
        note = (
            "The sampler gives other tasks from the same generator, so this does not repeat. "
            "Draw everything from the rng that it is given."
        )
        return Data(notes=[note], summary=[note])

    def distribution(self, split: Split) -> Distribution:
        ignores_split = self._first_task(split) == self._first_task("train")
        return "training" if ignores_split else super().distribution(split)

    def example_inputs(self) -> Tensor:
        return self._draw("train", generator(0, "train")).support_inputs[0]

    def _first_task(self, split: Split) -> str:
        drawn = self._draw(split, generator(0, "train"))
        # In half precision, since machines round a sine differently.
        return tensor_digest({str(i): field.half() for i, field in enumerate(drawn[:4])})

    def _draw(self, split: Split, rng: np.random.Generator) -> Episodes:
        contract = "sampler(rng, split), which returns support x, support y, query x and query y,"
        with blamed_on(f"Calling {contract}"):
            support_x, support_y, query_x, query_y = self._sampler(rng, split)
        tensors = *as_examples(support_x, support_y), *as_examples(query_x, query_y)
        return Episodes.of_arrays(*(tensor.numpy() for tensor in tensors))


def as_examples(inputs: Any, targets: Any) -> tuple[Tensor, Tensor]:
    """One task's arrays with a task axis. Whole numbers as targets are classes."""
    x, y = as_batch(inputs), as_batch(targets)
    if x.ndim < 2 or x.shape[:2] != y.shape[:2] or not y.numel():
        raise UserError(
            f"Inputs of shape {tuple(x.shape[1:])} do not match targets of shape "
            f"{tuple(y.shape[1:])}. Both start with the number of examples, at least 1."
        )
    by_example = y.reshape(*y.shape[:2], -1)
    if y.is_floating_point():
        return x, by_example
    if by_example.shape[2] != 1:
        raise UserError("Whole numbers as targets are classes, one an example. Or give floats.")
    return x, by_example[..., 0].long()


def as_batch(values: Any) -> Tensor:
    """An array or tensor as the only task of a batch, with floats in single precision."""
    with blamed_on("Reading an array of examples"):
        # Detached, since examples are data whatever computed them.
        tensor = (values if isinstance(values, Tensor) else torch.tensor(np.array(values))).detach()
    return (tensor.float() if tensor.is_floating_point() else tensor).cpu()[None]


def check_targets(targets: Tensor, shape: Shape) -> None:
    if not shape.is_classification:
        if not targets.is_floating_point() or targets.shape[2] != shape.outputs:
            raise UserError(f"Targets should be floats, {shape.outputs} for each example.")
    elif targets.is_floating_point() or targets.min() < 0 or targets.max() >= shape.outputs:
        raise UserError(
            f"Targets should be classes from 0 to {shape.outputs - 1}, and these go from "
            f"{targets.min():g} to {targets.max():g}. Number each task's classes from 0."
        )


def _layout(episodes: Episodes) -> list[str]:
    return [f"{field.numpy().dtype}{list(field.shape[1:])}" for field in episodes[:4]]
