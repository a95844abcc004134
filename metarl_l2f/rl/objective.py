"""The outer problem: the outer loss and KL as functions of the meta-parameters."""

from collections.abc import Iterator, Sequence
from itertools import islice

import torch
from torch import Tensor

from metarl_l2f.adaptation.adam import as_vector
from metarl_l2f.adaptation.attenuation import Parameters
from metarl_l2f.adaptation.inner_loop import for_tasks
from metarl_l2f.rl.chunks import Chunks
from metarl_l2f.rl.experience import Experience
from metarl_l2f.rl.method import Method
from metarl_l2f.rl.outer_loss import OuterLoss, Policies
from metarl_l2f.rl.trpo import Product


class MetaObjective:
    """A `trpo.Problem` in all the meta-parameters. Every quantity is a mean over tasks."""

    def __init__(
        self,
        method: Method,
        outer: OuterLoss,
        meta: Parameters,
        experience: Experience,
        chunks: Chunks,
    ) -> None:
        self._method, self._outer, self._chunks = method, outer, chunks
        self._shapes = {name: value.shape for name, value in meta.items()}
        self._experience = experience
        self._parts = self._cut(experience)
        self.parameters = as_vector(meta)
        losses, gradients, self._old = zip(
            *chunks.map(lambda part: self._differentiate(self.parameters, part), self._parts),
            strict=True,
        )
        self.loss, self.gradient = self._mean(losses), self._mean(gradients)

    def unflatten(self, parameters: Tensor) -> Parameters:
        pieces = parameters.split([shape.numel() for shape in self._shapes.values()])
        named_shapes = zip(self._shapes.items(), pieces, strict=True)
        return {name: piece.view(shape) for (name, shape), piece in named_shapes}

    def gradient_at(self, parameters: Tensor) -> Tensor:
        def differentiate(index: int) -> Tensor:
            return self._differentiate(parameters, self._parts[index], self._old[index])[1]

        return self._mean(self._chunks.map(differentiate, range(len(self._parts))))

    def loss_and_kl(self, parameters: Tensor) -> Tensor:
        def measure(index: int) -> Tensor:
            part, old = self._parts[index], self._old[index]
            new = self._policies(parameters, part, self._outer.needed)
            return torch.stack(
                [self._loss(parameters, new, old, part), self._outer.kl(new, old, part)]
            )

        return self._mean(self._chunks.map(measure, range(len(self._parts))))

    def fisher(self, fraction: float) -> Product:
        products = self._chunks.map(
            self._linearise, self._cut(self._experience.subsample(fraction))
        )
        return lambda vector: self._mean(self._chunks.map(lambda times: times(vector), products))

    def _differentiate(
        self, parameters: Tensor, part: Experience, old: Policies | None = None
    ) -> tuple[Tensor, Tensor, Policies]:
        parameters = parameters.clone().requires_grad_()
        new = self._policies(parameters, part, self._outer.needed)
        # Detached: from here on the first policies are the fixed reference of every KL.
        old = old or _detached(new)
        loss = self._loss(parameters, new, old, part)
        (gradient,) = torch.autograd.grad(loss, parameters)
        return loss.detach(), gradient, old  # detached, since it is only compared

    def _loss(self, parameters: Tensor, new: Policies, old: Policies, part: Experience) -> Tensor:
        """Warp layers learn from their own objective, and all else from MAML's.

        Each of the two holds the other's parameters at their current values. With one inner step
        that gives MAML's own gradient.
        """
        method = self._method
        if not (method.algo.warp and method.algo.inner_steps > 1):
            return self._outer(new, old, part)
        meta, current = self.unflatten(parameters), self.unflatten(self.parameters)
        warps = [name for name in meta if name.startswith("warp.")]
        held = as_vector(meta | {name: current[name] for name in warps})
        loss = self._outer(self._policies(held, part, self._outer.needed), old, part)

        layers = for_tasks({name: meta[name] for name in warps}, part.tasks)
        points = [method.start(current, part.evidence), *part.iterates[:-1]]
        following = part.batches[-len(points) :]
        for step, (point, support, batch) in enumerate(
            zip(points, part.supports, following, strict=True)
        ):
            # Detached: Warp's objective treats each iterate as a given point to step from.
            given = {
                n: w.detach().requires_grad_(parameters.requires_grad) for n, w in point.items()
            }
            stepped = method.step(current, given | layers, support, step)
            loss = loss + self._outer.surrogate(method.distribution(stepped, batch.inputs), batch)
        return loss

    def _linearise(self, part: Experience) -> Product:
        """v ↦ JᵀMJv, for J = ∂(limited distributions)/∂(meta-parameters), M the KL's Hessian."""
        parameters = self.parameters.clone().requires_grad_()
        policies = self._policies(parameters, part, self._outer.limited, anchored=True)
        outputs = [field for policy in policies.values() for field in policy]
        # Detached, since M is evaluated at the current policies and is not differentiated.
        current = _detached(policies)
        # u ↦ Jᵀu is linear, so its own backward pass is v ↦ Jv, on activations computed once.
        probes = [torch.zeros_like(output, requires_grad=True) for output in outputs]
        (pullback,) = torch.autograd.grad(outputs, parameters, probes, create_graph=True)

        def times_hessian(tangents: Iterator[Tensor]) -> Iterator[Tensor]:
            for index, policy in current.items():
                own = list(islice(tangents, len(policy)))
                yield from policy.fisher_times(own, part.batches[index].shares)

        def product(vector: Tensor) -> Tensor:
            tangents = torch.autograd.grad(pullback, probes, vector, retain_graph=True)
            cotangents = list(times_hessian(iter(tangents)))
            return torch.autograd.grad(outputs, parameters, cotangents, retain_graph=True)[0]

        return product

    def _policies(
        self, parameters: Tensor, part: Experience, batches: list[int], anchored: bool = False
    ) -> Policies:
        """On the states of these batches, after adapting from these meta-parameters."""
        weights = part.replay(self._method, self.unflatten(parameters), anchored)
        return {i: self._method.distribution(weights[i], part.batches[i].inputs) for i in batches}

    def _cut(self, experience: Experience) -> list[Experience]:
        samples = max(batch.size[1] for batch in experience.batches)
        return list(map(experience.of_tasks, self._chunks.cut(experience.tasks, samples)))

    def _mean(self, chunk_sums: Sequence[Tensor]) -> Tensor:
        return torch.stack(list(chunk_sums)).sum(0) / self._experience.tasks


def _detached(policies: Policies) -> Policies:
    return {i: type(each)(*(field.detach() for field in each)) for i, each in policies.items()}
