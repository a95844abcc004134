"""Tune the cheetahs' defaults on validation tasks, with the same candidates for MAML and L2F.

    python results/tune.py

Each candidate is a change to BASE, and those of a round get the same number of episodes. Stopping
and starting again loses nothing. The tables go to results/tuning.md.
"""

import itertools
from collections.abc import Sequence
from pathlib import Path

from loky import ProcessPoolExecutor

import metarl_l2f
from metarl_l2f.machine import allowed_cpus
from metarl_l2f.reporting.intervals import Estimate
from metarl_l2f.reporting.tables import Table
from metarl_l2f.runs.files import slug

ENVS = ("halfcheetah_vel", "halfcheetah_dir")
ALGOS = ("l2f", "maml")
BASE = {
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
SCORING = {"eval.split": "validation", "eval.tasks": 40, "eval.episodes": 20, "eval.steps": 1}


def label(candidate: dict[str, object]) -> str:
    return " ".join(f"{key}={value}" for key, value in candidate.items()) or "base"


def score(candidate: dict[str, object], env: str, algo: str) -> Estimate:
    out = Path("runs/tuning") / env / algo / slug(label(candidate))
    run = {"env": env, "algo": algo, "out": out, "resume": "auto", "workers": 1}
    no_other_scores = {"train.validate_every": 0, "eval.after_training": False}
    results = metarl_l2f.train(BASE | candidate | run | no_other_scores).evaluate(SCORING)
    print(env, algo, label(candidate), Estimate.read(results["steps"][1]), flush=True)
    return Estimate.read(results["steps"][1])


def table(candidates: Sequence[dict[str, object]], envs: Sequence[str]) -> str:
    columns = list(itertools.product(envs, ALGOS))
    with ProcessPoolExecutor(allowed_cpus()) as pool:
        scores = [[pool.submit(score, one, *column) for column in columns] for one in candidates]
        rows = [
            {"candidate": label(candidate)}
            | {", ".join(column): cell.result() for column, cell in zip(columns, row, strict=True)}
            for candidate, row in zip(candidates, scores, strict=True)
        ]
    return Table(rows).markdown()


if __name__ == "__main__":
    tables = [table(FIRST_ROUND, ENVS), table(SECOND_ROUND, ["halfcheetah_vel"])]
    Path(__file__).with_name("tuning.md").write_text("\n".join(tables), encoding="utf-8")
