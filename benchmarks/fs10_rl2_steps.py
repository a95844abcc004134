"""RL² followed by gradient steps, on the tasks that the study `fs10_held_out` holds out.

    python benchmarks/fs10_rl2_steps.py

Each step is one of RL²'s own iterations, on 20 episodes of the new task alone.
"""

from dataclasses import replace

import numpy as np
from study_runs import folders

from metarl_l2f.common.machine import cpu_name
from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL
from metarl_l2f.config.studies import read_study
from metarl_l2f.envs.family import Task
from metarl_l2f.reporting.intervals import estimate
from metarl_l2f.reporting.tables import Table
from metarl_l2f.rl.algorithm import State
from metarl_l2f.rl.iteration import Metered
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.setup import Setup
from metarl_l2f.rl.training import open_training
from metarl_l2f.runs.checkpoints import load_checkpoint
from metarl_l2f.runs.files import write_atomically

SEED, DRAWS, STEPS, TRIALS = 1, 8, 10, 10
# About as many steps as the study's L2F takes.
TRAINING = {"algo": "rl2", "train.iterations": 200, "train.tasks": 60, "train.validate_every": 0}


def successes(setup: Setup, state: State, task: Task, key: Key) -> list[float]:
    """Of each step's second episodes, in which the memory has had its effect."""
    shares = []
    for step in range(STEPS + 1):
        rollouts = Metered(setup.rollouts)
        # Iteration 1 has Adam's first rate, and not the one that training ended with.
        own = replace(key, iteration=1, batch=step)
        state, _ = setup.algorithm.iterate(state, rollouts, [task] * TRIALS, own)
        shares.append(rollouts.scores()["success_post"])
    return shares


def main() -> None:
    flags, (_, study, _) = folders(__doc__), read_study("fs10_held_out", None, {})
    held = study.settings["env.hold_out"]
    place = {"out": flags.runs / "fs10_rl2_steps", "resume": "auto", "workers": 1, "seed": SEED}
    config = training_config(RL, {"env": "fs10_mujoco", "env.hold_out": held} | TRAINING | place)
    with open_training(config) as training:
        training.run()
        setup, key = training.setup, Key(0, "validation")
        checkpoint = load_checkpoint(type(config), training.folder.path, "last")
        tasks = enumerate(setup.rollouts.sample_tasks(DRAWS, key))
        state = setup.state_of(checkpoint)
        shares = [successes(setup, state, task, key.from_task(i * TRIALS)) for i, task in tasks]
    rows = [
        {"episodes used": 2 * TRIALS * step + 1, "success, %": estimate(100 * own).within(0, 100)}
        for step, own in enumerate(np.transpose(shares))
    ]
    note = (
        f"One seed, trained for {checkpoint.progress.env_steps / 1e6:.1f} million steps on one "
        f"core of {cpu_name()}. 95% intervals across {DRAWS} draws of the tasks."
    )
    write_atomically(flags.out / "manipulation/rl2_steps.md", f"{Table(rows).markdown()}\n{note}\n")


if __name__ == "__main__":
    main()
