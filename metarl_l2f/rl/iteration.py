"""One iteration of any algorithm, with the metrics that all of them have."""

import time
from collections.abc import Sequence

from metarl_l2f.common.errors import UserError
from metarl_l2f.envs.family import Task
from metarl_l2f.rl.algorithm import Actor, Metrics, Rollouts, State
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.setup import Setup
from metarl_l2f.rl.trajectories import Trajectories


class Metered:
    """Rollouts that count their steps and seconds, and score the first and the last episodes."""

    def __init__(self, rollouts: Rollouts) -> None:
        self._rollouts, self.steps, self.seconds = rollouts, 0, 0.0
        self._scores: dict[str, dict[str, float]] = {}

    def collect(
        self, actor: Actor, tasks: Sequence[Task], lanes: int, episodes: int, key: Key
    ) -> Trajectories:
        start = time.perf_counter()
        played = self._rollouts.collect(actor, tasks, lanes, episodes, key)
        self.seconds += time.perf_counter() - start
        self.steps += played.steps
        found = {
            "return": played.returns(),
            "success": played.successes(),
            "rewarded": played.rewarded(),
        }
        first, last = (
            {
                name: float(own[..., episode].mean())
                for name, own in found.items()
                if own is not None
            }
            for episode in (0, -1)
        )
        self._scores = {"pre": first} | self._scores | {"post": last}
        return played

    def scores(self) -> Metrics:
        row = {f"{name}_{when}": x for when, own in self._scores.items() for name, x in own.items()}
        return row and row | {"rewarded": (row.pop("rewarded_pre") + row.pop("rewarded_post")) / 2}


def run_iteration(setup: Setup, state: State, iteration: int) -> tuple[State, Metrics]:
    """The next state, and this iteration's own metrics."""
    start, key = time.perf_counter(), Key(setup.config.seed, "train", iteration)
    tasks = setup.rollouts.sample_tasks(setup.config.train.tasks, key)
    rollouts = Metered(setup.rollouts)
    state, own = setup.algorithm.iterate(state, rollouts, tasks, key)
    if not (rollouts.steps or "env_steps" in own):
        raise UserError(
            f"algo={setup.config.algo.name} played no episode in `iterate`. Collect some."
        )
    row = {"env_steps": rollouts.steps, **rollouts.scores(), "kl": None, "accepted": True}
    row |= {"rollout_s": rollouts.seconds} | own
    return state, row | {"update_s": time.perf_counter() - start - row["rollout_s"]}
