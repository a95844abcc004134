"""Adapting to a batch of tasks, with sampling between the steps."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import torch

from metarl_l2f.common.pool import Result, TaskPool
from metarl_l2f.common.tensors import Parameters, Tree, mapped, of_tasks
from metarl_l2f.envs.family import Task
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.rl.algorithm import Rollouts, Stage, State
from metarl_l2f.rl.algorithms.maml.actor import PolicyActor
from metarl_l2f.rl.algorithms.maml.batches import Batch, MetaBatch, chunks, prepared
from metarl_l2f.rl.algorithms.maml.model import Model
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.maths.advantages import AdvantageSettings
from metarl_l2f.rl.trajectories import Trajectories

Step = Callable[[Tree, Parameters, Batch, int], Parameters]


class Probe(NamedTuple):
    """The first batch only informs the start, and the first step gets another."""

    share: float | None
    """Of one batch's episodes, the rest being that step's; without it, each has a whole batch."""

    def lanes(self, batch: int, usual: int) -> int:
        if self.share is None or batch > 1:
            return usual
        own = max(1, round(self.share * usual))
        return max(1, usual - own) if batch else own


class Learning(NamedTuple):
    """What adapting needs of the algorithm."""

    model: Model
    probe: Probe | None
    step: Step
    advantage: AdvantageSettings
    pool: TaskPool


class Adaptation:
    """Holds each task's `weights`. `sample` plays them, and `start` and `step` change them."""

    def __init__(
        self,
        learning: Learning,
        state: State,
        rollouts: Rollouts,
        tasks: Sequence[Task],
        lanes: int,
        key: Key,
    ) -> None:
        self._model, self._probe, self._step, self._advantage, self._pool = learning
        self._rollouts, self._tasks, self._lanes, self._key = rollouts, tasks, lanes, key
        self.state, self.normaliser = state, Normaliser.of_state(state["normaliser"])
        self.features = {"embedding": self._model.inner.embedding.blank(state, len(tasks))}
        for piece in self._model.network:
            self.learn(piece.task_features(tasks))
        self.weights = self._model.unadapted(state, self.features)
        self._batches = self._steps = self._episodes_used = 0

    def stages(self) -> Iterator[Stage]:
        yield (stage := self.sample())
        support = self.start(stage.trajectories)
        while True:
            self.step(support)
            yield (stage := self.sample())
            support = self.prepare(stage.trajectories)

    def sample(self) -> Stage:
        weights = {name: w.cpu().numpy() for name, w in self._model.folded(self.weights).items()}
        actor = PolicyActor(self._model.policy, weights, self.normaliser)
        lanes = self._probe.lanes(self._batches, self._lanes) if self._probe else self._lanes
        played = self._rollouts.collect(actor, self._tasks, lanes, 1, self._key)
        self._key, self._batches = self._key.next_batch(), self._batches + 1
        return Stage(self._episodes_used, actor, played)

    def prepare(self, played: Trajectories) -> Batch:
        self._episodes_used += played.mask.shape[1]
        return prepared(played, self.normaliser, self._advantage, self._pool)

    def start(self, first: Trajectories, updates_scale: bool = False) -> Batch:
        """Move to where the first step starts from. Gives that step's batch."""
        model, batch = self._model, self.prepare(first)
        if model.inner.reads_gradients:
            embedding = torch.cat(self._in_chunks(partial(model.embed, self.state), batch))
            if updates_scale:
                self.state = model.inner.embedding.after_seeing(self.state, embedding)
            self.learn({"embedding": model.inner.embedding.normalised(self.state, embedding)})
        for piece in model.network:
            self.learn(piece.episode_features(first, self.normaliser))
        self.weights = model.start(self.state, self.features)
        return self.prepare(self.sample().trajectories) if self._probe else batch

    def step(self, support: Batch) -> None:
        parts = self._in_chunks(
            lambda own, batch: self._step(self.state, own, batch, self._steps), support
        )
        self.weights = {name: torch.cat([part[name] for part in parts]) for name in self.weights}
        self._steps += 1

    def learn(self, features: Parameters) -> None:
        self.features |= mapped(lambda value: value.to(self._pool.device), features)

    def _in_chunks(
        self, operation: Callable[[Parameters, Batch], Result], batch: Batch
    ) -> list[Result]:
        return self._pool.map(
            lambda tasks: operation(of_tasks(self.weights, tasks), batch.of_tasks(tasks)),
            chunks(self._pool, *batch.size),
        )


class RecordedAdaptation(Adaptation):
    """Keeps its batches and iterates, so that the outer update can take its steps again."""

    def __init__(
        self,
        learning: Learning,
        state: State,
        rollouts: Rollouts,
        tasks: Sequence[Task],
        lanes: int,
        key: Key,
    ) -> None:
        super().__init__(learning, state, rollouts, tasks, lanes, key)
        self._kept: list[Batch] = []
        self._iterates: list[Parameters] = []

    def prepare(self, played: Trajectories) -> Batch:
        self._kept.append(super().prepare(played))
        return self._kept[-1]

    def step(self, support: Batch) -> None:
        self._kept[-1] = Batch.join(self._in_chunks(self._model.for_replay, support))
        super().step(self._kept[-1])
        self._iterates.append(self.weights)

    def meta_batch(self, meta: Tree) -> MetaBatch:
        return MetaBatch(meta, self._key.iteration, self.features, self._kept, self._iterates)
