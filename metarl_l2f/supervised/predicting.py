"""Adapting once to a user's examples, and then answering any number of queries."""

from collections import deque
from collections.abc import Sequence

import torch
from torch import Tensor

from metarl_l2f.supervised.config import Config
from metarl_l2f.supervised.setup import Setup
from metarl_l2f.supervised.state import State


class Predictor:
    """Inputs and targets are those of a batch of one task. It takes `eval.steps` steps."""

    def __init__(
        self, setup: Setup, states: Sequence[State], inputs: Tensor, targets: Tensor
    ) -> None:
        self._device, self._steps = setup.pool.device, setup.config.eval.steps
        support = inputs.to(self._device), targets.to(self._device)
        self._adapted = []
        for state in states:
            adaptation = setup.method.adapt(state, *support)
            self._adapted.append((adaptation, deque(adaptation.iterates(self._steps), 1).pop()))

    def __call__(self, queries: Tensor) -> Tensor:
        """[query, output] values or logits on the CPU, averaged over an ensemble's members."""
        queries = queries.to(self._device)
        outputs = [one.outputs(weights, self._steps, queries) for one, weights in self._adapted]
        return torch.cat(outputs).mean(0).cpu()


class NearestMean(Predictor):
    """Answers by the class whose mean adapted feature is nearest in angle.

    A meta-learned head has rows for the classes of training and no more, and a few steps do not
    undo what each row starts with. Here every class has the same standing, however many there are.
    """

    def __call__(self, queries: Tensor) -> Tensor:
        queries = queries.to(self._device)
        logits = [one.mean_cosines(weights, self._steps, queries) for one, weights in self._adapted]
        return torch.cat(logits).mean(0).cpu()


def for_prediction(config: Config) -> Config:
    """An answer must not depend on which other queries came with it, wherever that can be had."""
    if config.model.batch_norm == "none" or config.model.backbone == "custom":
        return config
    model = config.model.model_copy(update={"batch_norm": "inductive"})
    return config.model_copy(update={"model": model})
