"""Environment steps a second in env=fs10_mujoco, over all fifteen tasks.

    python benchmarks/manipulation.py

Only steps of episodes that are still running count. The time includes resets and the policy.
"""

import time
from contextlib import closing

import numpy as np
from measuring import hardware

from metarl_l2f.common.machine import allowed_cpus
from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL
from metarl_l2f.envs.family import TaskFamily
from metarl_l2f.envs.fs10.solvers import Solver
from metarl_l2f.envs.fs10.split import TEST_TASKS, TRAINING_TASKS
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.setup import open_setup

TASKS = [{"name": name} for name in TRAINING_TASKS + TEST_TASKS]
EPISODES, REPEATS = 20, 7


def solver_steps(family: TaskFamily, seed: int) -> int:
    """The solvers spend most of an episode in contact, which is the costly case."""
    observations = family.reset(TASKS, EPISODES, np.random.default_rng(seed).spawn(len(TASKS)))
    solvers = [Solver(task, EPISODES) for task in TASKS]
    steps, running = 0, np.ones((len(TASKS), EPISODES), bool)
    for _ in range(family.info.horizon):
        actions = [solver(seen) for solver, seen in zip(solvers, observations, strict=True)]
        step = family.step(np.stack(actions))
        steps += int(running.sum())
        observations, running = step.observations, ~step.terminated
        if not running.any():
            break
    return steps


def main() -> None:
    config = training_config(RL, {"env": "fs10_mujoco", "algo": "maml", "device": "cpu"})
    with open_setup(config) as setup, closing(config.env.build(allowed_cpus())) as family:
        state = setup.initial_state()

        def policy_steps(seed: int) -> int:
            stages = setup.algorithm.adapt(
                state, setup.rollouts, TASKS, EPISODES, Key(seed, "train")
            )
            return next(stages).trajectories.steps

        print(hardware())
        print(f"steps of 50 ms a second: median (range) of {REPEATS} batches")
        players = {"untrained policy": policy_steps, "solvers": lambda s: solver_steps(family, s)}
        for name, play in players.items():
            play(REPEATS)  # compiles the scenes
            rates = []
            for seed in range(REPEATS):
                start = time.perf_counter()
                rates.append(play(seed) / (time.perf_counter() - start))
            print(f"{name:17} {np.median(rates):,.0f} ({min(rates):,.0f} to {max(rates):,.0f})")


if __name__ == "__main__":
    main()
