"""Adapting to a batch of tasks, with sampling between the steps.

Training, evaluation, video and the Python API all adapt through this class.
"""

import time
from collections.abc import Iterator, Sequence
from functools import partial

from metarl_l2f.adaptation.attenuation import gradient_means, normalised, updated_mean_square
from metarl_l2f.adaptation.inner_loop import task_gradients
from metarl_l2f.envs.family import Task
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.learner import Learner
from metarl_l2f.rl.rollouts.sampler import Actor
from metarl_l2f.rl.samples import Samples, to_host
from metarl_l2f.rl.state import State
from metarl_l2f.rl.trajectories import Trajectories


class Adaptation:
    """Starts at step 0. `rollout` gives the current policies' episodes; `step` learns from them."""

    def __init__(
        self,
        learner: Learner,
        state: State,
        tasks: Sequence[Task],
        episodes: int,
        key: Key,
        training: bool = False,
    ) -> None:
        self._learner, self._inner, self._state = learner, learner.inner, state
        self._tasks, self._episodes, self._key = tasks, episodes, key
        self._training = training
        self._rollout: Trajectories | None = None
        self.embedding_mean_square = state.embedding_mean_square
        self.embedding = state.embedding_mean_square.new_zeros(
            len(tasks), len(self._inner.layers(state.meta))
        )
        if self._inner.reads_gradients:
            self.weights = self._inner.initialisation(state.meta, len(tasks))
        else:
            self.weights = self._inner.start(state.meta, self.embedding)
        self.steps = 0
        self.episodes_used = 0
        """For each task, the episodes that the current weights have learned from."""
        self.env_steps = 0
        self.rollout_seconds = 0.0

    @property
    def actor(self) -> Actor:
        return to_host(self.weights, self._state.normaliser)

    def rollout(self) -> Trajectories:
        if self._rollout is None:
            actor = self.actor  # before the clock starts, since a GPU finishes its work here
            start = time.perf_counter()
            self._rollout = self._learner.rollouts.collect(
                actor, self._tasks, self._episodes, self._key
            )
            self.rollout_seconds += time.perf_counter() - start
            self.env_steps += self._rollout.steps
            self._key = self._key.next_batch()
        return self._rollout

    def through(self, steps: int) -> Iterator[Trajectories]:
        """The episodes before any step, and after each of this many."""
        yield self.rollout()
        for _ in range(steps):
            self.step()
            yield self.rollout()

    def step(self) -> Samples:
        """Take one gradient step, and give the batch that it was taken on."""
        config = self._learner.config
        support = self._consume_rollout()
        if self.steps == 0 and self._inner.reads_gradients:
            self._attenuate(support)
            if config.algo.resample:
                support = self._consume_rollout()
        factor = 1.0 if self.steps < config.algo.inner_steps else config.eval.later_rate_factor
        step = partial(self._inner.step, rate_factor=factor)
        self.weights = self._learner.on_support(step, self.weights, support)
        self.steps += 1
        return support

    def _consume_rollout(self) -> Samples:
        samples = self._learner.prepare(self.rollout())
        self._rollout = None
        self.episodes_used += self._episodes
        return samples

    def _attenuate(self, probe: Samples) -> None:
        self.embedding = gradient_means(
            self._learner.on_support(task_gradients, self.weights, probe)
        )
        if self._learner.config.algo.normalise_embedding:
            if self._training:
                self.embedding_mean_square = updated_mean_square(
                    self.embedding_mean_square, self.embedding
                )
            self.embedding = normalised(self.embedding, self.embedding_mean_square)
        self.weights = self._inner.start(self._state.meta, self.embedding)
