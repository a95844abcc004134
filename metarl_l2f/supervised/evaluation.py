"""Scores before and after each adaptation step, on held-out tasks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from metarl_l2f.common.streams import Split
from metarl_l2f.runs.checkpoints import Checkpoint
from metarl_l2f.supervised.config import Config
from metarl_l2f.supervised.ensemble import members_of
from metarl_l2f.supervised.losses import task_scores
from metarl_l2f.supervised.memory_use import check_evaluation_fits
from metarl_l2f.supervised.method import Method
from metarl_l2f.supervised.setup import Setup
from metarl_l2f.supervised.state import State, restored
from metarl_l2f.supervised.tasks.episodes import Episodes

# A GPU takes this many times a CPU thread's tasks at once.
GPU_CHUNKS = 16


class Stream(NamedTuple):
    """Held-out tasks. Each has its own random numbers, so fewer are the start of more."""

    seed: int
    split: Split
    tasks: int
    """From each source."""
    queries: int


def evaluation_stream(setup: Setup) -> Stream:
    settings = setup.config.eval
    return Stream(settings.seed, settings.split, settings.tasks, setup.config.eval_queries)


def validation_stream(setup: Setup) -> Stream:
    """The same tasks every time and in every run."""
    config = setup.config
    return Stream(0, "validation", config.train.validation_tasks, config.task.query_count)


def states_to_evaluate(setup: Setup, checkpoint: Checkpoint[Config]) -> list[State]:
    """A checkpoint's weights on the run's device: several, if it is an ensemble."""
    check_evaluation_fits(setup)
    fresh = setup.method.initial_state(setup.pool.device)
    return [restored(fresh, member.tensors) for member in members_of(checkpoint)]


def score(
    setup: Setup, states: Sequence[State], stream: Stream, steps: Sequence[int]
) -> NDArray[np.float64]:
    """[task, step] scores after these rising numbers of steps."""

    def score_chunk(episodes: Episodes) -> Tensor:
        outputs = mean_outputs(setup.method, states, episodes, steps)
        return torch.stack([task_scores(one, episodes.query_targets) for one in outputs], dim=1)

    scores = [setup.pool.map(score_chunk, block) for block in blocks(setup, stream)]
    return torch.cat([chunk for block in scores for chunk in block]).cpu().double().numpy()


def mean_outputs(
    method: Method, states: Sequence[State], episodes: Episodes, steps: Sequence[int]
) -> Tensor:
    """[step, task, query, output] values or logits, averaged over an ensemble's members."""

    def outputs(state: State) -> Iterator[Tensor]:
        adaptation = method.adapt(state, *episodes[:2])
        for taken, weights in enumerate(adaptation.iterates(steps[-1])):
            if taken in steps:
                yield adaptation.outputs(weights, taken, episodes.query_inputs)

    return torch.stack([torch.stack(list(outputs(state))) for state in states]).mean(0)


def blocks(setup: Setup, stream: Stream) -> Iterator[list[Episodes]]:
    """A chunk for each thread at a time, so that memory does not grow with the number of tasks."""
    tasks, pool = setup.tasks, setup.pool
    tasks.check(stream.split, stream.queries)
    size = setup.chunk_size(sum(tasks.sizes(stream.queries)))
    size = 1 if tasks.is_ragged else pool.chunk(size * GPU_CHUNKS, on_cpu=size)
    count = stream.tasks * max(1, len(tasks.sources(stream.split)))

    def chunk(first: int) -> Episodes:
        numbers = range(first, min(first + size, count))
        drawn = [tasks.held_out(stream.seed, stream.split, n, stream.queries) for n in numbers]
        return Episodes.join(drawn).to(pool.device)

    firsts = range(0, count, size)
    at_once = pool.threads if pool.device.type == "cpu" else 1
    for start in range(0, len(firsts), at_once):
        yield [chunk(first) for first in firsts[start : start + at_once]]
