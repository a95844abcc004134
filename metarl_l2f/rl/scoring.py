"""The episodes on which an evaluation scores an actor."""

from collections.abc import Sequence
from dataclasses import replace

from metarl_l2f.envs.family import Task
from metarl_l2f.rl.algorithm import Actor, Deterministic, Stage
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.setup import Setup
from metarl_l2f.rl.trajectories import Trajectories

# Past the batches of the longest evaluation, so that these episodes have starts of their own.
SCORING_BATCH = 20_000


def as_scored(setup: Setup, actor: Actor) -> Actor:
    return Deterministic(actor) if setup.config.eval.deterministic_episodes else actor


def play(setup: Setup, actor: Actor, tasks: Sequence[Task], lanes: int, key: Key) -> Trajectories:
    """New episodes of an actor whose batches have this many lanes."""
    if count := setup.config.eval.deterministic_episodes:
        # Without any randomness, further episodes would repeat the first.
        lanes = 1 if setup.rollouts.info.is_deterministic else count
    return setup.rollouts.collect(as_scored(setup, actor), tasks, lanes, 1, key)


def scored_episodes(
    setup: Setup, stage: Stage, tasks: Sequence[Task], lanes: int, key: Key
) -> Trajectories:
    if not setup.config.eval.deterministic_episodes:
        return stage.trajectories
    return play(setup, stage.actor, tasks, lanes, replace(key, batch=SCORING_BATCH))
