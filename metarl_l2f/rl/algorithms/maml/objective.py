"""The outer problem: the outer loss and KL as functions of the meta-parameters."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import torch
from torch import Tensor

from metarl_l2f.common.pool import TaskPool
from metarl_l2f.common.tensors import Tree, as_vector, from_vector
from metarl_l2f.rl.algorithms.maml.batches import MetaBatch, chunks
from metarl_l2f.rl.algorithms.maml.outer_losses import OuterLoss, Policies
from metarl_l2f.rl.maths.trpo import Product


class MetaObjective:
    """A `trpo.Problem` in all the meta-parameters. Every quantity is a mean over tasks."""

    def __init__(
        self,
        outer: OuterLoss,
        sampled: MetaBatch,
        pool: TaskPool,
        hessian_fraction: float | None = None,
    ) -> None:
        self._outer, self._sampled, self._pool = outer, sampled, pool
        self._parts, self._needed = self._cut(sampled), outer.needed(sampled)
        self.parameters = as_vector(sampled.meta)
        differentiate = partial(self._differentiate, self.parameters, fraction=hessian_fraction)
        losses, gradients, self._old = zip(*pool.map(differentiate, self._parts), strict=True)
        self.loss, self.gradient = self._mean(losses), self._mean(gradients)

    def unflatten(self, parameters: Tensor) -> Tree:
        return from_vector(parameters, self._sampled.meta)

    def gradient_at(self, parameters: Tensor) -> Tensor:
        def differentiate(index: int) -> Tensor:
            return self._differentiate(parameters, self._parts[index], self._old[index])[1]

        return self._mean(self._pool.map(differentiate, range(len(self._parts))))

    def loss_and_kl(self, parameters: Tensor) -> Tensor:
        def measure(index: int) -> Tensor:
            part, old = self._parts[index], self._old[index]
            meta = self.unflatten(parameters)
            new = self._outer.policies(meta, part, self._needed)
            return torch.stack([self._outer(meta, new, old, part), self._outer.kl(new, old, part)])

        return self._mean(self._pool.map(measure, range(len(self._parts))))

    def fisher(self, fraction: float) -> Product:
        products = self._pool.map(self._linearise, self._cut(self._sampled.subsample(fraction)))
        return lambda vector: self._mean(self._pool.map(lambda times: times(vector), products))

    def _differentiate(
        self,
        parameters: Tensor,
        part: MetaBatch,
        old: Policies | None = None,
        fraction: float | None = None,
    ) -> tuple[Tensor, Tensor, Policies]:
        parameters = parameters.clone().requires_grad_()
        meta = self.unflatten(parameters)
        subsample = part.subsample(fraction) if fraction else None
        new = self._outer.policies(meta, part, self._needed, subsample)
        # Detached: from here on the first policies are the fixed reference of every KL.
        old = old or _detached(new)
        loss = self._outer(meta, new, old, part)
        (gradient,) = torch.autograd.grad(loss, parameters)
        return loss.detach(), gradient, old  # detached, since it is only compared

    def _linearise(self, part: MetaBatch) -> Product:
        """v ↦ JᵀMJv, for J = ∂(limited distributions)/∂(meta-parameters), M the KL's Hessian."""
        parameters = self.parameters.clone().requires_grad_()
        meta, limited = self.unflatten(parameters), self._outer.limited(part)
        policies = self._outer.policies(meta, part, limited, subsample=part)
        outputs = [field for policy in policies.values() for field in policy]
        # Detached, since M is evaluated at the current policies and is not differentiated.
        current = _detached(policies)
        # u ↦ Jᵀu is linear, so its own backward pass is v ↦ Jv, on activations computed once.
        probes = [torch.zeros_like(output, requires_grad=True) for output in outputs]
        (pullback,) = torch.autograd.grad(outputs, parameters, probes, create_graph=True)

        def times_hessian(tangents: Iterator[Tensor]) -> Iterator[Tensor]:
            for index, policy in current.items():
                own = list(islice(tangents, len(policy)))
                yield from policy.fisher_times(own, part.batches[index].sample_weights)

        def product(vector: Tensor) -> Tensor:
            tangents = torch.autograd.grad(pullback, probes, vector, retain_graph=True)
            cotangents = list(times_hessian(iter(tangents)))
            return torch.autograd.grad(outputs, parameters, cotangents, retain_graph=True)[0]

        return product

    def _cut(self, sampled: MetaBatch) -> list[MetaBatch]:
        samples = max(batch.size[1] for batch in sampled.batches)
        return list(map(sampled.of_tasks, chunks(self._pool, sampled.tasks, samples)))

    def _mean(self, chunk_sums: Sequence[Tensor]) -> Tensor:
        return torch.stack(list(chunk_sums)).sum(0) / self._sampled.tasks


def _detached(policies: Policies) -> Policies:
    return {i: type(each)(*(field.detach() for field in each)) for i, each in policies.items()}
