"""What the diagnostics need of a run, from either trainer: its tasks' gradients, γ and steps."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from torch import Tensor

from metarl_l2f.adaptation.attenuation import Parameters
from metarl_l2f.adaptation.inner_loop import task_gradients
from metarl_l2f.analysis.geometry import Step
from metarl_l2f.errors import UserError
from metarl_l2f.rl import adapting as rl_adapting
from metarl_l2f.rl import evaluation as rl_evaluation
from metarl_l2f.rl import learner as rl_learner
from metarl_l2f.rl.experience import Experience
from metarl_l2f.rl.method import Method
from metarl_l2f.rl.samples import Samples
from metarl_l2f.runs.labels import Distribution
from metarl_l2f.runs.origin import Origin
from metarl_l2f.supervised import evaluation, learner
from metarl_l2f.supervised.losses import task_losses
from metarl_l2f.supervised.results import METRIC_WORDS, distribution_of
from metarl_l2f.supervised.tasks.episodes import Episodes


class Observation(NamedTuple):
    """Of some tasks, adapted as in training."""

    outer_gradients: Parameters
    """[task, ...] gradients in θ of each task's loss after adaptation."""
    gamma: Tensor | None
    steps: list[Step]


class Probe(Protocol):
    metric: str

    def origin(self) -> Origin:
        """Today's code and data."""

    def distribution(self, saved: Any) -> Distribution:
        """How its tasks relate to those of training."""

    def state(self, saved: Any) -> Any:
        """A checkpoint's state, which has its meta-parameters as `meta`."""

    def observe(self, state: Any) -> Iterator[Observation]:
        """The tasks, a few at a time."""

    def scores(self, state: Any) -> np.ndarray[Any, Any]:
        """[task] scores after adapting as in training."""


class RlProbe:
    metric = "return"

    def __init__(self, opened: rl_learner.Learner, tasks: int) -> None:
        self._learner, self._config, self._count = opened, opened.config, tasks

    def origin(self) -> Origin:
        return self._learner.origin

    def distribution(self, saved: Any) -> Distribution:
        tasks = self._learner.rollouts.sample_tasks(self._count, self._config.eval.key)
        return rl_evaluation.distribution_of(self._learner, tasks)

    def state(self, saved: Any) -> Any:
        return rl_evaluation.state_to_evaluate(self._learner, saved)

    def observe(self, state: Any) -> Iterator[Observation]:
        settings, size = self._config.eval, self._config.train.tasks
        tasks = self._learner.rollouts.sample_tasks(self._count, settings.key)
        for first in range(0, len(tasks), size):
            block, key = tasks[first : first + size], settings.key.from_task(first)
            adaptation = rl_adapting.Adaptation(self._learner, state, block, settings.episodes, key)
            experience = adaptation.as_in_training()
            for chunk in self._learner.chunks.cut(*experience.supports[0].size):
                yield _replay(self._learner.method, state.meta, experience.of_tasks(chunk))

    def scores(self, state: Any) -> np.ndarray[Any, Any]:
        settings, steps = self._config.eval, self._config.algo.inner_steps
        scored = rl_evaluation.score(
            self._learner, state, settings.key, self._count, settings.episodes, steps
        )
        return scored.returns[:, -1]


class SupervisedProbe:
    def __init__(self, opened: learner.Learner, tasks: int) -> None:
        if opened.config.algo.baseline == "nearest_neighbour":
            raise UserError("A nearest neighbour takes no gradient step. Diagnose algo=pretrain.")
        if opened.config.model.backbone == "leo":
            raise UserError("LEO's tasks share no initialisation to diagnose. Give another run.")
        self._learner, self._steps = opened, opened.config.algo.inner_steps
        self._stream = evaluation.evaluation_stream(opened)._replace(tasks=tasks)
        self.metric = METRIC_WORDS[opened.tasks.shape.metric]

    def origin(self) -> Origin:
        return self._learner.origin()

    def distribution(self, saved: Any) -> Distribution:
        return distribution_of(self._learner, saved)

    def state(self, saved: Any) -> Any:
        return evaluation.states_to_evaluate(self._learner, saved)[0]

    def observe(self, state: Any) -> Iterator[Observation]:
        for block in evaluation.blocks(self._learner, self._stream):
            yield from self._learner.pool.map(partial(self._observe, state), block)

    def scores(self, state: Any) -> np.ndarray[Any, Any]:
        return evaluation.score(self._learner, [state], self._stream, [self._steps])[:, 0]

    def _observe(self, state: Any, episodes: Episodes) -> Observation:
        adaptation = self._learner.method.adapt(state, *episodes[:2])

        def outer_loss(initial: Parameters) -> Tensor:
            *_, last = adaptation.iterates(self._steps, initial)
            outputs = adaptation.outputs(last, self._steps, episodes.query_inputs)
            return task_losses(outputs, episodes.query_targets)

        pairs = enumerate(itertools.pairwise(adaptation.iterates(self._steps)))
        steps = [Step(*pair, partial(adaptation.support_loss, step)) for step, pair in pairs]
        return Observation(task_gradients(adaptation.initial, outer_loss), adaptation.gamma, steps)


def with_layer_scaled(state: Any, layer: str, gamma: float) -> Any:
    """The state with one tensor of θ attenuated by hand."""
    name = f"initial.{layer}"
    return replace(state, meta=state.meta | {name: gamma * state.meta[name]})


def _replay(method: Method, meta: Parameters, experience: Experience) -> Observation:
    """Adapt again on episodes already sampled. The last batch is the adapted policies' own."""
    evidence = experience.evidence

    def iterates(initial: Parameters | None) -> list[Parameters]:
        weights = [method.start(meta, evidence, initial)]
        for step, support in enumerate(experience.supports):
            weights.append(method.step(meta, weights[-1], support, step))
        return weights

    def as_step(pair: tuple[Parameters, Parameters], support: Samples) -> Step:
        before, after = (method.adapted_part(meta, weights) for weights in pair)
        return Step(before, after, method.loss_beside(pair[0], support._replace(scores=None)))

    initial, query = method.inner.initialisation(meta, experience.tasks), experience.batches[-1]
    gradients = task_gradients(initial, lambda weights: method.loss(query, iterates(weights)[-1]))
    steps = list(map(as_step, itertools.pairwise(iterates(None)), experience.supports))
    return Observation(gradients, method.inner.gamma(meta, evidence.embedding), steps)
