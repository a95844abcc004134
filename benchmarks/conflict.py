"""Whether attenuation lowers the conflict between tasks' gradients, and the return follows it.

Conflict is the angle between two tasks' outer gradients in θ. Sampling noise alone widens it, so
each task is played twice, and the angle between its own two gradients stands beside it.
Writes results/conflict.md.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from study_runs import SEEDS, folders, trained

from metarl_l2f.common.machine import cpu_name
from metarl_l2f.config.choices import stored_run
from metarl_l2f.config.kinds import RL
from metarl_l2f.diagnostics.geometry import angles
from metarl_l2f.diagnostics.probes import RlProbe
from metarl_l2f.reporting.intervals import estimate
from metarl_l2f.reporting.tables import Table
from metarl_l2f.rl.setup import open_setup
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.folder import RunFolder

ENVS = ("nav2d", "halfcheetah_vel")
TASKS = 16
# Places among the snapshots: a tenth and three tenths into a run, and its end.
MOMENTS = (1, 3, -1)


def measure(snapshot: Path) -> dict[str, float]:
    checkpoint, config = stored_run(RL, {"run": snapshot, "eval.split": "validation", "workers": 1})
    with open_setup(config) as setup:
        probe = RlProbe(setup, TASKS)
        state, tasks = probe.state(checkpoint), probe.tasks()
        parts = [one.outer_gradients for one in probe.observe(state, tasks + tasks)]
        score = float(probe.scores(state).mean())
    layers = [torch.cat([part[name] for part in parts]) for name in parts[0]]
    degrees = angles(layers)[:TASKS, TASKS:].rad2deg().numpy()  # [first draw, second draw]
    is_same = np.array([[one == other for other in tasks] for one in tasks])
    return {
        "iteration": checkpoint.progress.iteration,
        "between tasks": degrees[~is_same].mean(),
        "within a task": degrees[is_same].mean(),
        "return after a step": score,
    }


def row(runs: Path, env: str, method: str, moment: int) -> dict[str, Any]:
    seeds = [RunFolder(trained(runs, env, method, seed)) for seed in SEEDS]
    found = [measure(folder.snapshot_files()[moment]) for folder in seeds]
    about = {"env": env, "method": method, "iteration": found[0]["iteration"]}
    return about | {
        key: estimate([one[key] for one in found]) for key in found[0] if key not in about
    }


if __name__ == "__main__":
    flags = folders(__doc__)
    rows = [
        row(flags.runs, env, method, moment)
        for env in ENVS
        for moment in MOMENTS
        for method in ("MAML", "L2F")
    ]
    heading = (
        f"Mean angles in degrees, on {TASKS} validation tasks, with 95% intervals across seeds "
        f"{SEEDS[0]} to {SEEDS[-1]}. One core of {cpu_name()}."
    )
    write_atomically(flags.out / "conflict.md", f"{heading}\n\n{Table(rows).markdown()}")
