"""MAML's outer problem: the adapted policies' surrogate loss and KL, through adaptation."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Self

import torch
from torch import Tensor

from metarl_l2f.adaptation.attenuation import Parameters
from metarl_l2f.adaptation.inner_loop import InnerLoop
from metarl_l2f.policies.distributions import Distribution
from metarl_l2f.policies.policy import Policy
from metarl_l2f.rl.chunks import Chunks
from metarl_l2f.rl.samples import Samples
from metarl_l2f.rl.trpo import Product

# Below this many samples a task, the subsample's Hessian is mostly noise.
MIN_FISHER_SAMPLES = 200


class Experience(NamedTuple):
    """What one iteration sampled."""

    embedding: Tensor
    """[task, layer], a constant during the update."""
    supports: list[Samples]
    """The batch behind each inner step."""
    iterates: list[Parameters]
    """The weights after each inner step."""
    query: Samples
    """Episodes of the adapted policies."""

    def of_tasks(self, tasks: slice) -> Self:
        return type(self)(
            self.embedding[tasks],
            [support.of_tasks(tasks) for support in self.supports],
            [{name: w[tasks] for name, w in weights.items()} for weights in self.iterates],
            self.query.of_tasks(tasks),
        )

    def subsample(self, fraction: float) -> Self:
        def thinned(samples: Samples) -> Samples:
            return samples.subsample(fisher_samples(samples.size[1], fraction))

        return self._replace(supports=list(map(thinned, self.supports)), query=thinned(self.query))


def fisher_samples(available: int, fraction: float) -> int:
    """How many of a task's samples go into Fisher products."""
    return min(available, max(MIN_FISHER_SAMPLES, round(fraction * available)))


def inner_loss(policy: Policy, samples: Samples, weights: Parameters) -> Tensor:
    """[task] −mean(A · log π), a mean over all of a task's real steps."""
    log_probs = policy(weights, samples.inputs).log_prob(samples.actions)
    return -(samples.shares * samples.advantages * log_probs).sum(1)


def surrogate_loss(distribution: Distribution, query: Samples) -> Tensor:
    """−mean(A · π / π_old), summed over tasks."""
    log_ratio = distribution.log_prob(query.actions) - query.log_probs
    ratio = torch.where(query.shares > 0, log_ratio, 0).exp()
    return -(query.shares * query.advantages * ratio).sum()


class MetaObjective:
    """A `trpo.Problem` in all the meta-parameters. Every quantity is a mean over tasks."""

    def __init__(
        self,
        policy: Policy,
        inner: InnerLoop,
        meta: Parameters,
        experience: Experience,
        chunks: Chunks,
    ) -> None:
        self._policy, self._inner, self._chunks = policy, inner, chunks
        self._shapes = {name: value.shape for name, value in meta.items()}
        self._experience = experience
        self._parts = self._cut(experience)
        self.parameters = torch.cat([value.flatten() for value in meta.values()])
        losses, gradients, self._old = zip(
            *chunks.map(self._differentiate, self._parts), strict=True
        )
        self.loss, self.gradient = self._mean(losses), self._mean(gradients)

    def unflatten(self, parameters: Tensor) -> Parameters:
        pieces = parameters.split([shape.numel() for shape in self._shapes.values()])
        named_shapes = zip(self._shapes.items(), pieces, strict=True)
        return {name: piece.view(shape) for (name, shape), piece in named_shapes}

    def loss_and_kl(self, parameters: Tensor) -> Tensor:
        def measure(index: int) -> Tensor:
            part = self._parts[index]
            new = self._adapted_policy(parameters, part)
            kl = (part.query.shares * self._old[index].kl(new)).sum()
            return torch.stack([surrogate_loss(new, part.query), kl])

        return self._mean(self._chunks.map(measure, range(len(self._parts))))

    def fisher(self, fraction: float) -> Product:
        products = self._chunks.map(
            self._linearise, self._cut(self._experience.subsample(fraction))
        )
        return lambda vector: self._mean(self._chunks.map(lambda times: times(vector), products))

    def _differentiate(self, part: Experience) -> tuple[Tensor, Tensor, Distribution]:
        parameters = self.parameters.clone().requires_grad_()
        distribution = self._adapted_policy(parameters, part)
        loss = surrogate_loss(distribution, part.query)
        (gradient,) = torch.autograd.grad(loss, parameters)
        # Detached: from here on these are the fixed reference of the line search.
        return loss.detach(), gradient, _detached(distribution)

    def _linearise(self, part: Experience) -> Product:
        """v ↦ JᵀMJv, for J = ∂(adapted distribution)/∂(meta-parameters), M the KL's Hessian."""
        parameters = self.parameters.clone().requires_grad_()
        outputs = self._adapted_policy(parameters, part, anchored=True)
        # Detached, since M is evaluated at the current policy and is not differentiated.
        current = _detached(outputs)
        # u ↦ Jᵀu is linear, so its own backward pass is v ↦ Jv, on activations computed once.
        probes = [torch.zeros_like(output, requires_grad=True) for output in outputs]
        (pullback,) = torch.autograd.grad(outputs, parameters, probes, create_graph=True)

        def product(vector: Tensor) -> Tensor:
            tangents = torch.autograd.grad(pullback, probes, vector, retain_graph=True)
            cotangents = current.fisher_times(tangents, part.query.shares)
            return torch.autograd.grad(outputs, parameters, cotangents, retain_graph=True)[0]

        return product

    def _adapted_policy(
        self, parameters: Tensor, part: Experience, anchored: bool = False
    ) -> Distribution:
        """The policy on the query states, after adapting from these meta-parameters."""
        weights = self._inner.start(self.unflatten(parameters), part.embedding)
        for support, iterate in zip(part.supports, part.iterates, strict=True):
            weights = self._inner.step(weights, partial(inner_loss, self._policy, support))
            if anchored:
                # A subsample supplies only the derivative: its value is detached out and replaced
                # by the full batch's, where the KL has its minimum.
                weights = {name: w - w.detach() + iterate[name] for name, w in weights.items()}
        return self._policy(weights, part.query.inputs)

    def _cut(self, experience: Experience) -> list[Experience]:
        samples = max(batch.size[1] for batch in [*experience.supports, experience.query])
        return list(map(experience.of_tasks, self._chunks.cut(len(experience.embedding), samples)))

    def _mean(self, chunk_sums: Sequence[Tensor]) -> Tensor:
        return torch.stack(list(chunk_sums)).sum(0) / len(self._experience.embedding)


def _detached(distribution: Distribution) -> Distribution:
    return type(distribution)(*(field.detach() for field in distribution))
