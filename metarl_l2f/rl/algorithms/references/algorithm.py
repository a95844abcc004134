"""A reference behind `Algorithm`, so that it is scored on the same tasks as any method."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal, cast

import numpy as np
from pydantic import Field

from metarl_l2f.common.settings import Only
from metarl_l2f.envs.family import Array, Task
from metarl_l2f.envs.tabular import MEAN_REWARD
from metarl_l2f.rl.algorithm import (
    Actor,
    Algorithm,
    Continued,
    Extras,
    Metrics,
    Rollouts,
    Stage,
    State,
)
from metarl_l2f.rl.algorithm_settings import AlgorithmSettings
from metarl_l2f.rl.algorithms.references.planners import PLANNERS, Planner
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.keys import Key

ON_MDPS = Only("to env=tabular_mdp", lambda run: run.env.name == "tabular_mdp")


class ReferenceSettings(AlgorithmSettings):
    method_keys: ClassVar[tuple[str, ...]] = ("type", "reference")

    name: Annotated[str, Field(min_length=1)] = "bayes_optimal"
    """The method's name in tables and legends."""
    type: Literal["references"] = "references"
    reference: Literal["bayes_optimal", "posterior_sampling"] = "bayes_optimal"
    """The best policy for a trial of eval.steps + 1 episodes, or that of a sampled task."""
    prior_mean: Annotated[float, ON_MDPS] = MEAN_REWARD
    """The mean reward that it expects before any episode; by default the family's."""

    def trained_steps(self, config: Config) -> int:
        return config.eval.steps

    def lanes_and_episodes(self, config: Config, horizon: int) -> tuple[int, int]:
        return 1, 1

    def check(self, config: Config) -> None:
        if config.env.name not in (known := PLANNERS[self.reference]):
            raise ValueError(
                f"algo={self.name} needs the family's prior. Use env={' or env='.join(known)}."
            )


@dataclass(frozen=True)
class Planned(Actor):
    """Its carry is the steps taken in this episode, and then the [time, state] plan."""

    horizon: int
    stays_where_paid: bool

    def act(self, carry: Array, *inputs: Array) -> tuple[Array, Array, Extras]:
        observation, _, last_reward, starts, _ = inputs
        time, plan = (
            np.where(starts, 0, carry[..., 0]),
            carry[..., 1:].reshape(*starts.shape, self.horizon, -1),
        )
        state = observation.argmax(-1) if plan.shape[-1] > 1 else 0
        action = plan[*np.indices(starts.shape), time % self.horizon, state]
        if self.stays_where_paid:
            action = np.where(~starts & (last_reward > 0), 0, action)
        return action[..., None], np.dstack([time + 1, carry[..., 1:]]), {}

    def of_tasks(self, tasks: slice) -> Actor:
        return replace(self)


class Reference(Algorithm):
    settings_class = ReferenceSettings

    def initial_state(self, key: Key) -> State:
        return {}

    def rehearse(self, state: State, rollouts: Rollouts) -> None:
        self._planner((1, 1))

    def iterate(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], key: Key
    ) -> tuple[State, Metrics]:
        next(self.adapt(state, rollouts, tasks, 1, key))
        return state, {"accepted": False, "note": "skipped: a reference is not trained"}

    def adapt(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], lanes: int, key: Key
    ) -> Iterator[Stage]:
        planner = self._planner(shape := (len(tasks), lanes))
        planned = Planned(self.env.horizon, planner.stays_where_paid)
        blank = planned.initial_memory(shape, self.spaces)
        for episode in itertools.count():
            carry = np.dstack(
                [np.zeros(shape, int), planner.plan(episode, key).reshape(*shape, -1)]
            )
            actor = Continued(planned, blank._replace(carry=carry))
            yield Stage(episode, actor, played := rollouts.collect(actor, tasks, lanes, 1, key))
            planner.see(played)
            key = key.next_batch()

    def _planner(self, lanes: tuple[int, int]) -> Planner:
        config = self.config
        kind = PLANNERS[cast(ReferenceSettings, config.algo).reference][config.env.name]
        return kind(config, lanes)
