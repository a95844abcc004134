"""How a task's weights follow from the meta-parameters, under a variant's pieces.

A task's *weights* are the adapted tensors together with the `fixed` group, which is meta-learned
and never adapted, and with whatever the network's pieces add.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor

from metarl_l2f.adaptation.inner_loop import InnerLoop, Line, Loss, task_gradients
from metarl_l2f.common.tensors import Parameters, Tree, for_each_entry, for_tasks
from metarl_l2f.policies.distributions import Distribution
from metarl_l2f.policies.policy import Policy
from metarl_l2f.rl.algorithms.maml.batches import Batch, MetaBatch, Steps
from metarl_l2f.rl.algorithms.maml.inner_losses import InnerLoss
from metarl_l2f.rl.algorithms.maml.networks import NetworkPiece


@dataclass(frozen=True)
class Model:
    policy: Policy
    network: Sequence[NetworkPiece]
    inner: InnerLoop
    inner_loss: InnerLoss
    statistics: Sequence[Callable[[Parameters], Tensor]]
    """What L2F's embedding takes of a task's gradients."""
    reward_spans: int
    attenuates_every_step: bool

    def initial_meta(self) -> Tree:
        """Drawn from torch's global generator."""
        adapted = self.policy.initial_weights()
        fixed: Parameters = {}
        for piece in self.network:
            adapted, held = piece.divide(adapted)
            fixed |= held
        meta = self.inner.meta_parameters(adapted, self.embedding_size(adapted)) | {"fixed": fixed}
        for piece in self.network:
            meta |= piece.parameters()
        return meta

    @cached_property
    def groups(self) -> list[str]:
        """Those of a state that are meta-parameters."""
        with torch.random.fork_rng(devices=[]):
            return list(self.initial_meta())

    def embedding_size(self, initial: Parameters) -> int:
        sizes = (statistic(for_tasks(initial, 1)).shape[1] for statistic in self.statistics)
        return sum(sizes) + self.reward_spans

    def embed(self, meta: Tree, weights: Parameters, batch: Batch) -> Tensor:
        """[task, feature] statistics of the tasks' gradients, before they are normalised."""
        loss = self.loss_beside(meta, weights, batch)
        gradients = task_gradients(adapted_part(meta, weights), loss)
        return torch.cat([statistic(gradients) for statistic in self.statistics], dim=1)

    def unadapted(self, meta: Tree, features: Parameters) -> Parameters:
        """The weights that sample a task's first batch."""
        embedding = features["embedding"]
        if self.inner.reads_gradients:
            return for_tasks(meta["initial"], len(embedding)) | self._fixed(meta, features)
        return self.inner.start(meta, embedding) | self._fixed(meta, features)

    def start(
        self, meta: Tree, features: Parameters, initial: Parameters | None = None
    ) -> Parameters:
        """The weights that the first step starts from: attenuated, and modulated."""
        weights = self.inner.start(meta, features["embedding"], initial) | self._fixed(
            meta, features
        )
        for piece in self.network:
            weights |= piece.start(meta, features)
        return weights

    def before_step(
        self, meta: Tree, weights: Parameters, features: Parameters, step: int
    ) -> Parameters:
        """Attenuated again, if this step's episodes have been read for that."""
        if (embedding := features.get(f"embedding{step}")) is None:
            return weights
        return weights | self.inner.start(meta, embedding, adapted_part(meta, weights))

    def step(
        self, meta: Tree, weights: Parameters, batch: Batch, step: int, factor: float | Tensor = 1.0
    ) -> Parameters:
        """The gradient step with this number, counted from 0."""
        return self.line(meta, weights, batch, step)(factor)

    def line(self, meta: Tree, weights: Parameters, batch: Batch, step: int) -> Line:
        adapted, loss = adapted_part(meta, weights), self.loss_beside(meta, weights, batch)
        line = self.inner.line(meta, adapted, loss, step)
        return lambda factor: weights | line(factor)

    def replay(
        self, meta: Tree, sampled: MetaBatch, is_subsample: bool = False
    ) -> list[Parameters]:
        """For each batch, the weights that would have sampled it under these meta-parameters."""
        weights, probes = (
            self.start(meta, sampled.features),
            len(sampled.batches) - len(sampled.iterates) - 1,
        )
        samplers = [self.unadapted(meta, sampled.features), *[weights] * probes]
        for step, (support, iterate) in enumerate(
            zip(sampled.supports, sampled.iterates, strict=True)
        ):
            weights = self.before_step(meta, weights, sampled.features, step)
            weights = self.step(meta, weights, support, step, sampled.factor(step))
            if is_subsample:
                # It supplies only the derivative: its value is detached out and replaced by the
                # full batch's, where the KL has its minimum.
                weights = {name: w - w.detach() + iterate[name] for name, w in weights.items()}
            samplers.append(weights)
        return samplers

    def for_replay(self, weights: Parameters, batch: Batch) -> Batch:
        return self.inner_loss.for_replay(partial(self.distribution, weights), batch)

    def loss_beside(self, meta: Tree, weights: Parameters, batch: Batch) -> Loss:
        """The inner loss of the adapted tensors, with all others as in `weights`."""

        def loss(adapted: Parameters) -> Tensor:
            policy = self.distribution(weights | adapted, batch.inputs)
            losses = self.inner_loss(policy, batch)
            return self.inner.inner_loss(meta, adapted, losses, Steps(batch, policy))

        return loss

    def slopes(self, start: Parameters, adapted: Parameters, batch: Batch) -> Tensor:
        """[task]: the rise of the adapted policies' return with the length of their steps."""

        def loss(length: Parameters) -> Tensor:
            weights = {
                name: weight + for_each_entry(length["extra"], weight) * (weight - start[name])
                for name, weight in adapted.items()
            }
            return batch.policy_loss(
                self.distribution(weights, batch.inputs).log_prob(batch.actions)
            )

        return -task_gradients({"extra": torch.zeros_like(batch.rewards[:, 0])}, loss)["extra"]

    def distribution(self, weights: Parameters, inputs: Tensor) -> Distribution:
        return self.policy(self.folded(weights), inputs)

    def folded(self, weights: Parameters) -> Parameters:
        """The plain policy's weights that compute the same function."""
        for piece in self.network:
            weights = piece.fold(weights)
        return weights

    def _fixed(self, meta: Tree, features: Parameters) -> Parameters:
        weights = for_tasks(meta["fixed"], len(features["embedding"]))
        for piece in self.network:
            weights |= piece.weights(meta, features)
        return weights


def adapted_part(meta: Tree, weights: Parameters) -> Parameters:
    return {name: weights[name] for name in meta["initial"]}
