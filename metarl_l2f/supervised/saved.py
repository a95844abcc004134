"""A supervised run's checkpoints, and the ensemble of its best weights on validation."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from metarl_l2f.adaptation.inner_loop import prefixed, section
from metarl_l2f.runs import saved
from metarl_l2f.supervised.config import Config


class Member(NamedTuple):
    merit: float
    """Its validation score, with the sign that makes more better."""
    iteration: int
    tensors: dict[str, Tensor]


class Saved(saved.Saved[Config]):
    config_class = Config

    def members(self) -> list[Member]:
        """An ensemble's, best first, or else the one set of weights."""
        if "members" not in self.tensors:
            return [Member(0.0, self.progress.iteration, self.tensors)]
        return [
            Member(merit, int(iteration), section(self.tensors, f"member{rank}."))
            for rank, (merit, iteration) in enumerate(self.tensors["members"].tolist())
        ]


def ensemble_tensors(members: Sequence[Member]) -> dict[str, Tensor]:
    tensors = {"members": torch.tensor([member[:2] for member in members], dtype=torch.float64)}
    for rank, member in enumerate(members):
        tensors |= prefixed(f"member{rank}.", member.tensors)
    return tensors


def with_candidate(members: Sequence[Member], candidate: Member, size: int) -> list[Member]:
    """The best `size`. A resumed run may offer an iteration again, which then counts once."""
    others = [member for member in members if member.iteration != candidate.iteration]
    return sorted([*others, candidate], key=lambda member: (-member.merit, member.iteration))[:size]
