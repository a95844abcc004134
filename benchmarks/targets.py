"""Time iterations and default runs against the suite's speed targets, and print one table.

    python benchmarks/targets.py --omniglot DIR --classes DIR [--only WORD]

It takes about an hour of two idle cores. Runs and finished measurements are kept in
runs/targets/, so stopping loses nothing. Delete that folder to measure afresh.
"""

import argparse
import json
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from few_shot import compare_cases
from measuring import (
    PAPER_CHEETAH,
    BarePhysics,
    beside_physics,
    hardware,
    in_new_process,
    median,
    peak_gigabytes,
    spread,
)

import metarl_l2f
from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL
from metarl_l2f.reporting.intervals import Estimate, estimate, significant
from metarl_l2f.reporting.tables import Table
from metarl_l2f.runs.files import slug
from metarl_l2f.runs.metrics import read_metrics

Choices = dict[str, Any]
Cells = dict[str, str]

RUNS = Path("runs/targets")
TABLE = Path(__file__).resolve().parents[1] / "results/targets.md"
ITERATIONS, PHYSICS_EVERY_S, FOLDER_CLASSES = 9, 40, 20
ANT = {"env": "ant_dir", "algo": "maml", "train.iterations": 600}  # as in the study ants
THINNER = {"trpo.cg_iterations": 7, "trpo.fisher_fraction": 0.025, "trpo.hessian_fraction": 0.1}
# These two are cut to fit their targets' times.
CHEETAH: Choices = {
    "env": "halfcheetah_vel",
    "algo": "l2f_resample",
    "train.iterations": 130,
    **THINNER,
}
OMNIGLOT: Choices = {"task": "omniglot", "train.iterations": 6400}
METHOD = f"""\
The physics is bare MuJoCo on all cores for the 320,000 steps of a cheetah MAML iteration at 40
tasks × 20 episodes. It is timed on both sides of each of {ITERATIONS} iterations, and every
{PHYSICS_EVERY_S} s of a run, where it is not counted. The plain loop takes turns with ours. Times
are medians, with their ranges. A run's time includes setting up, validating and saving. Its score
is on test tasks, with a 95% interval across seeds, or for one seed across tasks.

Settings are the defaults, with these exceptions. In RL, L2F is algo=l2f_resample and MAML has
tuned=none. The thinner iteration has 7 conjugate-gradient iterations and shares of 0.025 and 0.1
for the Fisher matrix and the Hessian. L2F on halfcheetah_vel has 130 of those.
Omniglot has {OMNIGLOT["train.iterations"]:,} iterations.
The ant is not trained: the time of {ITERATIONS} iterations is scaled to the
{ANT["train.iterations"]} of the study ants, without validation."""


class Target(NamedTuple):
    name: str
    target: str
    measure: Callable[[], list[Cells]]


def kept(name: str, measure: Callable[..., Any], *arguments: Any) -> Any:
    if not (file := RUNS / f"{slug(name)}.json").exists():
        RUNS.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(in_new_process(measure, *arguments)))
    return json.loads(file.read_bytes())


def time_iterations(choices: Choices) -> Cells:
    rows = beside_physics(training_config(RL, PAPER_CHEETAH | choices), ITERATIONS)
    return {
        "measured": f"{spread([row['total_s'] / row['physics'] for row in rows])} × physics",
        "physics, s": f"{median(rows, 'physics'):.2f}",
        "peak GB": f"{peak_gigabytes():.2f}",
    }


def project_ant() -> Cells:
    """The run behind the ant's published return, from the pace of its first iterations."""
    config = training_config(RL, ANT)
    rows, scale = beside_physics(config, ITERATIONS), config.train.iterations / 60
    minutes, rollouts = (scale * median(rows, key) for key in ("total_s", "rollout_s"))
    return {
        "measured": f"projected: {minutes:.0f} min, {rollouts:.0f} of them rollouts",
        "physics, s": f"{median(rows, 'physics'):.2f}",
        "peak GB": f"{peak_gigabytes():.2f}",
    }


def time_run(choices: Choices, out: Path) -> dict[str, Any]:
    physics = BarePhysics()
    units = [physics.seconds()]
    earlier = read_metrics(out / "metrics.jsonl")
    seconds = sum(value for row in earlier for key, value in row.items() if key.endswith("_s"))
    since = time.perf_counter()

    def measure_physics(row: dict[str, Any]) -> None:
        nonlocal seconds, since
        if (elapsed := time.perf_counter() - since) > PHYSICS_EVERY_S:
            units.append(physics.seconds())
            seconds, since = seconds + elapsed, time.perf_counter()

    train = metarl_l2f.train if "env" in choices else metarl_l2f.train_supervised
    run = train(
        choices | {"out": out, "resume": "auto", "eval.after_training": False}, measure_physics
    )
    trained = time.perf_counter()
    return {
        "seconds": seconds + trained - since,
        "physics": float(np.mean(units)),
        "steps": run.evaluate()["steps"],
        "evaluation": time.perf_counter() - trained,
        "peak": peak_gigabytes(),
    }


