"""The Bayes-optimal policy of the gridworld.

Once it has found the goal it stays, and later it walks straight there. So it is one route, to be
followed for as long as nothing has paid. A* finds that route.
"""

import heapq
from functools import cache
from typing import NamedTuple

import numpy as np

from metarl_l2f.common.errors import UserError
from metarl_l2f.envs.gridworld import GOAL_REWARD, MOVES, STEP_REWARD, Cell, GridworldSettings

# Entries that an assignment problem counts as, and that a search may solve: some seconds' worth.
LEAST_WORK, MAX_WORK = 1000, 100_000_000


class Search(NamedTuple):
    moves: tuple[int, ...]
    """Of all episodes, end to end, until no goal is left."""
    total: float
    """The expected return of a trial."""


class _Route(NamedTuple):
    """The greatest hope sorts first, and among equal ones the longest route."""

    minus_hope: int
    minus_length: int
    moves: tuple[int, ...]
    won: int
    """Paying steps, summed over the goals that it has come by."""
    cell: Cell
    left: frozenset[int]


@cache
def best_search(grid: GridworldSettings, episodes: int) -> Search:
    from scipy.optimize import linear_sum_assignment  # slow to import

    goals, horizon = grid.goals, grid.horizon
    steps, distances = episodes * horizon, np.sum(goals, axis=1)
    episode, time = np.divmod(np.arange(steps), horizon)
    # [goal, step]: the steps that it pays on in the whole trial, if it is first found on this one.
    paid = horizon - time + (episodes - 1 - episode) * (horizon + 1 - distances[:, None]).clip(0)

    def hope(cell: Cell, step: int, left: frozenset[int]) -> int:
        """No route beats one that may jump to any goal that it has the time to reach."""
        own = list(left)
        away = np.abs(np.reshape([goals[goal] for goal in own], (-1, 2)) - cell).sum(1)[:, None]
        is_now, ahead = episode[step:] == step // horizon, np.arange(1, steps - step + 1)
        in_reach = np.where(is_now, ahead >= away, time[step:] + 1 >= distances[own, None])
        gains = paid[own, step:] * in_reach
        return int(gains[linear_sum_assignment(gains, maximize=True)].sum())

    routes, work, reached = [_Route(0, 0, (), 0, (0, 0), frozenset(range(len(goals))))], 0, set()
    while True:
        _, _, moves, won, cell, left = heapq.heappop(routes)
        if not left or (step := len(moves)) == steps:
            total = steps * STEP_REWARD + (GOAL_REWARD - STEP_REWARD) * won / len(goals)
            return Search(moves, total)
        if (step, cell, left) in reached:
            continue
        reached.add((step, cell, left))
        if (work := work + len(MOVES) * max(paid.size, LEAST_WORK)) > MAX_WORK:
            raise UserError(
                "The Bayes-optimal route of this grid takes too long to find. Lower env.size or "
                "eval.steps, or use the default env.horizon."
            )
        for move, (x, y) in enumerate((cell + MOVES).clip(0, grid.size - 1).tolist()):
            found = {goal for goal in left if goals[goal] == (x, y)}
            gained, rest = won + int(paid[list(found), step].sum()), left - found
            after = (x, y) if (step + 1) % horizon else (0, 0)
            best = gained + hope(after, step + 1, rest)
            heapq.heappush(routes, _Route(-best, -step, (*moves, move), gained, after, rest))
