"""Adapting to a batch of support sets."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.adaptation.inner_loop import shortened, task_gradients
from metarl_l2f.adaptation.l2f import gradient_means, gradient_sizes
from metarl_l2f.common.tensors import Parameters, for_tasks
from metarl_l2f.supervised.losses import (
    centred_cosines,
    class_means,
    nearest_neighbour,
    task_losses,
)
from metarl_l2f.supervised.model import Model
from metarl_l2f.supervised.networks.layers import TASK_CODE
from metarl_l2f.supervised.state import State

# A bias before batch norm has no gradient but rounding, below this share of the largest layer's.
NEGLIGIBLE = 1e-5
HALVINGS = 6


class Examples(NamedTuple):
    """[task, example, ...], as a user's losses see them."""

    inputs: Tensor
    targets: Tensor
    outputs: Tensor


class Adaptation:
    """Get one from `Method.adapt`. `noise` feeds DropGrad, which is off without it."""

    def __init__(
        self,
        model: Model,
        state: State,
        inputs: Tensor,
        targets: Tensor,
        first_order: bool = False,
        noise: np.random.Generator | None = None,
    ) -> None:
        self._model, self._network, self._state = model, model.network, state
        self._algo = model.config.algo
        self._inputs, self._targets, self._tasks = inputs, targets, inputs.shape[0]
        self._inner = model.first_order_inner if first_order else model.inner
        self._noise = noise
        self._frozen_features: dict[int, Tensor] = {}
        self.initial = for_tasks(_column_major(self._state["initial"]), self._tasks)
        """θ for each task."""
        shared = self._state["fixed"] | self._state["warp"]
        self._fixed = for_tasks(shared, self._tasks)
        if model.encoder:
            self._fixed[TASK_CODE] = model.encoder(self._state["encoder"], inputs, targets)

    def iterates(self, steps: int, initial: Parameters | None = None) -> Iterator[Parameters]:
        """The weights that the first step starts from, and those after each step."""
        weights = self._start(initial or self.initial)
        yield weights
        for step in range(steps):
            if self._algo.baseline != "nearest_neighbour":
                is_untrained = step >= self._algo.inner_steps or self._algo.baseline != "none"
                is_checked = is_untrained and self._model.config.eval.backtrack
                weights = (self._backtracked_step if is_checked else self.step)(weights, step)
            yield weights

    def step(self, weights: Parameters, step: int) -> Parameters:
        """The step with this number, counted from 0."""
        is_later = step >= self._algo.inner_steps
        factor = self._model.config.eval.later_rate_factor if is_later else 1.0
        loss = partial(self.support_loss, step)
        return self._inner.step(self._state, weights, loss, step, factor, self._noise)

    def support_loss(self, step: int, weights: Parameters) -> Tensor:
        weights = self._fixed_at(step) | weights
        if step in self._frozen_features:
            features = self._frozen_features[step]
        else:
            features = self._network.features(weights, self._inputs)
        if self._algo.adapted == "head":  # the body is the same at the next step
            self._frozen_features[step] = features
            if not self._algo.per_step_norm:
                self._frozen_features[step + 1] = features
        batch = Examples(self._inputs, self._targets, self._network.head(weights, features))
        losses = task_losses(batch.outputs, batch.targets)
        return self._inner.inner_loss(self._state, weights, losses, batch)

    def query_loss(self, losses: Tensor, batch: Examples) -> Tensor:
        return self._inner.outer_loss(self._state, losses, batch)

    def outputs(self, weights: Parameters, steps: int, queries: Tensor) -> Tensor:
        """[task, query, output] for weights that have taken this many steps.

        With none taken, θ is neither attenuated nor modulated.
        """
        fixed = self._fixed_at(max(0, steps - 1))
        if steps == 0:
            fixed = {name: value for name, value in fixed.items() if name != TASK_CODE}
            weights = self._unattenuated if self._inner.reads_gradients else weights
        weights = fixed | weights
        if steps and self._algo.baseline == "nearest_neighbour":
            support, query = self._joint_features(weights, queries)
            return nearest_neighbour(support, self._targets, query, self.ways)
        if self._model.config.model.batch_norm == "inductive":
            return self._network.head(weights, self._joint_features(weights, queries)[1])
        return self._network.head(weights, self._network.features(weights, queries))

    def mean_cosines(self, weights: Parameters, steps: int, queries: Tensor) -> Tensor:
        """[task, query, way] logits that use the support's features, and not the head."""
        support, query = self._joint_features(self._fixed_at(max(0, steps - 1)) | weights, queries)
        return centred_cosines(class_means(support, self._targets, self.ways), query)

    def penalties(self, iterates: list[Parameters]) -> list[Tensor]:
        """[task] terms of the outer loss beside the queries'."""
        return []

    def initial_features(self, queries: Tensor) -> Tensor:
        """[task, support + query, feature] under θ, for training a baseline."""
        return torch.cat(self._joint_features(self._fixed_at(0) | self.initial, queries), dim=1)

    @cached_property
    def ways(self) -> int:
        if self._model.has_learned_head:
            return self._model.shape.outputs
        return int(self._targets.max()) + 1

    @property
    def gamma(self) -> Tensor | None:
        """[task, layer] attenuation, if the method has any."""
        return self._inner.gamma(self._state, self.embedding)

    @cached_property
    def embedding(self) -> Tensor:
        """[task, feature], as the attenuator reads it."""
        return self._inner.embedding.normalised(self._state, self.raw_embedding)

    @cached_property
    def raw_embedding(self) -> Tensor:
        if not self._inner.reads_gradients:
            return self._inner.embedding.blank(self._state, self._tasks)
        if self._model.prototypical:
            # Detached: the prototypical network learns from its own loss alone.
            return self.prototype_features(self._inputs).mean(1).detach()
        is_live = self._algo.differentiate_embedding and not self._inner.settings.first_order
        return self._gradient_embedding(is_live)

    def prototype_features(self, inputs: Tensor) -> Tensor:
        assert self._model.prototypical
        weights = for_tasks(self._state["prototypes"], self._tasks)
        return self._model.prototypical.features(weights, inputs)

    def _backtracked_step(self, weights: Parameters, step: int) -> Parameters:
        """Nothing has fitted this step's rate, so each task halves it until its loss falls."""
        stepped = self.step(weights, step)
        with torch.no_grad():
            before = self.support_loss(step, weights)
        return shortened(
            weights, stepped, lambda new: self.support_loss(step, new) <= before, HALVINGS
        )

    def _start(self, initial: Parameters) -> Parameters:
        return self._with_head(self._inner.start(self._state, self.embedding, initial))

    @cached_property
    def _unattenuated(self) -> Parameters:
        return self._with_head(self.initial)

    def _with_head(self, weights: Parameters) -> Parameters:
        """Zeros, or the head that makes the network a prototypical one, if none is learned."""
        if self._model.has_learned_head:
            return weights
        # From θ's placeholder, since steps are differentiable only if all weights are in the graph.
        weight = (0 * weights["head.weight"]).expand(-1, self.ways, -1)
        bias = (0 * weights["head.bias"]).expand(-1, self.ways)
        if self._algo.prototype_head:
            features = self._network.features(self._fixed_at(0) | weights, self._inputs)
            prototypes = class_means(features, self._targets, self.ways)
            weight, bias = weight + 2 * prototypes, bias - prototypes.square().sum(2)
        return weights | {"head.weight": weight, "head.bias": bias}

    def _gradient_embedding(self, is_live: bool) -> Tensor:
        gradients = task_gradients(self._unattenuated, partial(self.support_loss, 0), is_live)
        # The mean gradient of a softmax head is zero, so all that shows of it is rounding.
        is_softmax = [
            self._model.shape.is_classification and self._network.specs[name].role == "head"
            for name in gradients
        ]
        # A head of zeros passes no gradient on to the other layers.
        is_zero = self._model.config.model.zero_head and not self._algo.prototype_head
        if all(is_softmax) or is_zero:
            return gradient_sizes(gradients)
        means = gradient_means(gradients)
        if self._model.config.model.batch_norm != "none":
            sizes = gradient_sizes(gradients)
            means = means * (sizes > NEGLIGIBLE * sizes.amax(1, keepdim=True))
        return means * means.new_tensor(is_softmax).logical_not() if any(is_softmax) else means

    def _joint_features(self, weights: Parameters, queries: Tensor) -> tuple[Tensor, Tensor]:
        """Of the support and the queries in one batch, normalised as the model's settings say."""
        shots = self._inputs.shape[1]
        reference = shots if self._model.config.model.batch_norm == "inductive" else None
        features = self._network.features(weights, torch.cat([self._inputs, queries], 1), reference)
        return features[:, :shots], features[:, shots:]

    def _fixed_at(self, step: int) -> Parameters:
        """Steps past those of training repeat the last one's batch norm."""
        if not self._algo.per_step_norm:
            return self._fixed
        step = min(step, self._algo.inner_steps - 1)
        own = {name: by_step[step] for name, by_step in self._state["per_step"].items()}
        return self._fixed | for_tasks(own, self._tasks)


def _column_major(weights: Parameters) -> Parameters:
    """The same values. A linear layer's gradient has this layout, so a step is a straight pass."""
    return {
        name: weight.T.contiguous().T if weight.ndim == 2 and 1 not in weight.shape else weight
        for name, weight in weights.items()
    }
