"""Meta-World's steps a second on one core: the package's, and those of our rollouts.

    python benchmarks/metaworld_speed.py

Each plays whole episodes of random actions, or of an untrained policy. Ours includes the policy.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import metaworld
import numpy as np
from measuring import hardware
from mujoco.batch import Batch

from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.setup import open_setup

GOALS, EPISODES, HORIZON, REPEATS = 8, 4, 500, 3
ACTIONS = np.random.default_rng(0).normal(0, 0.5, (HORIZON, 4)).clip(-1, 1)


def rate(play: Callable[[], int]) -> str:
    play()  # loads the model, and draws the goals
    rates = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        rates.append(play() / (time.perf_counter() - start))
    return f"{np.median(rates):,.0f} ({min(rates):,.0f} to {max(rates):,.0f})"


def package(env: Any) -> int:
    env.reset()
    for action in ACTIONS:
        env.step(action)
    return HORIZON


def ours(name: str) -> str:
    choices = {"env": "metaworld_ml1", "env.task": name, "algo": "maml", "workers": 1}
    with open_setup(training_config(RL, choices | {"device": "cpu"})) as setup:
        state, key = setup.initial_state(), Key(0, "train")
        tasks = setup.rollouts.sample_tasks(GOALS, key)
        adapt = partial(setup.algorithm.adapt, state, setup.rollouts, tasks, EPISODES, key)
        found = rate(lambda: next(adapt()).trajectories.steps)
        step, seconds = Batch.step, []

        def timed(*arguments: Any) -> None:
            start = time.perf_counter()
            step(*arguments)
            seconds.append(time.perf_counter() - start)

        with patch.object(Batch, "step", timed):
            start = time.perf_counter()
            next(adapt())
            return f"{found}; {sum(seconds) / (time.perf_counter() - start):.0%} of that is physics"


def main() -> None:
    print(hardware(), f"steps a second on one core: median (range) of {REPEATS}", sep="\n")
    for name in ("reach-v3", "push-v3"):
        benchmark = metaworld.ML1(name, seed=0)
        env = benchmark.train_classes[name]()
        env.set_task(benchmark.train_tasks[0])
        print(f"{name:9} package {rate(partial(package, env))}")
        print(f"{name:9} ours    {ours(name)}")


if __name__ == "__main__":
    main()
