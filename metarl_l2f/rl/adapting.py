"""Adapting a trained state to one task, or to episodes that were logged on it."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

from metarl_l2f.common.errors import UserError
from metarl_l2f.envs.family import Task
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.rl.algorithm import Actor, Rollouts, State
from metarl_l2f.rl.episodes import read_episodes
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.replay import Replay
from metarl_l2f.rl.scoring import scored_episodes
from metarl_l2f.rl.setup import Setup
from metarl_l2f.rl.trajectories import Trajectories


class Adapted(NamedTuple):
    actor: Actor
    spaces: Spaces
    returns: list[float]
    """Before adapting and after each step. Logged episodes show none."""
    sampled: list[Trajectories]


class _Recording:
    def __init__(self, rollouts: Rollouts) -> None:
        self._rollouts, self.batches = rollouts, list[Trajectories]()

    def collect(
        self, actor: Actor, tasks: Sequence[Task], lanes: int, episodes: int, key: Key
    ) -> Trajectories:
        self.batches.append(self._rollouts.collect(actor, tasks, lanes, episodes, key))
        return self.batches[-1]


def adapt_to_task(setup: Setup, state: State, task: Task, steps: int) -> Adapted:
    """As an evaluation does for its first task."""
    if problem := setup.config.env.task_problem(task):
        raise UserError(problem)
    settings, rollouts, returns = setup.config.eval, _Recording(setup.rollouts), []
    stages = setup.algorithm.adapt(state, rollouts, [task], settings.episodes, settings.key)
    for stage in islice(stages, steps + 1):
        scored = scored_episodes(setup, stage, [task], settings.episodes, settings.key)
        returns.append(float(scored.returns().mean()))
    return Adapted(stage.actor, setup.rollouts.info.spaces, returns, rollouts.batches)


def adapt_to_episodes(setup: Setup, state: State, episodes: Any, steps: int | None) -> Adapted:
    logged = read_episodes(episodes, spaces := setup.rollouts.info.spaces)
    lanes, steps = setup.algorithm.lanes_and_steps(len(logged), steps)
    stages = setup.algorithm.adapt(
        state, Replay(logged, spaces), [None], lanes, setup.config.eval.key
    )
    return Adapted(next(islice(stages, steps, None)).actor, spaces, [], [])
