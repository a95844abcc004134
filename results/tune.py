"""Tune the cheetahs' defaults on validation tasks, with the same candidates for MAML and L2F.

    python results/tune.py [1] [2] [3] [4]

The numbers choose rounds. Each candidate is a change to BASE. Stopping and starting again loses
nothing. Each round's table goes to results/tuning/.
"""

import itertools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from loky import ProcessPoolExecutor

import metarl_l2f
from metarl_l2f.machine import allowed_cpus
from metarl_l2f.reporting.intervals import Estimate
from metarl_l2f.reporting.tables import Table
from metarl_l2f.runs.files import slug

ENVS = ("halfcheetah_vel", "halfcheetah_dir")
ALGOS = ("l2f", "maml")
BASE = {
    "algo.replay": "actions",
    "train.iterations": 50,
    "train.tasks": 20,
    "train.episodes": 10,
    "algo.inner_rate": 0.3,
    "advantage.gae_lambda": 0.9,
    "trpo.max_kl": 0.02,
    "policy.observations": "scaled",
    "policy.initial_std": 1.0,
}
QUIETER = {"policy.initial_std": 0.5}
FIRST_ROUND: tuple[dict[str, object], ...] = (
    {},
    {"algo.inner_rate": 0.1},
    {"trpo.max_kl": 0.05},
    {**QUIETER},
    {**QUIETER, "policy.observations": "running"},
    {**QUIETER, "train.tasks": 10, "train.iterations": 100},
)
# Velocity levels off under the first round's winner, so it gets a longer round with smaller steps.
LONGER = {**QUIETER, "policy.observations": "running", "train.iterations": 100}
SECOND_ROUND: tuple[dict[str, object], ...] = (
    {**LONGER, "algo.inner_rate": 0.1},
    {**LONGER, "algo.inner_rate": 0.1, "advantage.gae_lambda": 0.98},
)
# Under the second round's winner, one step still does little more than choose slow or fast.
SMOOTHER = {**LONGER, "advantage.gae_lambda": 0.98}
QUIETEST = {**SMOOTHER, "policy.initial_std": 0.25}
FULLER = {**QUIETEST, "algo.inner_rate": 0.03, "train.episodes": 20}
THIRD_ROUND: tuple[dict[str, object], ...] = (
    {**SMOOTHER, "algo.inner_rate": 0.1},
    {**SMOOTHER, "algo.inner_rate": 0.03},
    {**SMOOTHER, "algo.inner_rate": 0.01},
    {**SMOOTHER, "algo.inner_rate": 0.03, "advantage.discount": 0.95},
    {**QUIETEST, "algo.inner_rate": 0.03},
    {**QUIETEST, "algo.inner_rate": 0.01},
    {**QUIETEST, "algo.inner_rate": 0.003},
    {**QUIETEST, "algo.inner_rate": 0.01, "trpo.cg_iterations": 25},
    {**FULLER},
)
# With twenty episodes L2F's seeds differ by as much as these candidates, so each gets two.
FOURTH_ROUND: tuple[dict[str, object], ...] = (
    {**FULLER},
    {**FULLER, "algo.inner_rate": 0.06},
    {**FULLER, "trpo.max_kl": 0.05},
    {**FULLER, "policy.initial_std": 0.15},
    {**FULLER, "advantage.gae_lambda": 0.95},
)
SCORING = {"eval.split": "validation", "eval.episodes": 20, "eval.steps": 1}


class Round(NamedTuple):
    candidates: Sequence[dict[str, object]]
    envs: Sequence[str]
    validation_tasks: int
    seeds: Sequence[int] = (0,)


ROUNDS = {
    "1": Round(FIRST_ROUND, ENVS, 40),
    "2": Round(SECOND_ROUND, ["halfcheetah_vel"], 40),
    "3": Round(THIRD_ROUND, ["halfcheetah_vel"], 200),
    "4": Round(FOURTH_ROUND, ["halfcheetah_vel"], 200, seeds=(4, 5)),
}


def label(candidate: dict[str, object]) -> str:
    return " ".join(f"{key}={value}" for key, value in candidate.items()) or "base"


def score(candidate: dict[str, object], env: str, algo: str, seed: int, tasks: int) -> Estimate:
    name = f"{slug(label(candidate))}-seed{seed}"
    out = Path("runs/tuning") / env / algo / name
    run = {"env": env, "algo": algo, "seed": seed, "out": out, "resume": "auto", "workers": 1}
    no_other_scores = {"train.validate_every": 0, "eval.after_training": False}
    trained = metarl_l2f.train(BASE | candidate | run | no_other_scores)
    results = trained.evaluate(SCORING | {"eval.tasks": tasks})
    print(env, algo, seed, label(candidate), Estimate.read(results["steps"][1]), flush=True)
    return Estimate.read(results["steps"][1])


def table(chosen: Round) -> str:
    columns = {
        f"{env}, {algo}" + (f", seed {seed}" if len(chosen.seeds) > 1 else ""): (env, algo, seed)
        for env, algo, seed in itertools.product(chosen.envs, ALGOS, chosen.seeds)
    }
    with ProcessPoolExecutor(allowed_cpus()) as pool:
        scores = [
            [pool.submit(score, one, *run, chosen.validation_tasks) for run in columns.values()]
            for one in chosen.candidates
        ]
        rows = [
            {"candidate": label(candidate)}
            | {title: cell.result() for title, cell in zip(columns, row, strict=True)}
            for candidate, row in zip(chosen.candidates, scores, strict=True)
        ]
    return Table(rows).markdown()


if __name__ == "__main__":
    for number in sys.argv[1:] or ROUNDS:
        file = Path(__file__).with_name("tuning") / f"round_{number}.md"
        file.write_text(table(ROUNDS[number]), encoding="utf-8")
