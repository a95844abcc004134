"""What one iteration sampled, and adapting on it again from other meta-parameters."""

from typing import NamedTuple, Self

from torch import Tensor

from metarl_l2f.adaptation.attenuation import Parameters
from metarl_l2f.rl.method import Evidence, Method
from metarl_l2f.rl.samples import Samples

# Below this many samples a task, the subsample's Hessian is mostly noise.
MIN_FISHER_SAMPLES = 200


class Experience(NamedTuple):
    evidence: Evidence
    batches: list[Samples]
    """In order: L2F's probe if there is one, a batch for each step, and the adapted policies'."""
    iterates: list[Parameters]
    """The weights after each inner step."""
    credit: Tensor | None = None
    """[task], for E-MAML: how much more than the others each task's adapted policy earned."""

    @property
    def tasks(self) -> int:
        return len(self.evidence.embedding)

    @property
    def supports(self) -> list[Samples]:
        """The batch behind each inner step."""
        return self.batches[-1 - len(self.iterates) : -1]

    def of_tasks(self, tasks: slice) -> Self:
        return type(self)(
            self.evidence.of_tasks(tasks),
            [batch.of_tasks(tasks) for batch in self.batches],
            [{name: w[tasks] for name, w in weights.items()} for weights in self.iterates],
            None if self.credit is None else self.credit[tasks],
        )

    def subsample(self, fraction: float) -> Self:
        thinned = [b.subsample(fisher_samples(b.size[1], fraction)) for b in self.batches]
        return self._replace(batches=thinned)

    def replay(self, method: Method, meta: Parameters, anchored: bool = False) -> list[Parameters]:
        """For each batch, the weights that would have sampled it under these meta-parameters."""
        weights = method.start(meta, self.evidence)
        samplers = [method.unadapted(meta, self.evidence), *[weights] * method.probes]
        for step, (support, iterate) in enumerate(zip(self.supports, self.iterates, strict=True)):
            weights = method.step(meta, weights, support, step)
            if anchored:
                # A subsample supplies only the derivative: its value is detached out and replaced
                # by the full batch's, where the KL has its minimum.
                weights = {name: w - w.detach() + iterate[name] for name, w in weights.items()}
            samplers.append(weights)
        return samplers


def fisher_samples(available: int, fraction: float) -> int:
    """How many of a task's samples go into Fisher products."""
    return min(available, max(MIN_FISHER_SAMPLES, round(fraction * available)))
