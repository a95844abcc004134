"""MAML, L2F and RL² on tasks unlike training's, for up to 400 episodes of each.

Writes results/out_of_distribution.md and .png, and continues if it was stopped.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from study_runs import SEEDS, folders, trained

import metarl_l2f
from metarl_l2f.common.errors import UserError
from metarl_l2f.common.machine import cpu_name
from metarl_l2f.reporting.intervals import estimate
from metarl_l2f.reporting.plots import Curve, adaptation_figure, save_figure
from metarl_l2f.reporting.tables import Table, stage_title
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.hashing import digest

Keys = dict[str, Any]

SHIFTS: dict[str, tuple[str, Keys]] = {
    "Navigation, goals 4 times as far": ("nav2d", {"env.goal_range": [-2, 2]}),
    "Cheetah, 2 to 3 m/s in place of 0 to 2": ("halfcheetah_vel", {"env.speed_range": [2, 3]}),
    "Cheetah, 3 times as heavy": ("halfcheetah_vel", {"env.mass": 3}),
}
EPISODES, SHOWN = 400, (0, 1, 20, 40, 120, 400)
TEST: Keys = {"eval.tasks": 12}
VALIDATION: Keys = {"eval.tasks": 6, "eval.split": "validation"}
# Rates of the steps after the first. Each method takes its best on shifted validation tasks.
LATER_RATES = (0.01, 0.03, 0.1, 0.3)
# Each of RL²'s tasks is played by this many independent memories.
MEMORIES = 2


def returns(folder: Path, keys: Keys) -> dict[int, float]:
    """Mean return by episodes used. Steps that diverge give nothing."""
    file = folder / f"shifted-{digest(keys)[:8]}.json"
    if not file.exists():
        run = metarl_l2f.load_run(folder, {"workers": 1, "eval.controls": False})
        try:
            steps = run.evaluate(keys)["steps"]
        except UserError as error:
            if "NaN or infinite" not in str(error):
                raise
            steps = []
        write_atomically(file, json.dumps([(step["episodes"], step["mean"]) for step in steps]))
    return dict(json.loads(file.read_bytes()))


def gradient_lines(first: Path, shift: Keys) -> dict[str, Keys]:
    """The keys of the default steps, and of those at the rate that validation prefers."""
    settings = metarl_l2f.load_run(first).settings
    default = shift | {"eval.steps": EPISODES // settings["eval"]["episodes"]}

    def at(rate: float) -> Keys:
        factor = rate / settings["algo"]["inner_rate"]
        return default | {"eval.later_rate_factor": factor, "eval.later_rate_decay": 1.0}

    best = max(LATER_RATES, key=lambda r: returns(first, at(r) | VALIDATION).get(EPISODES, -np.inf))
    return {"": default, f", later rate {best}": at(best)}


def curves(runs: Path, env: str, shift: Keys) -> list[Curve]:
    found = []
    for method in ("MAML", "L2F", "RL²"):
        seeds = [trained(runs, env, method, seed) for seed in SEEDS]
        if method == "RL²":
            lines = {"": shift | {"eval.steps": EPISODES, "eval.episodes": MEMORIES}}
        else:
            lines = gradient_lines(seeds[0], shift)
        for suffix, keys in lines.items():
            scored = [returns(folder, keys | TEST) for folder in seeds]
            used = [count for count in scored[0] if count in SHOWN or count % 40 == 0]
            values = [estimate([one[count] for one in scored]) for count in used]
            found.append(Curve(method + suffix, used, values))
    return found


def table(lines: list[Curve]) -> Table:
    return Table(
        [
            {"method": label}
            | {stage_title(0, int(x)): y for x, y in zip(xs, values, strict=True) if x in SHOWN}
            for label, xs, values in lines
        ]
    )


if __name__ == "__main__":
    flags = folders(__doc__)
    panels = {title: curves(flags.runs, *shift) for title, shift in SHIFTS.items()}
    heading = (
        f"Return on {TEST['eval.tasks']} test tasks, with 95% intervals across seeds "
        f"{SEEDS[0]} to {SEEDS[-1]}. One core of {cpu_name()}.\n"
    )
    sections = [f"## {title}\n\n{table(lines).markdown()}" for title, lines in panels.items()]
    write_atomically(flags.out / "out_of_distribution.md", "\n".join([heading, *sections]))
    save_figure(adaptation_figure(panels), flags.out / "out_of_distribution.png")
