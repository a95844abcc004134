"""Adapting to a batch of tasks, with sampling between the steps.

Training, evaluation, video and the Python API all adapt through this class.
"""

import time
from collections.abc import Iterator, Sequence
from functools import partial

import torch

from metarl_l2f.adaptation.attenuation import Parameters, normalised, updated_mean_square
from metarl_l2f.envs.family import Task
from metarl_l2f.rl.experience import Experience
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.learner import Learner
from metarl_l2f.rl.method import Evidence
from metarl_l2f.rl.modulation import thinned_episodes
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
        self._learner, self._method, self._state = learner, learner.method, state
        self._algo = learner.config.algo
        self._tasks, self._episodes, self._key = tasks, episodes, key
        self._training = training
        self._rollout: Trajectories | None = None
        self.embedding_mean_square = scale = state.embedding_mean_square
        self.evidence = Evidence(scale.new_zeros(len(tasks), len(scale)))
        if self._algo.baseline == "oracle":
            told = scale.new_tensor([learner.config.env.task_features(task) for task in tasks])
            self.evidence = self.evidence._replace(told=told)
        self.weights = self._method.unadapted(state.meta, self.evidence)
        self.steps = 0
        self.episodes_used = 0
        """For each task, the episodes that the current weights have learned from."""
        self.env_steps = 0
        self.rollout_seconds = 0.0

    @property
    def actor(self) -> Actor:
        return to_host(self._method.folded(self.weights), self._state.normaliser)

    def rollout(self) -> Trajectories:
        if self._rollout is None:
            actor = self.actor  # before the clock starts, since a GPU finishes its work here
            start = time.perf_counter()
            self._rollout = self._learner.rollouts.collect(
                actor, self._tasks, self._next_episodes(), self._key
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

    def as_in_training(self) -> Experience:
        """Take training's steps, and sample the adapted policies."""
        batches, iterates = [], []
        for _ in range(self._algo.inner_steps):
            batches += self.step(is_replayed=True)
            iterates.append(self.weights)
        batches.append(self._learner.prepare(self.rollout()))
        credit = None
        if self._algo.outer == "emaml":
            credit = self.embedding_mean_square.new_tensor(self.rollout().relative_rewards())
        return Experience(self.evidence, batches, iterates, credit)

    def step(self, is_replayed: bool = False) -> list[Samples]:
        """Take one gradient step. Gives the batches that it used, of which it is on the last."""
        rollout = self.rollout()
        batches = [self._consume_rollout()]
        if self.steps == 0:
            self._start(rollout, batches[0])
            if self._method.probes:
                batches.append(self._consume_rollout())
        if is_replayed:
            scored = self._learner.on_support(
                self._method.with_fixed_noise, self.weights, batches[-1]
            )
            batches[-1] = Samples.join(scored)
        parts = self._learner.on_support(self._stepped, self.weights, batches[-1])
        self.weights = {name: torch.cat([part[name] for part in parts]) for name in self.weights}
        self.steps += 1
        return batches

    def _stepped(self, weights: Parameters, batch: Samples) -> Parameters:
        settings = self._learner.config.eval
        factor = settings.later_rate_factor if self.steps >= self._algo.inner_steps else 1.0
        stepped = self._method.step(self._state.meta, weights, batch, self.steps, factor)
        # Nothing has fitted a baseline's weights to the inner rate, so its plain steps overshoot.
        if self._algo.baseline != "none" and settings.baseline_kl and not self._training:
            return self._method.within_kl(weights, stepped, batch, settings.baseline_kl)
        return stepped

    def _next_episodes(self) -> int:
        if self.steps or not self._algo.probe_share:
            return self._episodes
        if not self.episodes_used:
            return max(1, round(self._algo.probe_share * self._episodes))
        return max(1, self._episodes - self.episodes_used)

    def _consume_rollout(self) -> Samples:
        rollout = self.rollout()
        self._rollout = None
        self.episodes_used += rollout.mask.shape[1]
        return self._learner.prepare(rollout)

    def _start(self, rollout: Trajectories, batch: Samples) -> None:
        """Read the first batch, and set the weights that the first step starts from."""
        learner, meta = self._learner, self._state.meta
        if self._method.inner.reads_gradients:
            embed = partial(self._method.embedding, meta)
            embedding = torch.cat(learner.on_support(embed, self.weights, batch))
            if self._algo.normalise_embedding:
                if self._training:
                    self.embedding_mean_square = updated_mean_square(
                        self.embedding_mean_square, embedding
                    )
                embedding = normalised(embedding, self.embedding_mean_square)
            self.evidence = self.evidence._replace(embedding=embedding)
        if self._algo.modulation:
            horizon, device = learner.rollouts.info.horizon, learner.chunks.device
            episodes = thinned_episodes(rollout, horizon, device)
            self.evidence = self.evidence._replace(episodes=episodes)
        self.weights = self._method.start(meta, self.evidence)
