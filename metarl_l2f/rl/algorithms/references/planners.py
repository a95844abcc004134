"""Each reference as a planner, which before an episode fixes an action for each time and state."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from metarl_l2f.common.errors import UserError
from metarl_l2f.envs.family import Array
from metarl_l2f.rl.algorithms.references import bandits, grid, mdps
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.trajectories import Trajectories

STAY, UP, RIGHT = range(3)


class Planner(ABC):
    """Of one trial in each lane. It sees what a policy would, and never the task."""

    stays_where_paid = False
    """Whether action 0 follows a reward, whatever the plan."""

    def __init__(self, config: Any, lanes: tuple[int, int]) -> None:
        self.env, self.episodes, self.lanes = config.env, config.eval.steps + 1, lanes

    @abstractmethod
    def plan(self, episode: int, key: Key) -> Array:
        """[task, lane, time, state] actions. With one state, the observation does not matter."""

    @abstractmethod
    def see(self, played: Trajectories) -> None: ...

    def _rngs(self, key: Key) -> list[np.random.Generator]:
        return [key.from_task(task).for_algorithm() for task in range(self.lanes[0])]


class Thompson(Planner):
    def __init__(self, config: Any, lanes: tuple[int, int]) -> None:
        super().__init__(config, lanes)
        self.counts = np.zeros((*lanes, self.env.arms, 2), int)

    def plan(self, episode: int, key: Key) -> Array:
        return np.array(list(map(bandits.thompson_arms, self.counts, self._rngs(key))))[
            ..., None, None
        ]

    def see(self, played: Trajectories) -> None:
        arms, lost = played.actions.reshape(self.lanes), played.returns()[..., 0] <= 0
        self.counts[*np.indices(self.lanes), arms, lost.astype(int)] += 1


class BestPulls(Thompson):
    def __init__(self, config: Any, lanes: tuple[int, int]) -> None:
        super().__init__(config, lanes)
        if self.episodes > bandits.MAX_PULLS or self.env.arms > bandits.MAX_ARMS:
            raise UserError(
                f"The Bayes optimum is computed for up to {bandits.MAX_PULLS} pulls of "
                f"{bandits.MAX_ARMS} arms. Ask for fewer, or use algo=thompson."
            )

    def plan(self, episode: int, key: Key) -> Array:
        left, lanes = max(1, self.episodes - episode), self.counts.reshape(-1, self.env.arms, 2)
        arms = [bandits.best_arm(tuple(map(tuple, counts)), left) for counts in lanes.tolist()]
        return np.reshape(arms, (*self.lanes, 1, 1))


class PosteriorSampling(Planner):
    def __init__(self, config: Any, lanes: tuple[int, int]) -> None:
        super().__init__(config, lanes)
        self._posterior = mdps.Posterior.prior(lanes, self.env.states, self.env.actions)
        self._prior_mean = config.algo.prior_mean

    def plan(self, episode: int, key: Key) -> Array:
        tasks = zip(map(mdps.Posterior, *self._posterior), self._rngs(key), strict=True)
        drawn = (own.draw(rng, self._prior_mean) for own, rng in tasks)
        return np.array([mdps.best_actions(mdp, self.env.horizon) for mdp in drawn])

    def see(self, played: Trajectories) -> None:
        mask = played.mask
        pairs = (
            *np.nonzero(mask)[:2],
            played.observations[mask].argmax(-1),
            played.actions[mask][:, 0],
        )
        np.add.at(self._posterior.visits, (*pairs, played.next_observations()[mask].argmax(-1)), 1)
        np.add.at(self._posterior.reward_sums, pairs, played.rewards[mask])


class BestRoute(Planner):
    stays_where_paid = True

    def __init__(self, config: Any, lanes: tuple[int, int]) -> None:
        super().__init__(config, lanes)
        self._route = grid.best_search(self.env, self.episodes).moves
        self._goals = np.zeros((*lanes, 2), int)  # the start, until one is found

    def plan(self, episode: int, key: Key) -> Array:
        horizon, (x, y) = self.env.horizon, np.moveaxis(self._goals[..., None], -2, 0)
        search = self._route[episode * horizon :][:horizon]
        time = np.arange(horizon)
        straight = np.select([time < x, time < x + y], [RIGHT, UP], STAY)
        return np.where(
            x + y > 0, straight, np.pad(np.array(search, int), (0, horizon - len(search)))
        )[..., None]

    def see(self, played: Trajectories) -> None:
        paid = (played.rewards > 0) & played.mask
        self._goals[np.nonzero(paid)[:2]] = self.env.position(played.next_observations()[paid])


PLANNERS: dict[str, dict[str, type[Planner]]] = {
    "bayes_optimal": {"bandit": BestPulls, "gridworld": BestRoute},
    "posterior_sampling": {"bandit": Thompson, "tabular_mdp": PosteriorSampling},
}
