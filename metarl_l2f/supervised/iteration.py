"""One meta-iteration: sample episodes, differentiate the outer loss, and take an Adam step."""

import math
import time
from functools import partial

import torch
from torch import Tensor

from metarl_l2f.adaptation.adam import zero_moments
from metarl_l2f.common.errors import UserError
from metarl_l2f.common.streams import generator
from metarl_l2f.common.tensors import Parameters, replaced
from metarl_l2f.runs.metrics import Row
from metarl_l2f.supervised.objective import outer_objective
from metarl_l2f.supervised.optimiser import outer_step
from metarl_l2f.supervised.setup import Setup
from metarl_l2f.supervised.state import State, with_body
from metarl_l2f.supervised.tasks.episodes import Episodes


def first_state(setup: Setup, pretrained: Parameters | None = None) -> State:
    """Fresh or pretrained weights, with the embedding's scale taken from a batch of its own."""
    config, tasks = setup.config, setup.tasks
    needs_classes = config.algo.baseline != "none" and tasks.shape.is_classification
    if needs_classes and not tasks.training_classes():
        raise UserError(
            f"algo={config.algo.name} trains on the identities of all classes, which a sampler "
            "does not give. Use task=folder, or another algo."
        )
    state = setup.method.initial_state(setup.pool.device, tasks.training_classes())
    if pretrained:
        state = with_body(state, pretrained)
    state["adam"] = zero_moments(setup.method.meta_parameters(state))
    if not setup.method.inner.embedding.is_normalised:
        return state

    def embed(part: Episodes) -> Tensor:
        return setup.method.adapt(state, *part[:2]).raw_embedding

    embedding = torch.cat(setup.pool.map(embed, _sample(setup, 0)))
    return setup.method.inner.embedding.after_seeing(state, embedding)


def meta_iteration(setup: Setup, state: State, iteration: int) -> tuple[State, Row]:
    start, train = time.perf_counter(), setup.config.train
    parts = _sample(setup, iteration)
    sampled = time.perf_counter()

    meta = setup.method.meta_parameters(state)
    differentiate = partial(_differentiate, setup, state, meta, iteration)
    sums, embeddings = zip(*setup.pool.map(differentiate, enumerate(parts)), strict=True)
    means = sum(sums[1:], sums[0]) / train.tasks
    loss, score = means[:2].tolist()
    if not math.isfinite(means.sum()):  # a sum is finite only if its terms are
        raise UserError(
            f"Training diverged at iteration {iteration}: the loss or its gradient is not finite. "
            "Start a new run with a lower algo.inner_rate or train.rate, or with algo.inner_clip."
        )

    meta, moments = outer_step(state["adam"], meta, means[2:], iteration, train)
    state = replaced(state, meta) | {"adam": moments}
    state = setup.method.inner.embedding.after_seeing(state, torch.cat(embeddings))
    row = {
        "iteration": iteration,
        "loss": loss,
        f"{setup.tasks.shape.metric}_post": score,
        "data_s": round(sampled - start, 6),
        "update_s": round(time.perf_counter() - sampled, 6),
    }
    return state, row


def _sample(setup: Setup, iteration: int) -> list[Episodes]:
    """An iteration's batch on the device, in the chunks that threads take."""
    config = setup.config
    rng = generator(config.seed, "train", iteration)

    def draw(tasks: int) -> Episodes:
        batch = setup.tasks.sample("train", rng, tasks, config.task.query_count)
        return batch.to(setup.pool.device)

    if setup.tasks.is_ragged:
        return [draw(1) for _ in range(config.train.tasks)]
    batch = draw(config.train.tasks)
    chunks = setup.pool.slices(batch.tasks, setup.chunk_size(batch.examples))
    return [batch.of_tasks(chunk) for chunk in chunks] if len(chunks) > 1 else [batch]


def _differentiate(
    setup: Setup, state: State, meta: Parameters, iteration: int, numbered: tuple[int, Episodes]
) -> tuple[Tensor, Tensor]:
    """A chunk's summed loss, score and gradient as one vector, and its raw embeddings."""
    config, (number, episodes) = setup.config, numbered
    is_noisy = config.algo.dropgrad != "none" or config.model.backbone == "leo"
    noise = generator(config.seed, "train", iteration, number) if is_noisy else None
    # Detached, so that each chunk's graph starts at leaves of its own.
    meta = {name: value.detach().requires_grad_() for name, value in meta.items()}
    with torch.enable_grad():
        outcome = outer_objective(setup.method, replaced(state, meta), episodes, iteration, noise)
        loss = outcome.losses.sum()
    gradients = torch.autograd.grad(loss, list(meta.values()), materialize_grads=True)
    # Detached, since the loss is only recorded from here on.
    pieces = [loss.detach(), outcome.scores.sum(), *gradients]
    return torch.cat([piece.flatten() for piece in pieces]), outcome.raw_embedding
