"""The rollout loop. A sampler lives beside its environments, in whichever process that is."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from gymnasium.envs.registration import EnvSpec
from numpy.random import Generator

from metarl_l2f.envs import watchdog
from metarl_l2f.envs.config import EnvSettings
from metarl_l2f.envs.family import Array, FamilyInfo, Step, Task
from metarl_l2f.errors import UserError
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.policies.policy import Policy
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.trajectories import Trajectories


@dataclass(frozen=True)
class SamplerSpec:
    """All that another process needs to build the same sampler."""

    env: EnvSettings
    policy: PolicySettings
    filming: bool = False
    registration: EnvSpec | None = None
    """An environment that was registered in a script or notebook, which no worker imports."""


class Actor(NamedTuple):
    """A policy's [task, ...] weights and the normaliser in front of it, ready to be sent."""

    weights: dict[str, Array]
    normaliser: Normaliser

    def of_tasks(self, tasks: slice) -> "Actor":
        return Actor({name: w[tasks] for name, w in self.weights.items()}, self.normaliser)


class Clip(NamedTuple):
    frames: list[Array]
    rewards_so_far: list[float]
    """The episode's return at each frame."""


class _Transition(NamedTuple):
    inputs: Array
    actions: Array
    log_probs: Array
    running: Array
    outcome: Step


class Sampler:
    def __init__(self, spec: SamplerSpec, threads: int = 1) -> None:
        if spec.registration:
            gymnasium.registry[spec.registration.id] = spec.registration
        self._family = spec.env.build(threads, spec.filming)
        self._policy = Policy(spec.policy, self._family.info.spaces)

    def describe(self) -> FamilyInfo:
        return self._family.info

    def examine(self, tasks: int) -> list[str]:
        return self._family.examine(tasks)

    def sample_tasks(self, count: int, key: Key) -> list[Task]:
        return self._family.sample_tasks(count, key.split, key.for_tasks())

    def collect(self, actor: Actor, tasks: Sequence[Task], episodes: int, key: Key) -> Trajectories:
        rngs = key.for_episodes(len(tasks))
        if self._family.info.is_batched:
            return self._record(actor, tasks, episodes, rngs)
        one_by_one = [
            self._record(actor.of_tasks(slice(index, index + 1)), [task], 1, [rngs[index]])
            for index, task in enumerate(tasks)
            for _ in range(episodes)
        ]
        return Trajectories.join(one_by_one).regrouped(len(tasks))

    def film(self, actor: Actor, task: Task, key: Key, every: int) -> Clip:
        """One episode of one task, with a picture at each `every`-th step and at the last."""
        clip, total = Clip([], []), 0.0
        for time, step in enumerate(self._play(actor, [task], 1, key.for_episodes(1)), start=1):
            total += step.outcome.rewards.item()
            ended = step.outcome.terminated.item() or step.outcome.truncated.item()
            if time % every == 0 or ended or time == self._family.info.horizon:
                clip.frames.append(self._family.render())
                clip.rewards_so_far.append(total)
        return clip

    def close(self) -> None:
        self._family.close()

    def _record(
        self, actor: Actor, tasks: Sequence[Task], episodes: int, rngs: Sequence[Generator]
    ) -> Trajectories:
        steps = list(self._play(actor, tasks, episodes, rngs))
        rewards = _over_time([step.outcome.rewards for step in steps], np.float32)
        extras: dict[str, Array] = defaultdict(lambda: np.zeros_like(rewards))
        for time, step in enumerate(steps):
            for name, values in step.outcome.extras.items():
                extras[name][:, :, time] = values
        mask = _over_time([step.running for step in steps])
        ends = mask.sum(-1) - 1
        terminated = np.zeros(ends.shape, bool)
        final = np.empty_like(steps[0].outcome.observations)
        for time in np.unique(ends):
            outcome, ending = steps[time].outcome, ends == time
            terminated[ending], final[ending] = (
                outcome.terminated[ending],
                outcome.observations[ending],
            )
        return Trajectories(
            inputs=_over_time([step.inputs for step in steps]),
            actions=_over_time([step.actions for step in steps]),
            log_probs=_over_time([step.log_probs for step in steps]),
            rewards=rewards,
            mask=mask,
            terminated=terminated,
            final_inputs=actor.normaliser(final),
            extras=dict(extras),
        )

    def _play(
        self, actor: Actor, tasks: Sequence[Task], episodes: int, rngs: Sequence[Generator]
    ) -> Iterator[_Transition]:
        horizon = self._family.info.horizon
        observations = self._family.reset(tasks, episodes, rngs)
        # [time, task, episode, output]
        noise = np.stack([self._policy.noise(rng, horizon, episodes) for rng in rngs], axis=1)
        weights = {name: torch.tensor(weight) for name, weight in actor.weights.items()}
        running = np.ones((len(tasks), episodes), bool)
        for step_noise in torch.from_numpy(noise):
            inputs = actor.normaliser(observations)
            with torch.inference_mode():
                distribution = self._policy(weights, torch.from_numpy(inputs))
                actions = distribution.sample(step_noise)
                log_probs = distribution.log_prob(actions).numpy()
            if not np.isfinite(log_probs).all():
                raise UserError(
                    "The policy's output is NaN or infinite. Lower algo.inner_rate, or condition "
                    "large observations with policy.observations=running."
                )
            watchdog.beat()
            outcome = self._family.step(actions.numpy())
            yield _Transition(inputs, actions.numpy(), log_probs, running, outcome)
            observations = outcome.observations
            running = running & ~(outcome.terminated | outcome.truncated)
            if not running.any():
                return


def _over_time(arrays: list[Array], dtype: Any = None) -> Array:
    """[task, episode, time, ...] from a [task, episode, ...] array for each step."""
    return np.stack(arrays, axis=2, dtype=dtype)
