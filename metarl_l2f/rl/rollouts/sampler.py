"""The rollout loop. A sampler lives beside its environments, in whichever process that is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.random import Generator

from metarl_l2f.envs import watchdog
from metarl_l2f.envs.family import Array, FamilyInfo, Step, Task
from metarl_l2f.envs.settings import FamilySettings
from metarl_l2f.rl.algorithm import Actor, Extras
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.trajectories import EPISODE, LANE, TASK, Memory, Trajectories


@dataclass(frozen=True)
class SamplerSpec:
    """All that another process needs to build the same sampler."""

    env: FamilySettings
    filming: bool = False
    registration: EnvSpec | None = None


class Clip(NamedTuple):
    frames: list[Array]
    rewards_so_far: list[float]
    """The episode's return at each frame."""


class _Transition(NamedTuple):
    observations: Array
    extras: Extras
    outcome: Step
    memory: Memory
    running: Array
    """The lanes whose episode this step belongs to."""
    ending: Array
    """Those of which it is the last step."""


class Sampler:
    def __init__(self, spec: SamplerSpec, threads: int = 1) -> None:
        if spec.registration:
            gymnasium.registry[spec.registration.id] = spec.registration
        self._family = spec.env.build(threads, spec.filming)
        self._spaces = self._family.info.spaces

    def describe(self) -> FamilyInfo:
        return self._family.info

    def examine(self, tasks: int) -> list[str]:
        return self._family.examine(tasks)

    def sample_tasks(self, count: int, key: Key) -> list[Task]:
        return self._family.sample_tasks(count, key.split, key.for_tasks())

    def collect(
        self, actor: Actor, tasks: Sequence[Task], lanes: int, episodes: int, key: Key
    ) -> Trajectories:
        rngs = key.for_episodes(len(tasks))
        memory = actor.initial_memory((len(tasks), lanes), self._spaces)
        if self._family.info.is_batched:
            return self._in_a_row(actor, tasks, memory, episodes, rngs)

        def lane_by_lane(task: slice) -> Trajectories:
            own, alone = actor.of_tasks(task), [memory.at(np.s_[task, [i]]) for i in range(lanes)]
            parts = [self._in_a_row(own, tasks[task], one, episodes, rngs[task]) for one in alone]
            return Trajectories.join(parts, LANE)

        return Trajectories.join([lane_by_lane(slice(i, i + 1)) for i in range(len(tasks))], TASK)

    def film(self, actor: Actor, task: Task, key: Key, every: int) -> Clip:
        """One episode of one task, with a picture at each `every`-th step and at the last."""
        clip, total, memory = Clip([], []), 0.0, actor.initial_memory((1, 1), self._spaces)
        for time, step in enumerate(self._play(actor, [task], memory, key.for_episodes(1)), 1):
            total += step.outcome.rewards.item()
            if time % every == 0 or step.ending.item():
                clip.frames.append(self._family.render())
                clip.rewards_so_far.append(total)
        return clip

    def close(self) -> None:
        self._family.close()

    def _in_a_row(
        self,
        actor: Actor,
        tasks: Sequence[Task],
        memory: Memory,
        episodes: int,
        rngs: Sequence[Generator],
    ) -> Trajectories:
        parts = []
        for _ in range(episodes):
            parts.append(_record(self._play(actor, tasks, memory, rngs)))
            memory = parts[-1].memory
        return Trajectories.join(parts, EPISODE)

    def _play(
        self, actor: Actor, tasks: Sequence[Task], memory: Memory, rngs: Sequence[Generator]
    ) -> Iterator[_Transition]:
        """An episode in every lane. One that ends early plays on, and its steps do not count."""
        horizon, lanes = self._family.info.horizon, memory.reward.shape[LANE]
        observations = self._family.reset(tasks, lanes, rngs)
        # [time, task, lane, output]
        noises = np.stack([self._spaces.noise(rng, horizon, lanes) for rng in rngs], axis=1)
        running = starts = np.ones((len(tasks), lanes), bool)
        never = ~starts
        for time, noise in enumerate(noises, start=1):
            carry, last_action, last_reward = memory
            action, carry, extras = actor.act(
                carry, observations, last_action, last_reward, starts, noise
            )
            watchdog.beat()
            outcome = self._family.step(action)
            memory = Memory(carry, action, outcome.rewards)
            ending = (
                running & (outcome.terminated | outcome.truncated) if time < horizon else running
            )
            yield _Transition(observations, extras, outcome, memory, running, ending)
            observations, running, starts = outcome.observations, running ^ ending, never
            if not running.any():
                return


def _record(transitions: Iterator[_Transition]) -> Trajectories:
    steps: list[tuple[Any, ...]] = []
    finals: list[Array] = []
    for observations, extras, outcome, memory, running, ending in transitions:
        steps.append((observations, memory.action, outcome.rewards, running, outcome.infos, extras))
        if ending.any():
            now = (outcome.terminated, outcome.observations, *memory)
            finals = finals or list(map(np.empty_like, now))
            for final, current in zip(finals, now, strict=True):
                final[ending] = current[ending]
    seen, actions, rewards, mask, infos, all_extras = zip(*steps, strict=True)
    terminated, final_observations, *last = finals
    return Trajectories(
        observations=_over_time(seen),
        actions=_over_time(actions),
        rewards=_over_time(rewards, np.float32),
        mask=_over_time(mask),
        infos=_named_over_time(infos, np.float32),
        extras=_named_over_time(all_extras),
        terminated=terminated[:, :, None],
        final_observations=final_observations[:, :, None],
        memory=Memory(*last),
    )


def _over_time(arrays: Sequence[Array], dtype: Any = None) -> Array:
    """[task, lane, 1, time, ...] from a [task, lane, ...] array for each step."""
    return np.stack(arrays, axis=2, dtype=dtype)[:, :, None]


def _named_over_time(steps: Sequence[Extras], dtype: Any = None) -> Extras:
    """A step that lacks an entry has zeros."""
    examples = {name: array for step in steps for name, array in step.items()}
    absent = {name: np.zeros_like(array) for name, array in examples.items()}
    return {
        name: _over_time([step.get(name, absent[name]) for step in steps], dtype) for name in absent
    }
