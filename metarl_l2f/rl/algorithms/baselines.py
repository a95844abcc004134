"""Baselines without meta-learning: a random start, one policy for all tasks, and an oracle.

At test they take MAML's steps.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import repeat
from typing import Any, Self

import torch
from pydantic import model_validator
from torch import Tensor

from metarl_l2f.adaptation.inner_loop import shortened
from metarl_l2f.common.tensors import Parameters, Tree, as_vector
from metarl_l2f.envs.family import Task
from metarl_l2f.envs.settings import FamilySettings
from metarl_l2f.rl.algorithm import Algorithm, Context, Metrics, Rollouts, Stage, State
from metarl_l2f.rl.algorithms.maml.adaptation import RecordedAdaptation
from metarl_l2f.rl.algorithms.maml.algorithm import Maml
from metarl_l2f.rl.algorithms.maml.batches import Batch, MetaBatch
from metarl_l2f.rl.algorithms.maml.config import MamlSettings
from metarl_l2f.rl.algorithms.maml.networks import ExtraInputs
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.maths.trpo import Outcome

HALVINGS = 20
# With fewer, a task's fitted values reproduce its returns, and leave nothing to learn from.
MIN_EPISODES = 4


class BaselineSettings(MamlSettings):
    @property
    def is_trained(self) -> bool:
        return self.baseline != "random"

    @property
    def changes_network(self) -> bool:
        return self.baseline == "oracle"

    @property
    def shared_keys(self) -> set[str]:
        keys = super().shared_keys - {"trpo.hessian_fraction"}
        keys -= set() if self.is_trained else {"trpo"}
        return keys | {"eval.baseline_kl"} if self.inner_rate else keys

    def check(self, config: Config) -> None:
        super().check(config)
        if self.baseline == "oracle" and (problem := config.env.oracle_problem()):
            raise ValueError(f"algo={self.name} cannot be trained here. {problem}")

    def build(self, context: Context) -> Algorithm:
        if self.baseline == "oracle":
            return Pretrained(context, [TaskInputs(context.config.env)])
        return Pretrained(context) if self.is_trained else RandomStart(context)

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

    def __init__(self, env: FamilySettings) -> None:
        self._env, key = env, Key(0, "train")
        with closing(env.build()) as family:
            (task,) = family.sample_tasks(1, key.split, key.for_tasks())
        super().__init__(len(env.task_features(task)))

    def task_features(self, tasks: Sequence[Task]) -> Parameters:
        return {
            "task": torch.tensor(list(map(self._env.task_features, tasks)), dtype=torch.float32)
        }

    def weights(self, meta: Tree, features: Parameters) -> Parameters:
        return {"context": features["task"]}


class Baseline(Maml):
    settings_class = BaselineSettings

    def adapt(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], lanes: int, key: Key
    ) -> Iterator[Stage]:
        """A policy that takes no steps plays once, and has used no episodes at any stage."""
        stages = super().adapt(state, rollouts, tasks, lanes, key)
        return stages if self.model.inner.settings.inner_rate else repeat(next(stages))

    def test_step(self, meta: Tree, weights: Parameters, batch: Batch, step: int) -> Parameters:
        """Nothing has fitted the weights to the inner rate, so each task's step is held to a KL."""
        stepped = super().test_step(meta, weights, batch, step)
        if not (limit := self.config.eval.baseline_kl):
            return stepped
        old: Any = self.model.distribution(weights, batch.inputs)

        def is_near(new: Parameters) -> Tensor:
            return batch.mean(old.kl(self.model.distribution(new, batch.inputs))) <= limit

        return shortened(weights, stepped, is_near, HALVINGS)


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


ALGORITHM = Baseline
