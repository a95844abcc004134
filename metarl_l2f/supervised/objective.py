"""The outer loss of each method, for a batch of episodes."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.adaptation.steps import step_weights
from metarl_l2f.common.tensors import mapped
from metarl_l2f.supervised.adapting import Adaptation, Examples
from metarl_l2f.supervised.losses import prototype_logits, task_losses, task_scores
from metarl_l2f.supervised.method import Method
from metarl_l2f.supervised.state import State
from metarl_l2f.supervised.tasks.episodes import Episodes


class Outcome(NamedTuple):
    losses: Tensor
    """[task], differentiable in the meta-parameters."""
    scores: Tensor
    """[task], on the queries after the last step."""
    raw_embedding: Tensor


def outer_objective(
    method: Method,
    state: State,
    episodes: Episodes,
    iteration: int,
    noise: np.random.Generator | None = None,
) -> Outcome:
    algo = method.config.algo
    support, (queries, targets) = episodes[:2], episodes[2:4]
    first_order = iteration <= algo.first_order_iterations
    adapt = partial(method.adapt, first_order=first_order, noise=noise)
    if algo.baseline != "none":
        return _baseline_objective(adapt(state, *support), state, episodes)

    adaptation = adapt(_learning(state, warp=False) if algo.warp else state, *support)
    iterates = list(adaptation.iterates(algo.inner_steps))
    terms = adaptation.penalties(iterates)
    by_steps = step_weights(algo.inner_steps, algo.multi_step_iterations, iteration)
    for steps, weight in by_steps.items():
        outputs = adaptation.outputs(iterates[steps], steps, queries)
        losses = task_losses(outputs, targets)
        own = adaptation.query_loss(losses, Examples(queries, targets, outputs))
        terms.append(own if weight == 1 else weight * own)

    if algo.warp:
        warping = adapt(_learning(state, warp=True), *support)
        for step, iterate in enumerate(iterates[:-1]):
            # Detached: the warp objective treats each iterate as a given point to step from.
            point = {name: weight.detach().requires_grad_() for name, weight in iterate.items()}
            stepped = warping.outputs(warping.step(point, step), step + 1, queries)
            batch = Examples(queries, targets, stepped)
            terms.append(warping.query_loss(task_losses(stepped, targets), batch))

    if method.prototypical:
        features = adaptation.prototype_features(torch.cat([episodes.support_inputs, queries], 1))
        known, unknown = features.tensor_split([episodes.support_inputs.shape[1]], dim=1)
        logits = prototype_logits(known, episodes.support_targets, unknown, adaptation.ways)
        terms.append(task_losses(logits, targets))

    # Detached, since the scores and the embedding's scale are only recorded.
    is_loss = method.shape.metric == "mse"
    scores = losses.detach() if is_loss else task_scores(outputs.detach(), targets)
    return Outcome(sum(terms[1:], terms[0]), scores, adaptation.raw_embedding.detach())


def _baseline_objective(adaptation: Adaptation, state: State, episodes: Episodes) -> Outcome:
    """One network for all tasks: it fits every function at once, or names every training class."""
    if state["classifier"]:
        features = adaptation.initial_features(episodes.query_inputs)
        outputs = features @ state["classifier"]["weight"].T
        ways = torch.cat([episodes.support_targets, episodes.query_targets], dim=1)
        targets = episodes.classes.gather(1, ways)
    else:
        outputs = adaptation.outputs(adaptation.initial, 0, episodes.query_inputs)
        targets = episodes.query_targets
    # Detached, since the scores are only recorded.
    scores = task_scores(outputs.detach(), targets)
    return Outcome(task_losses(outputs, targets), scores, adaptation.raw_embedding)


def _learning(state: State, warp: bool) -> State:
    """The warp layers learn from their own objective and all else from MAML's.

    So each of the two sees the other's parameters detached.
    """
    others = {group: own for group, own in state.items() if (group == "warp") != warp}
    return state | mapped(Tensor.detach, others)
