"""Adapting to a batch of tasks, with sampling between the steps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor

from metarl_l2f.common.pool import Result
from metarl_l2f.common.tensors import Parameters, of_tasks, to_device
from metarl_l2f.envs.family import Task
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.rl.algorithm import Actor, Rollouts, Stage, State
from metarl_l2f.rl.algorithms.maml.actor import actor_of
from metarl_l2f.rl.algorithms.maml.batches import Batch, MetaBatch, chunks, prepared, span_rewards
from metarl_l2f.rl.algorithms.maml.critic_tuning import CriticTuner, forgetting_failures
from metarl_l2f.rl.algorithms.maml.fine_tuning import CorrelatedNoise
from metarl_l2f.rl.algorithms.maml.step_sizes import Proposal
from metarl_l2f.rl.algorithms.maml.variant import Variant
from metarl_l2f.rl.demonstrations import Demonstrator
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.trajectories import LANE, Trajectories


@dataclass
class Adaptation:
    """Holds each task's `weights`. `sample` plays them, and `start` and `step` change them."""

    variant: Variant
    state: State
    rollouts: Rollouts
    tasks: Sequence[Task]
    lanes: int
    key: Key

    def __post_init__(self) -> None:
        self._model, self._pool = self.variant.model, self.variant.context.pool
        self.normaliser = Normaliser.of_state(self.state["normaliser"])
        self.features = {
            "embedding": self._model.inner.embedding.blank(self.state, len(self.tasks))
        }
        for piece in self._model.network:
            self._add(piece.task_features(self.tasks))
        self.weights = self._model.unadapted(self.state, self.features)
        self._batches = self._steps = self._episodes_used = 0
        self._for_critic: list[Trajectories] = []

    def stages(self) -> Iterator[Stage]:
        settings = self.variant.context.config.eval
        yield (stage := self.sample())
        if settings.demonstrations:
            yield from self._cloning(stage.trajectories, settings.demonstrations)
        batch = self.start(stage.trajectories)
        trained_steps = self._model.inner.settings.inner_steps
        while settings.later_update == "gradient" or self._steps < trained_steps:
            self.step(batch)
            yield (stage := self.sample())
            batch = self.follow(stage.trajectories)
        if settings.later_update == "critic":
            yield from self._critic_tuning()
        yield from self._fine_tuning(batch, settings.later_correlation)

    def actor(self) -> Actor:
        return self._actor_of(self._model.folded(self.weights))

    def sample(self) -> Stage:
        actor, probe = self.actor(), self.variant.probe
        lanes = probe.lanes(self._batches, self.lanes) if probe else self.lanes
        return Stage(self._episodes_used, actor, self._play(actor, lanes))

    def prepare(self, played: Trajectories) -> Batch:
        self._episodes_used += played.mask.shape[1]
        batch = prepared(played, self.normaliser, self.variant.context.config.advantage, self._pool)
        self._add({"episode_length": (batch.sample_weights > 0).sum(1) / played.mask.shape[1]})
        return batch

    def start(self, first: Trajectories, updates_scale: bool = False) -> Batch:
        """Move to where the first step starts from. Gives that step's batch."""
        batch = self.read(first, updates_scale)
        return self.prepare(self.sample().trajectories) if self.variant.probe else batch

    def read(self, first: Trajectories, updates_scale: bool = False) -> Batch:
        """Attenuate and modulate the weights, as these episodes say."""
        model, batch = self._model, self.prepare(first)
        if model.inner.reads_gradients:
            embedding = self._embed(first, batch)
            if updates_scale:
                self.state = model.inner.embedding.after_seeing(self.state, embedding)
            self._add({"embedding": model.inner.embedding.normalised(self.state, embedding)})
        for piece in model.network:
            self._add(piece.episode_features(first, self.normaliser))
        self.weights = model.start(self.state, self.features)
        return batch

    def follow(self, played: Trajectories) -> Batch:
        """Likewise for a later step."""
        model, batch = self._model, self.prepare(played)
        if model.attenuates_every_step:
            embedding = model.inner.embedding.normalised(self.state, self._embed(played, batch))
            self._add({f"embedding{self._steps}": embedding})
            self.weights = model.before_step(self.state, self.weights, self.features, self._steps)
        return batch

    def step(self, batch: Batch) -> None:
        def step_of(tasks: slice) -> tuple[Parameters, float | Tensor]:
            weights, known = of_tasks(self.weights, tasks), of_tasks(self.features, tasks)
            line = self._model.line(self.state, weights, part := batch.of_tasks(tasks), self._steps)
            about = known["episode_length"], self._steps, known.get("factor0")
            proposal = Proposal(self._model, weights, line, part, *about)
            factor = self.variant.step_size(self.state, proposal)
            return line(factor), factor

        parts, factors = zip(*self._pool.map(step_of, chunks(self._pool, *batch.size)), strict=True)
        self.weights = {name: torch.cat([part[name] for part in parts]) for name in self.weights}
        if isinstance(factors[0], Tensor):
            self._add({f"factor{self._steps}": torch.cat(factors)})
        self._steps += 1

    def _fine_tuning(self, batch: Batch, correlation: float) -> Iterator[Stage]:
        weights, outputs = self._model.folded(self.weights), batch.actions.shape[-1]
        while True:
            weights = self.variant.fine_tuner.improved(weights, batch)
            actor = self._actor_of(weights)
            exploring = CorrelatedNoise(actor, correlation, outputs) if correlation else actor
            yield Stage(self._episodes_used, actor, played := self._play(exploring, self.lanes))
            batch = self.prepare(played)

    def _critic_tuning(self) -> Iterator[Stage]:
        start = forgetting_failures(self._model.folded(self.weights), self._for_critic[-1])
        tuner = CriticTuner(
            self.variant.context, self._model.policy, start, self.normaliser, self.key
        )
        while True:
            actor = self._actor_of(tuner.improved(self._for_critic))
            self._for_critic.clear()
            yield Stage(self._episodes_used, actor, self._play(actor, self.lanes))
            self._episodes_used += self.lanes

    def _cloning(self, first: Trajectories, count: int) -> Iterator[Stage]:
        """Each step fits the start to all the demonstrations so far. Scored episodes go unused."""
        if self.variant.reads_first_batch:
            self.read(first)
        start, read, shown = self._model.folded(self.weights), self._episodes_used, []
        while True:
            shown.append(
                self._play(Demonstrator(self.variant.context.config.env, self.tasks), count)
            )
            self._episodes_used = read
            batch = self.prepare(Trajectories.join(shown, LANE))
            actor = self._actor_of(self.variant.fine_tuner.cloned(start, batch))
            yield Stage(self._episodes_used, actor, self._play(actor, self.lanes))

    def _actor_of(self, folded: Parameters) -> Actor:
        return actor_of(self._model.policy, folded, self.normaliser)

    def _play(self, actor: Actor, lanes: int) -> Trajectories:
        played = self.rollouts.collect(actor, self.tasks, lanes, 1, self.key)
        self.key, self._batches = self.key.next_batch(), self._batches + 1
        if self.variant.context.config.eval.later_update == "critic":
            self._for_critic.append(played)
        return played

    def _embed(self, played: Trajectories, batch: Batch) -> Tensor:
        embedding = torch.cat(self._in_chunks(partial(self._model.embed, self.state), batch))
        if not (spans := self._model.reward_spans):
            return embedding
        return torch.cat([embedding, span_rewards(played, spans).to(embedding)], dim=1)

    def _add(self, features: Parameters) -> None:
        self.features |= to_device(features, self._pool.device)

    def _in_chunks(self, work: Callable[[Parameters, Batch], Result], batch: Batch) -> list[Result]:
        return self._pool.map(
            lambda tasks: work(of_tasks(self.weights, tasks), batch.of_tasks(tasks)),
            chunks(self._pool, *batch.size),
        )


@dataclass
class RecordedAdaptation(Adaptation):
    """Keeps its batches and iterates, so that the outer update can take its steps again."""

    batches: list[Batch] = field(default_factory=list)
    iterates: list[Parameters] = field(default_factory=list)

    def prepare(self, played: Trajectories) -> Batch:
        self.batches.append(super().prepare(played))
        return self.batches[-1]

    def step(self, batch: Batch) -> None:
        self.batches[-1] = Batch.join(self._in_chunks(self._model.for_replay, batch))
        super().step(self.batches[-1])
        self.iterates.append(self.weights)

    def meta_batch(self, adapted: Trajectories) -> MetaBatch:
        """Given the last episodes, which have been prepared."""
        for penalty in self.variant.outer_loss.penalties:
            self._add(penalty.features(self.batches[0], adapted))
        meta = {name: self.state[name] for name in self._model.groups}
        return MetaBatch(meta, self.key.iteration, self.features, self.batches, self.iterates)
