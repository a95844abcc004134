"""The episodes in which PPO learns each task of env=fs10_mujoco from scratch.

    python benchmarks/fs10_learnable.py              # both versions of the fifteen tasks
    python benchmarks/fs10_learnable.py --version 1 --task open_box

The learner is stable-baselines3's, with the same settings for every task. Results are kept in
results/manipulation/learnable.json, and one that is there is not measured again.
"""

import argparse
import json
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO

from metarl_l2f.common.machine import cpu_name
from metarl_l2f.common.streams import Split
from metarl_l2f.envs.fs10.config import Fs10MujocoSettings
from metarl_l2f.envs.fs10.split import TEST_TASKS, TRAINING_TASKS
from metarl_l2f.envs.vector import FamilyVecEnv
from metarl_l2f.reporting.tables import Table
from metarl_l2f.runs.files import write_atomically

SEED, LANES, MOST_EPISODES = 1, 64, 8000
# A task is learned when this share of its latest training episodes succeed.
LEARNED, LATEST = 0.8, 256
SETTINGS: dict[str, Any] = {
    "n_steps": 60,
    "batch_size": 480,
    "n_epochs": 6,
    "learning_rate": 1.5e-3,
    "gamma": 0.95,
    "gae_lambda": 0.9,
    "ent_coef": 0.01,
}


class OneTask(Fs10MujocoSettings):
    only: str = ""

    def names(self, split: Split) -> Sequence[str]:
        return [self.only]


def learn(task: str, version: int) -> dict[str, Any]:
    """Until it is learned, or the episodes are spent."""
    settings, successes = OneTask(only=task, version=version), list[bool]()

    def goes_on(step: dict[str, Any], _: object) -> bool:
        successes.extend(info["is_success"] for info in step["infos"] if "is_success" in info)
        is_learned = sum(successes[-LATEST:]) >= LEARNED * LATEST
        return not is_learned and len(successes) < MOST_EPISODES

    network = {"log_std_init": -0.5, "activation_fn": torch.nn.ReLU}
    with closing(FamilyVecEnv(settings, LANES, np.random.default_rng(SEED))) as env:
        model = PPO("MlpPolicy", env, policy_kwargs=network, seed=SEED, device="cpu", **SETTINGS)
        model.learn(MOST_EPISODES * settings.horizon, callback=goes_on)
    return {"episodes": len(successes), "success": np.mean(successes[-LATEST:]), "cpu": cpu_name()}


def cell(found: dict[str, Any]) -> str:
    if found["success"] >= LEARNED:
        return f"{found['episodes']:,}"
    return f"not learned ({found['success']:.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", type=int, nargs="+", default=[1, 0], choices=[0, 1])
    names = TRAINING_TASKS + TEST_TASKS
    parser.add_argument("--task", nargs="+", default=names, choices=names)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "results")
    flags = parser.parse_args()
    torch.set_num_threads(1)

    file = flags.out / "manipulation/learnable.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    found = json.loads(file.read_bytes()) if file.exists() else {}
    for version in flags.version:
        for task in flags.task:
            if (column := f"version {version}") not in found.setdefault(task, {}):
                found[task][column] = learn(task, version)
                write_atomically(file, json.dumps(found, indent=1) + "\n")
            print(task, column, cell(found[task][column]), flush=True)

    rows = [
        {"task": t} | {v: cell(found[t][v]) for v in sorted(found[t])} for t in names if t in found
    ]
    note = (
        f"Episodes until {LEARNED:.0%} of the latest {LATEST} succeed, out of {MOST_EPISODES:,}. "
        f"One seed. Where that is not reached, the share at the end."
    )
    write_atomically(file.with_suffix(".md"), f"{Table(rows).markdown()}\n{note}\n")


if __name__ == "__main__":
    main()