def default_runs(name: str, choices: Choices, step: int, seeds: int = 1) -> list[Cells]:
    names = {seed: f"{name} seed {seed}" for seed in range(1, seeds + 1)}
    runs = [
        kept(own, time_run, choices | {"seed": seed}, RUNS / slug(own))
        for seed, own in names.items()
    ]
    steps = [run["steps"][step] for run in runs]
    score = estimate([one["mean"] for one in steps]) if seeds > 1 else Estimate.read(steps[0])
    when = f"{steps[0]['episodes']} episodes" if "env" in choices else f"{step} steps"
    each = (
        f", seeds {', '.join(significant(one['mean']) for one in steps)}"
        if seeds > 1
        else ", one seed"
    )
    units = np.median([run["seconds"] / run["physics"] for run in runs])
    cells = {
        "measured": f"{median(runs, 'seconds') / 60:.1f} min, {units:.0f} × physics",
        "physics, s": f"{median(runs, 'physics'):.2f}",
        "peak GB": f"{max(run['peak'] for run in runs):.2f}",
        "score": f"{score} after {when}{each}",
        "evaluation, min": f"{median(runs, 'evaluation') / 60:.1f}",
    }
    return [cells]


def convolutions() -> list[Cells]:
    rows = kept("convolutions", compare_cases, "Conv4")
    return [
        {"case": f"MAML step, {row['case']}", "measured": f"{row['times faster']} × the plain loop"}
        for row in rows
    ]


def some_classes(source: Path) -> Path:
    """A folder of classes, spread evenly over those of `source` in the order of their names."""
    classes = sorted(one for one in source.iterdir() if one.is_dir())
    for one in classes[:: len(classes) // FOLDER_CLASSES][:FOLDER_CLASSES]:
        if not (copy := RUNS / "classes" / one.name).exists():
            shutil.copytree(one, copy)
    return RUNS / "classes"


def targets(omniglot: Path, classes: Path) -> list[Target]:
    def iteration(name: str, target: str, choices: Choices) -> Target:
        return Target(name, target, lambda: [kept(name, time_iterations, choices)])

    def runs(name: str, target: str, choices: Choices, step: int, seeds: int = 1) -> Target:
        return Target(name, target, partial(default_runs, name, choices, step, seeds))

    def baseline(algo: str, env: str, reached: str, step: int) -> Target:
        return runs(f"{algo} on {env}", f"{reached} in 3 min", {"env": env, "algo": algo}, step)

    return [
        iteration("MAML iteration", "2.0 × physics, 0.7 GB", {"algo": "maml"}),
        iteration("MAML iteration, thinner", "2.0 × physics", {"algo": "maml", **THINNER}),
        iteration("L2F iteration", "3.2 × physics", {"algo": "l2f_resample"}),
        runs(
            "L2F on halfcheetah_vel",
            "−62 in 200 × physics, 0.7 GB",
            CHEETAH,
            1,
            3,
        ),
        Target("MAML on ant_dir", "408 in 30 min", lambda: [kept("ant", project_ant)]),
        baseline("oracle", "halfcheetah_vel", "−34", 0),
        baseline("oracle", "halfcheetah_dir", "567", 0),
        baseline("pretrain", "halfcheetah_vel", "−132", 0),
        baseline("pretrain", "halfcheetah_dir", "−3", 0),
        runs("L2F on Omniglot", "0.97 in 10 min", OMNIGLOT | {"task.root": omniglot}, 3),
        Target("convolutional MAML step", "3 × the plain loop", convolutions),
        runs(
            f"L2F on a folder of {FOLDER_CLASSES} classes",
            "10 min",
            {"task": "folder", "task.root": some_classes(classes)},
            5,
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--omniglot", type=Path, required=True, help="Omniglot's task.root")
    parser.add_argument("--classes", type=Path, required=True, help="CIFAR-100's class folders")
    parser.add_argument("--only", default="", help="a word of the cases to run")
    flags = parser.parse_args()
    rows = [
        {"case": one.name, "target": one.target} | cells
        for one in targets(flags.omniglot, flags.classes)
        if flags.only in one.name
        for cells in one.measure()
    ]
    print(report := f"{Table(rows).markdown()}\n{METHOD}\n\n{hardware()}")
    if not flags.only:
        TABLE.write_text(f"{report}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
