"""An algorithm that adapts within its actor's carry, one episode at a time."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import Natural
from metarl_l2f.common.tensors import Tree
from metarl_l2f.envs.family import Task
from metarl_l2f.policies.normaliser import Normaliser, initial_normaliser
from metarl_l2f.rl.algorithm import Actor, Algorithm, Continued, Rollouts, Stage, State
from metarl_l2f.rl.algorithm_settings import AlgorithmSettings
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.trajectories import Memory, Trajectories

# Values of any scale are standardised, so only those that never vary need a floor.
MIN_VARIANCE = 1e-20
# Likewise for a step's change of an observation, which may be mere rounding.
MIN_CHANGE_VARIANCE = 1e-6
FINAL_RATE_SHARE = 0.1


def normalisers_of(state: State) -> tuple[Normaliser, ...]:
    """Of observations, rewards and changes, in a state that has all three."""
    names = "normaliser", "reward_normaliser", "change_normaliser"
    return tuple(Normaliser.of_state(state[name]) for name in names)


class TrialSettings(AlgorithmSettings):
    decay_iterations: Natural = 200
    """Iterations of algo.rate's linear fall to a tenth, where it stays; 0 for no fall."""

    def fallen(self, iteration: int) -> float:
        """The share of that fall which lies behind."""
        return min(1, (iteration - 1) / (self.decay_iterations or math.inf))

    def rate_share(self, iteration: int) -> float:
        return 1 - (1 - FINAL_RATE_SHARE) * self.fallen(iteration)

    @property
    def shared_keys(self) -> set[str]:
        return {"policy", "advantage"}

    def trained_steps(self, config: Config) -> int:
        return config.train.episodes - 1

    def lanes_and_episodes(self, config: Config, horizon: int) -> tuple[int, int]:
        return 1, config.train.episodes

    def check(self, config: Config) -> None:
        if config.policy.module:
            raise ValueError(
                f"algo={self.name} has networks of its own. Leave policy.module out, and size "
                "them with policy.hidden and the keys under algo."
            )


class TrialAlgorithm(Algorithm):
    @abstractmethod
    def actor(self, state: State) -> Actor:
        """At the start of a trial."""

    def adapt(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], lanes: int, key: Key
    ) -> Iterator[Stage]:
        """Each lane is a trial, and each stage its next episode."""
        fresh = self.actor(state)
        memory = fresh.initial_memory((len(tasks), lanes), self.spaces)
        for episodes_used in itertools.count():
            actor = self._for_episode(fresh, memory, key)
            played = rollouts.collect(actor, tasks, lanes, 1, key)
            yield Stage(episodes_used, actor, played)
            memory, key = played.memory, key.next_batch()

    def lanes_and_steps(self, logged: int, steps: int | None) -> tuple[int, int]:
        if (steps or 0) > logged:
            raise UserError(
                f"Each step of algo={self.config.algo.name} takes an episode. "
                f"Give {steps}, or fewer steps."
            )
        return 1, logged if steps is None else steps

    def _for_episode(self, fresh: Any, memory: Memory, key: Key) -> Actor:
        """The actor that goes on from this memory, with whatever it draws before an episode."""
        return Continued(fresh, memory)

    def _initial_normalisers(self) -> Tree:
        observations = initial_normaliser(self.config.policy, self.env.observation_scale)
        rewards = Normaliser.fixed(np.ones(1))
        return {"normaliser": observations.state(), "reward_normaliser": rewards.state()}

    def _normalisers_after(
        self, state: State, played: Trajectories, min_reward_variance: float = MIN_VARIANCE
    ) -> Tree:
        """Also of each step's change in the observation, if the state has a `change_normaliser`."""
        seen, rewards = played.observations[played.mask], played.rewards[played.mask][:, None]
        own = Normaliser.of_state(state["reward_normaliser"])
        after = {"reward_normaliser": own.after_seeing([own(rewards)], min_reward_variance)}
        observations = Normaliser.of_state(state["normaliser"])
        if self.config.policy.observations == "running":
            after["normaliser"] = observations.after_seeing([observations(seen)])
        if "change_normaliser" in state:
            own = Normaliser.of_state(state["change_normaliser"])
            changes = own(played.next_observations()[played.mask] - seen)
            after["change_normaliser"] = own.after_seeing([changes], MIN_CHANGE_VARIANCE)
        return {name: normaliser.state() for name, normaliser in after.items()}
