"""How an algorithm's belief about a task changes over an episode, drawn on the family's map."""

import numpy as np

from metarl_l2f.envs.family import Array, Task
from metarl_l2f.reporting.plots import BeliefMap
from metarl_l2f.rl.algorithm import Stage, State
from metarl_l2f.rl.setup import Setup

MOMENTS = 6


def belief_maps(setup: Setup, state: State, task: Task, first: Stage) -> list[BeliefMap]:
    """At moments of the first lane's episode. None, without a belief or without a map."""
    env = setup.config.env
    if (places := env.places()) is None:
        return []
    carries = _carries(first, setup)
    times = np.unique(np.linspace(0, len(carries) - 1, MOMENTS).round().astype(int))
    flat = places.reshape(-1, places.shape[-1])
    if (rewards := setup.algorithm.expected_rewards(state, carries[times], flat)) is None:
        return []
    path, grid = env.position(first.trajectories.path(0, lane=0)), env.position(places)
    return [
        BeliefMap(
            f"after {time} steps", grid, own.reshape(grid.shape[:2]), path[: time + 1], task["goal"]
        )
        for time, own in zip(times, rewards, strict=True)
    ]


def _carries(stage: Stage, setup: Setup) -> Array:
    """[time, ...]: the actor's, once it has read each observation of the episode that it played."""
    played, spaces = stage.trajectories, setup.rollouts.info.spaces
    (carry, action, reward), found = stage.actor.initial_memory((1, 1), spaces), []
    quiet = np.zeros((1, 1, spaces.policy_outputs), np.float32)
    for time in range(played.mask[0, 0, 0].sum()):
        at = np.s_[:1, :1, 0, time]
        starts = np.full((1, 1), time == 0)
        _, carry, _ = stage.actor.act(carry, played.observations[at], action, reward, starts, quiet)
        action, reward = played.actions[at], played.rewards[at]
        found.append(carry[0, 0])
    return np.array(found)
