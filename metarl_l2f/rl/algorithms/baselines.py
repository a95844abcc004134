"""Baselines without meta-learning.

A random start and one policy for all tasks take MAML's steps at test. An oracle observes its task,
and `scratch` learns each test task by TRPO.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from pydantic import model_validator

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.tensors import Parameters, Tree, as_vector
from metarl_l2f.envs.family import Array, Task
from metarl_l2f.envs.task_numbers import as_matrix
from metarl_l2f.rl.algorithm import (
    Actor,
    Algorithm,
    Context,
    Extras,
    InTorch,
    Metrics,
    Rollouts,
    Stage,
    State,
)
from metarl_l2f.rl.algorithms.maml.adaptation import Adaptation, RecordedAdaptation
from metarl_l2f.rl.algorithms.maml.algorithm import Maml
from metarl_l2f.rl.algorithms.maml.batches import MetaBatch
from metarl_l2f.rl.algorithms.maml.config import MamlSettings
from metarl_l2f.rl.algorithms.maml.networks import ExtraInputs
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.maths.trpo import Outcome

# A user's tasks may have any scale, so an oracle's inputs are standardised over this many.
SCALED_TASKS = 100
# With fewer, a task's fitted values reproduce its returns, and leave nothing to learn from.
MIN_EPISODES = 4


class BaselineSettings(MamlSettings):
    @property
    def changes_network(self) -> bool:
        return self.baseline == "oracle"

    @property
    def shared_keys(self) -> set[str]:
        keys = super().shared_keys - {"trpo.hessian_fraction"}
        if self.baseline == "scratch":
            return keys - {"eval.later_rate_factor"}
        keys -= {"trpo"} if self.baseline == "random" else set()
        return keys | {"eval.baseline_kl"} if self.inner_rate else keys

    def check(self, config: Config) -> None:
        super().check(config)
        if self.baseline == "oracle" and (problem := config.env.oracle_problem()):
            raise ValueError(f"algo={self.name} cannot be trained here. {problem}")

    def build(self, context: Context) -> Algorithm:
        if self.baseline == "oracle":
            return Pretrained(context, [TaskInputs(context)])
        kinds = {"random": RandomStart, "pretrain": Pretrained, "scratch": FromScratch}
        return kinds[self.baseline](context)

    @model_validator(mode="after")
    def _has_no_pieces(self) -> Self:
        keys = set(self.method_keys) - {"baseline"}
        if pieces := self.model_dump(include=keys, exclude_defaults=True):
            raise ValueError(
                f"algo.baseline={self.baseline} is not meta-trained. "
                f"Leave out {', '.join(f'algo.{key}' for key in pieces)}."
            )
        return self


class TaskInputs(ExtraInputs):
    """What an oracle observes of its task."""

    def __init__(self, context: Context) -> None:
        self._env = context.config.env
        count = 1 if self._env.task_key else SCALED_TASKS
        rows = list(map(self._env.task_features, context.sample_tasks(count, Key(0, "train"))))
        super().__init__(len(rows[0]))
        self._examples = torch.from_numpy(as_matrix(rows, self.size))

    def parameters(self) -> Tree:
        """In the checkpoint, so that an evaluation on other tasks reads them as training did."""
        if self._env.task_key:  # a built-in family's are of about unit size
            return {}
        spread = self._examples.std(0, correction=0)
        return {"task": {"mean": self._examples.mean(0), "scale": spread.where(spread > 0, 1)}}

    def task_features(self, tasks: Sequence[Task]) -> Parameters:
        rows = list(map(self._env.task_features, tasks))
        return {"task": torch.from_numpy(as_matrix(rows, self.size))}

    def weights(self, meta: Tree, features: Parameters) -> Parameters:
        if "task" not in meta:
            return {"context": features["task"]}
        mean, scale = (value.detach() for value in meta["task"].values())  # detached: not learned
        return {"context": (features["task"] - mean) / scale}


class Baseline(Maml):
    settings_class = BaselineSettings

    def adapt(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], lanes: int, key: Key
    ) -> Iterator[Stage]:
        """A policy that takes no steps plays once, and has used no episodes at any stage."""
        stages = super().adapt(state, rollouts, tasks, lanes, key)
        return stages if self.model.inner.settings.inner_rate else itertools.repeat(next(stages))

    def lanes_and_steps(self, logged: int, steps: int | None) -> tuple[int, int]:
        if not self.model.inner.settings.inner_rate:
            raise UserError(f"algo={self.config.algo.name} takes no steps. Give it a task.")
        return super().lanes_and_steps(logged, steps)


class RandomStart(Baseline):
    def _update(self, sampled: MetaBatch, state: State) -> tuple[Outcome, Tree]:
        refusal = "skipped: a random start is not trained"
        return Outcome(as_vector(sampled.meta), refusal=refusal), {}


class Pretrained(Baseline):
    """One policy for all tasks: MAML's iteration without its inner steps, which is plain TRPO."""

    def iterate(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], key: Key
    ) -> tuple[State, Metrics]:
        episodes = self.config.train.episodes
        lanes = max(episodes, MIN_EPISODES)
        tasks = tasks[: math.ceil(len(tasks) * episodes / lanes)]
        adaptation = RecordedAdaptation(self.variant, state, rollouts, tasks, lanes, key)
        played = adaptation.sample().trajectories
        adaptation.prepare(played)
        return self._outer_step(adaptation, played)


@dataclass(frozen=True)
class OneForEachTask(Actor):
    actors: Sequence[Actor]

    def act(self, carry: Array, *inputs: Array) -> tuple[Array, Array, Extras]:
        outputs = [
            actor.act(*(array[task : task + 1] for array in (carry, *inputs)))
            for task, actor in enumerate(self.actors)
        ]
        actions, _, extras = zip(*outputs, strict=True)
        log_probs = np.concatenate([own["log_probs"] for own in extras])
        return np.concatenate(actions), carry, {"log_probs": log_probs}

    def of_tasks(self, tasks: slice) -> Actor:
        return OneForEachTask(self.actors[tasks])

    def in_torch(self) -> InTorch:
        return self.actors[0].in_torch()


class FromScratch(Pretrained):
    """Each test task has its own copy of the untrained state, and a step is an update of that."""

    def iterate(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], key: Key
    ) -> tuple[State, Metrics]:
        Adaptation(self.variant, state, rollouts, tasks, self.config.train.episodes, key).sample()
        return state, {"accepted": False, "note": "skipped: each test task is learned on its own"}

    def adapt(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], lanes: int, key: Key
    ) -> Iterator[Stage]:
        states = [state] * len(tasks)
        for step in itertools.count():
            update = replace(key, iteration=step + 1)
            learners = [
                RecordedAdaptation(self.variant, own, rollouts, [task], lanes, update)
                for own, task in zip(states, tasks, strict=True)
            ]
            actor = OneForEachTask([learner.actor() for learner in learners])
            played = rollouts.collect(actor, tasks, lanes, 1, key)
            yield Stage(step * lanes, actor, played)
            for task, learner in enumerate(learners):
                learner.prepare(own := played.of_tasks(slice(task, task + 1)))
                states[task], _ = self._outer_step(learner, own)
            key = key.next_batch()


ALGORITHM = Baseline
