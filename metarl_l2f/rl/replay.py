"""Rollouts that play nothing: they lead an actor through logged episodes."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from metarl_l2f.envs.family import Array, Task
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.rl.algorithm import Actor
from metarl_l2f.rl.episodes import Logged
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.trajectories import EPISODE, LANE, Memory, Trajectories

# Added to a logit, it outweighs any other.
CERTAIN = 1e8
# Of a bound's distance from the middle, the share that rounding may have cost an action there.
ROUNDING = 1e-6
MISS = 1e-4


class Replay:
    """Hands out the episodes of one task in turn, and then starts over."""

    def __init__(self, episodes: Sequence[Logged], spaces: Spaces) -> None:
        self._episodes, self._spaces = itertools.cycle(episodes), spaces

    def collect(
        self, actor: Actor, tasks: Sequence[Task], lanes: int, episodes: int, key: Key
    ) -> Trajectories:
        first, rng = actor.initial_memory((1, lanes), self._spaces), key.for_algorithm()

        def in_a_row(memory: Memory) -> Trajectories:
            parts = []
            for episode in itertools.islice(self._episodes, episodes):
                parts.append(self._follow(actor, memory, episode, rng))
                memory = parts[-1].memory
            return Trajectories.join(parts, EPISODE)

        return Trajectories.join([in_a_row(first.at(np.s_[:, [i]])) for i in range(lanes)], LANE)

    def _follow(
        self, actor: Actor, memory: Memory, episode: Logged, rng: np.random.Generator
    ) -> Trajectories:
        """An actor without a carry takes all steps at once, as if they were lanes."""
        steps = len(episode.rewards)
        width = 1 if memory.carry.size else steps
        memory, actions, extras = memory.at(np.s_[:, [0] * width]), [], []
        for time in range(0, steps, width):
            seen, taken, earned = (array[None, time : time + width] for array in episode)
            inputs = memory.carry, seen, memory.action, memory.reward, np.full((1, width), not time)
            act = partial(actor.act, *inputs)
            action, carry, own = act(self._noise(act, taken, rng))
            action = self._as_logged(action, taken)
            memory = Memory(carry, action, earned.astype(float))
            actions.append(action)
            extras.append(own)

        def whole(parts: Sequence[Array]) -> Array:
            return np.concatenate(parts, axis=1)[None, None]

        return Trajectories(
            observations=episode.observations[None, None, None],
            actions=whole(actions),
            rewards=episode.rewards[None, None, None],
            mask=np.ones((1, 1, 1, steps), bool),
            infos={},
            extras={name: whole([own[name] for own in extras]) for name in extras[0]},
            terminated=np.zeros((1, 1, 1), bool),
            final_observations=episode.observations[None, None, -1:],
            memory=memory.at(np.s_[:, -1:]),
        )

    def _as_logged(self, action: Array, taken: Array) -> Array:
        """A squashed policy's action is not linear in its noise, and so misses the logged one."""
        if self._spaces.choices:
            return action
        return np.where(np.isclose(action.clip(*self._bounds()), taken, atol=MISS), action, taken)

    def _bounds(self) -> Array:
        """In the policy's units."""
        space: Any = self._spaces.action
        return self._spaces.from_env(np.stack([space.low, space.high]).astype(float))

    def _noise(self, act: Callable[[Array], Any], taken: Array, rng: np.random.Generator) -> Array:
        """With which the actor takes these actions."""
        spaces, space = self._spaces, self._spaces.action
        if not isinstance(space, Box):
            options = np.eye(max(spaces.choices), dtype=np.float32)
            return CERTAIN * options[taken].reshape(*taken.shape[:2], -1)
        from scipy.stats import truncnorm  # slow to import, and only logged episodes need it

        mean, shifted = (act(np.full_like(taken, z))[0] for z in (0, 1))
        noise = (taken - mean) / np.maximum(shifted - mean, np.finfo(np.float32).eps)
        # An action at a bound was clipped. Taking it as drawn would bias the gradient, so one of
        # the draws that end there takes its place.
        low, high = self._bounds()
        for side, is_clipped in ((1, taken >= high - ROUNDING), (-1, taken <= low + ROUNDING)):
            noise[is_clipped] = side * truncnorm.rvs(
                side * noise[is_clipped], np.inf, size=is_clipped.sum(), random_state=rng
            )
        return noise
