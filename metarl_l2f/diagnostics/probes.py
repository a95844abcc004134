"""What the diagnostics need of a run, from either trainer: its tasks' gradients, γ and steps."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from metarl_l2f.adaptation.inner_loop import task_gradients
from metarl_l2f.common.errors import UserError
from metarl_l2f.common.tensors import Parameters, for_tasks
from metarl_l2f.diagnostics.geometry import Step
from metarl_l2f.envs.family import Task
from metarl_l2f.rl import evaluation as rl_evaluation
from metarl_l2f.rl import setup as rl_setup
from metarl_l2f.rl.algorithms.maml.adaptation import RecordedAdaptation
from metarl_l2f.rl.algorithms.maml.algorithm import Maml
from metarl_l2f.rl.algorithms.maml.batches import Batch, MetaBatch, Steps, chunks
from metarl_l2f.rl.algorithms.maml.model import Model, adapted_part
from metarl_l2f.runs.labels import Distribution
from metarl_l2f.runs.origin import Origin
from metarl_l2f.supervised import evaluation, setup
from metarl_l2f.supervised.losses import task_losses
from metarl_l2f.supervised.results import METRIC_WORDS, distribution_of
from metarl_l2f.supervised.tasks.episodes import Episodes


class Observation(NamedTuple):
    """Of some tasks, adapted as in training."""

    outer_gradients: Parameters
    """[task, ...] gradients in θ of each task's loss after adaptation."""
    gamma: Tensor | None
    steps: list[Step]


class RlProbe:
    metric = "return"

    def __init__(self, opened: rl_setup.Setup, tasks: int) -> None:
        opened = opened.as_in_training()
        if not isinstance(opened.algorithm, Maml):
            raise UserError(
                f"The diagnostics measure gradient steps, which algo={opened.config.algo.name} "
                "does not take. Give a run of MAML or one of its variants."
            )
        self._setup, self._config, self._count = opened, opened.config, tasks
        self._maml = opened.algorithm

    def origin(self) -> Origin:
        return self._setup.origin

    def tasks(self) -> list[Task]:
        return self._setup.rollouts.sample_tasks(self._count, self._config.eval.key)

    def distribution(self, checkpoint: Any) -> Distribution:
        return rl_evaluation.distribution_of(self._setup, self.tasks())

    def state(self, checkpoint: Any) -> Any:
        return rl_evaluation.state_to_evaluate(self._setup, checkpoint)

    def observe(self, state: Any, tasks: list[Task] | None = None) -> Iterator[Observation]:
        """These tasks or the probe's own, a few at a time."""
        settings, size = self._config.eval, self._config.train.tasks
        maml, rollouts = self._maml, self._setup.rollouts
        tasks = tasks or self.tasks()
        for first in range(0, len(tasks), size):
            block, key = tasks[first : first + size], settings.key.from_task(first)
            adaptation = RecordedAdaptation(
                maml.variant, state, rollouts, block, settings.episodes, key
            )
            *_, last = itertools.islice(adaptation.stages(), maml.inner_steps + 1)
            adaptation.prepare(last.trajectories)
            sampled = adaptation.meta_batch(last.trajectories)
            for chunk in chunks(maml.pool, *sampled.supports[0].size):
                yield _replay(maml.model, sampled.of_tasks(chunk))

    def scores(self, state: Any) -> np.ndarray[Any, Any]:
        """[task] scores after adapting as in training."""
        settings, steps = self._config.eval, self._maml.inner_steps
        scored = rl_evaluation.score(
            self._setup, state, settings.key, self._count, settings.episodes, steps
        )
        return scored.returns[:, -1]


class SupervisedProbe:
    def __init__(self, opened: setup.Setup, tasks: int) -> None:
        if opened.config.algo.baseline == "nearest_neighbour":
            raise UserError("A nearest neighbour takes no gradient step. Diagnose algo=pretrain.")
        if opened.config.model.backbone == "leo":
            raise UserError("LEO's tasks share no initialisation to diagnose. Give another run.")
        self._setup, self._steps = opened, opened.config.algo.inner_steps
        self._stream = evaluation.evaluation_stream(opened)._replace(tasks=tasks)
        self.metric = METRIC_WORDS[opened.tasks.shape.metric]

    def origin(self) -> Origin:
        return self._setup.origin()

    def distribution(self, checkpoint: Any) -> Distribution:
        return distribution_of(self._setup, checkpoint)

    def state(self, checkpoint: Any) -> Any:
        return evaluation.states_to_evaluate(self._setup, checkpoint)[0]

    def observe(self, state: Any) -> Iterator[Observation]:
        for block in evaluation.blocks(self._setup, self._stream):
            yield from self._setup.pool.map(partial(self._observe, state), block)

    def scores(self, state: Any) -> np.ndarray[Any, Any]:
        return evaluation.score(self._setup, [state], self._stream, [self._steps])[:, 0]

    def _observe(self, state: Any, episodes: Episodes) -> Observation:
        adaptation = self._setup.method.adapt(state, *episodes[:2])

        def outer_loss(initial: Parameters) -> Tensor:
            *_, last = adaptation.iterates(self._steps, initial)
            outputs = adaptation.outputs(last, self._steps, episodes.query_inputs)
            return task_losses(outputs, episodes.query_targets)

        pairs = enumerate(itertools.pairwise(adaptation.iterates(self._steps)))
        steps = [Step(*pair, partial(adaptation.support_loss, step)) for step, pair in pairs]
        return Observation(task_gradients(adaptation.initial, outer_loss), adaptation.gamma, steps)


Probe = RlProbe | SupervisedProbe


def _replay(model: Model, sampled: MetaBatch) -> Observation:
    """Adapt again on episodes already sampled. The last batch is the adapted policies' own."""
    meta, features = sampled.meta, sampled.features

    def iterates(initial: Parameters | None) -> list[Parameters]:
        weights = [model.start(meta, features, initial)]
        for step, support in enumerate(sampled.supports):
            start = model.before_step(meta, weights[-1], features, step)
            weights.append(model.step(meta, start, support, step, sampled.factor(step)))
        return weights

    def outer_loss(initial: Parameters) -> Tensor:
        batch = sampled.batches[-1]
        policy = model.distribution(iterates(initial)[-1], batch.inputs)
        return model.inner.outer_loss(meta, model.inner_loss(policy, batch), Steps(batch, policy))

    def as_step(pair: tuple[Parameters, Parameters], support: Batch) -> Step:
        before, after = (adapted_part(meta, weights) for weights in pair)
        return Step(before, after, model.loss_beside(meta, pair[0], support._replace(scores=None)))

    gradients = task_gradients(for_tasks(meta["initial"], sampled.tasks), outer_loss)
    steps = list(map(as_step, itertools.pairwise(iterates(None)), sampled.supports))
    return Observation(gradients, model.inner.gamma(meta, features["embedding"]), steps)
