"""Collect episodes of Gymnasium's HalfCheetah with env=gym on 2 workers, and with SyncVectorEnv.

    python benchmarks/gym_workers.py

Both run the same policy, on 10 tasks × 20 episodes × 200 steps.
"""

import time
from functools import partial
from typing import Any

import gymnasium
import mujoco
import numpy as np
import torch
from gymnasium.envs.mujoco.half_cheetah_v5 import HalfCheetahEnv
from measuring import hardware, spread

from metarl_l2f.common.tensors import for_tasks
from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL
from metarl_l2f.policies.policy import Policy
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.setup import open_setup

TASKS, EPISODES, HORIZON, REPEATS = 10, 20, 200, 7
ENV_ID = "TaskCheetah-v0"


class TaskCheetah(HalfCheetahEnv):
    """HalfCheetah-v5, with the two methods that env=gym asks for."""

    def __init__(self) -> None:
        mujoco.set_mju_user_warning(lambda message: None)  # its file has a deprecated attribute
        super().__init__()

    def sample_tasks(self, count: int) -> list[float]:
        return self.np_random.choice([-1.0, 1.0], count).tolist()

    def set_task(self, direction: float) -> None:
        self._forward_reward_weight = direction


def main() -> None:
    gymnasium.register(ENV_ID, "gym_workers:TaskCheetah", max_episode_steps=HORIZON)
    make = partial(gymnasium.make, ENV_ID, disable_env_checker=True)
    vector: Any = gymnasium.vector.SyncVectorEnv([make] * EPISODES)
    config = training_config(RL, {"env": "gym", "env.id": ENV_ID, "workers": 2, "device": "cpu"})
    with open_setup(config) as setup:
        state, key = setup.initial_state(), Key(0, "train")
        tasks, policy = (
            setup.rollouts.sample_tasks(TASKS, key),
            Policy(config.policy, setup.rollouts.info.spaces),
        )
        weights = for_tasks(state["initial"], 1)

        def with_workers() -> None:
            next(setup.algorithm.adapt(state, setup.rollouts, tasks, EPISODES, key))

        def with_vector_env() -> None:
            for task in tasks:
                vector.call("set_task", task)
                observations, _ = vector.reset()
                for _ in range(HORIZON):
                    inputs = torch.from_numpy(observations[None].astype(np.float32))
                    actions = policy(weights, inputs).sample(torch.randn(1, EPISODES, 6))
                    observations, *_ = vector.step(actions[0].numpy().clip(-1, 1))

        with_workers()  # starts the processes
        seconds: dict[str, list[float]] = {"SyncVectorEnv": [], "env=gym": []}
        for _ in range(REPEATS):
            for name, collect in zip(seconds, (with_vector_env, with_workers), strict=True):
                start = time.perf_counter()
                collect()
                seconds[name].append(time.perf_counter() - start)

    print(hardware())
    print(f"median (range) of {REPEATS} batches")
    for name, values in seconds.items():
        print(f"{name:14} {spread(values)} s")
    ratios = [slow / fast for slow, fast in zip(*seconds.values(), strict=True)]
    print(f"times as fast  {spread(ratios)}")


if __name__ == "__main__":
    main()
