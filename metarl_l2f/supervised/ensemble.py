"""The ensemble of a run's best weights on validation."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from metarl_l2f.common.tensors import Tree, under
from metarl_l2f.runs.checkpoints import Checkpoint
from metarl_l2f.supervised.config import Config


class Member(NamedTuple):
    merit: float
    """Its validation score, with the sign that makes more better."""
    iteration: int
    tensors: dict[str, Tensor]


def members_of(checkpoint: Checkpoint[Config]) -> list[Member]:
    """An ensemble's, best first, or else the one set of weights."""
    if "members" not in (tensors := checkpoint.tensors):
        return [Member(0.0, checkpoint.progress.iteration, tensors)]
    return [
        Member(merit, int(iteration), under(f"member{rank}", tensors))
        for rank, (merit, iteration) in enumerate(tensors["members"].tolist())
    ]


def ensemble_tensors(members: Sequence[Member]) -> Tree:
    scores = torch.tensor([member[:2] for member in members], dtype=torch.float64)
    return {"members": scores} | {f"member{rank}": one.tensors for rank, one in enumerate(members)}


def with_candidate(members: Sequence[Member], candidate: Member, size: int) -> list[Member]:
    """The best `size`. A resumed run may offer an iteration again, which then counts once."""
    others = [member for member in members if member.iteration != candidate.iteration]
    return sorted([*others, candidate], key=lambda member: (-member.merit, member.iteration))[:size]
