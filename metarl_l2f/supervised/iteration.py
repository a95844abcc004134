"""One meta-iteration: sample episodes, differentiate the outer loss, and take an Adam step."""

import math
import time
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from metarl_l2f.adaptation.adam import Adam
from metarl_l2f.adaptation.attenuation import Parameters, updated_mean_square
from metarl_l2f.errors import UserError
from metarl_l2f.runs.metrics import Row
from metarl_l2f.streams import generator
from metarl_l2f.supervised.learner import Learner
from metarl_l2f.supervised.objective import outer_objective
from metarl_l2f.supervised.optimiser import outer_step
from metarl_l2f.supervised.state import State
from metarl_l2f.supervised.tasks.episodes import Episodes


def first_state(learner: Learner, pretrained: Parameters | None = None) -> State:
    """Fresh or pretrained weights, with the embedding's scale taken from a batch of its own."""
    config, tasks = learner.config, learner.tasks
    needs_classes = config.algo.baseline != "none" and tasks.shape.is_classification
    if needs_classes and not tasks.training_classes():
        raise UserError(
            f"algo={config.algo.name} trains on the identities of all classes, which a sampler "
            "does not give. Use task=folder, or another algo."
        )
    state = learner.method.initial_state(learner.pool.device, tasks.training_classes())
    if pretrained:
        state = state.with_body(pretrained)
    if not _keeps_scale(learner):
        return state

    def embed(part: Episodes) -> Tensor:
        return learner.method.adapt(state, *part[:2]).raw_embedding

    embedding = torch.cat(learner.pool.map(embed, _sample(learner, 0)))
    return State(state.meta, updated_mean_square(state.embedding_mean_square, embedding))


def meta_iteration(
    learner: Learner, state: State, adam: Adam | None, iteration: int
) -> tuple[State, Adam, Row]:
    start, train = time.perf_counter(), learner.config.train
    parts = _sample(learner, iteration)
    sampled = time.perf_counter()

    differentiate = partial(_differentiate, learner, state, iteration)
    sums, embeddings = zip(*learner.pool.map(differentiate, enumerate(parts)), strict=True)
    means = sum(sums[1:], sums[0]) / train.tasks
    loss, score = means[:2].tolist()
    if not math.isfinite(means.sum()):  # a sum is finite only if its terms are
        raise UserError(
            f"Training diverged at iteration {iteration}: the loss or its gradient is not finite. "
            "Start a new run with a lower algo.inner_rate or train.rate, or with algo.inner_clip."
        )

    meta, adam = outer_step(adam, state.meta, means[2:], iteration, train)
    mean_square = state.embedding_mean_square
    if _keeps_scale(learner):
        mean_square = updated_mean_square(mean_square, torch.cat(embeddings))
    row = {
        "iteration": iteration,
        "loss": loss,
        f"{learner.tasks.shape.metric}_post": score,
        "data_s": round(sampled - start, 6),
        "update_s": round(time.perf_counter() - sampled, 6),
    }
    return State(meta, mean_square), adam, row


def _sample(learner: Learner, iteration: int) -> list[Episodes]:
    """An iteration's batch on the device, in the chunks that threads take."""
    config = learner.config
    rng = generator(config.seed, "train", iteration)

    def draw(tasks: int) -> Episodes:
        batch = learner.tasks.sample("train", rng, tasks, config.task.query_count)
        return batch.to(learner.pool.device)

    if learner.tasks.is_ragged:
        return [draw(1) for _ in range(config.train.tasks)]
    batch = draw(config.train.tasks)
    chunks = learner.pool.slices(batch.tasks, learner.chunk_size(batch.examples))
    return [batch.of_tasks(chunk) for chunk in chunks] if len(chunks) > 1 else [batch]


def _differentiate(
    learner: Learner, state: State, iteration: int, numbered: tuple[int, Episodes]
) -> tuple[Tensor, Tensor]:
    """A chunk's summed loss, score and gradient as one vector, and its raw embeddings."""
    config, (number, episodes) = learner.config, numbered
    is_noisy = config.algo.dropgrad != "none" or config.model.backbone == "leo"
    noise = generator(config.seed, "train", iteration, number) if is_noisy else None
    # Detached, so that each chunk's graph starts at leaves of its own.
    meta = {name: value.detach().requires_grad_() for name, value in state.meta.items()}
    with torch.enable_grad():
        outcome = outer_objective(
            learner.method, replace(state, meta=meta), episodes, iteration, noise
        )
        loss = outcome.losses.sum()
    gradients = torch.autograd.grad(loss, list(meta.values()), materialize_grads=True)
    # Detached, since the loss is only recorded from here on.
    pieces = [loss.detach(), outcome.scores.sum(), *gradients]
    return torch.cat([piece.flatten() for piece in pieces]), outcome.raw_embedding


def _keeps_scale(learner: Learner) -> bool:
    return learner.method.inner.reads_gradients and learner.config.algo.normalise_embedding
