"""Score Meta-World's own scripted policies on ML10, to compare one MuJoCo version with another.

python benchmarks/metaworld_physics.py
pip install --no-deps --target pinned mujoco==3.3.0
PYTHONPATH=pinned python benchmarks/metaworld_physics.py
"""

import warnings
from typing import Any

import metaworld
import mujoco
import numpy as np
from metaworld.policies import ENV_POLICY_MAP

GOALS, HORIZON = 5, 500


def play(env: Any, policy: Any) -> tuple[float, bool]:
    """One episode's return, and whether it succeeded."""
    observation, _ = env.reset()
    total, succeeded = 0.0, False
    for _ in range(HORIZON):
        observation, reward, _, _, info = env.step(policy.get_action(observation).clip(-1, 1))
        total, succeeded = total + reward, succeeded or bool(info["success"])
    return total, succeeded


def main() -> None:
    warnings.simplefilter("ignore")  # the policies warn of their own large gains
    benchmark = metaworld.ML10(seed=0)
    print(f"MuJoCo {mujoco.__version__}: mean return and successes in {GOALS} goals")
    for name, env_class in (benchmark.train_classes | benchmark.test_classes).items():
        env, scores = env_class(), []
        tasks = [t for t in benchmark.train_tasks + benchmark.test_tasks if t.env_name == name]
        for task in tasks[:GOALS]:
            env.set_task(task)
            env._partially_observable = False  # the scripted policies need the goal
            vars(env).pop("sawyer_observation_space", None)  # cached bounds that would hide it
            scores.append(play(env, ENV_POLICY_MAP[name]()))
        returns, successes = np.transpose(scores)
        print(f"{name:26} {returns.mean():7.1f} {successes.sum():.0f}", flush=True)


if __name__ == "__main__":
    main()
