"""An adapted policy, acting on a user's own observations."""

from functools import cached_property
from typing import Any

import numpy as np

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.user_code import blamed_on
from metarl_l2f.rl.adapting import Adapted
from metarl_l2f.rl.episodes import as_episodes
from metarl_l2f.rl.trajectories import Memory


class Agent:
    """A policy that `Run.adapt` has adapted to one task."""

    def __init__(self, adapted: Adapted) -> None:
        self._actor, self._spaces, self._sampled = adapted.actor, adapted.spaces, adapted.sampled
        self._memory = self._actor.initial_memory((1, 1), self._spaces)
        self._starts, self._awaits_reward = np.ones((1, 1), bool), False
        self.returns = adapted.returns
        """The mean return before adapting, and after each step."""

    @cached_property
    def episodes(self) -> list[dict[str, Any]]:
        """Those that adapting sampled, in order, each with the number of its `batch`."""
        return [
            episode | {"batch": number}
            for number, played in enumerate(self._sampled)
            for episode in as_episodes(played, self._spaces)
        ]

    def act(
        self, observation: Any, rng: np.random.Generator | None = None, *, seed: int | None = None
    ) -> Any:
        """The likeliest action for an observation or a batch, or with `rng` or `seed` a sample."""
        if self._awaits_reward:
            raise UserError(
                "This agent has a memory, and learns from each reward. Between two calls of act, "
                "call agent.observe(reward, terminated or truncated)."
            )
        spaces = self._spaces
        with blamed_on(f"Reading an observation of {spaces.observation}"):
            rows = spaces.rows(observation)
            flat = [spaces.flatten(row) for row in ([observation] if rows is None else rows)]
            seen = np.array(flat, np.float32).reshape(1, len(flat), spaces.features)
        self._widen(len(flat))
        carry, last_action, last_reward = self._memory
        noise = self._noise(len(flat), rng, seed)
        action, carry, _ = self._actor.act(
            carry, seen, last_action, last_reward, self._starts, noise
        )
        self._memory, self._awaits_reward = Memory(carry, action, last_reward), carry.size > 0
        actions = spaces.to_env(action[0])
        return actions[0] if rows is None else actions

    def observe(self, reward: Any, done: Any = False) -> None:
        """What the last action earned, and whether it ended the episode. Only a memory needs it."""
        with blamed_on("Reading the reward"):
            rewards = np.full(self._starts.shape, reward, float)
            self._starts = np.full(self._starts.shape, done, bool)
        self._memory, self._awaits_reward = self._memory._replace(reward=rewards), False

    def _widen(self, rows: int) -> None:
        """Each row of a batch goes on from the one memory, with a copy of its own."""
        if rows == (lanes := self._starts.shape[1]):
            return
        if lanes > 1 and self._memory.carry.size:
            raise UserError(
                f"This agent keeps a memory for each of {lanes} rows, and was given {rows}. "
                "Keep the batch's size, or adapt another agent."
            )
        copies = np.s_[:, [0] * rows]
        self._memory, self._starts = self._memory.at(copies), self._starts[copies]

    def _noise(self, rows: int, rng: np.random.Generator | None, seed: int | None) -> Any:
        if rng is None and seed is None:
            return np.zeros((1, rows, self._spaces.policy_outputs), np.float32)
        if rng is not None and seed is not None:
            raise UserError("Give act either rng or seed.")
        with blamed_on("Reading the seed"):
            return self._spaces.noise(np.random.default_rng(seed if rng is None else rng), 1, rows)
