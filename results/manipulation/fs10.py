"""Tune and train MAML and L2F on env=fs10_mujoco, with a core for each run.

    python results/manipulation/fs10.py tuning shaped sparse

Each study writes NAME.md beside this file. Stopping and starting again loses nothing.
"""

import argparse
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from loky import ProcessPoolExecutor

import metarl_l2f
from metarl_l2f.analysis.compare import compare
from metarl_l2f.machine import allowed_cpus
from metarl_l2f.reporting.tables import Table
from metarl_l2f.rl.success import success_rates
from metarl_l2f.runs.files import slug
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.runs.outputs import Place

Choices = dict[str, Any]

RUNS = Path("runs/fs10_mujoco")
ALGOS = ("l2f", "maml")
# Validation draws new placements of the ten training tasks. A round's runs are equally long.
TUNING_BASE: Choices = {
    "train.iterations": 40,
    "train.tasks": 10,
    "train.episodes": 20,
    "algo.inner_rate": 0.03,
    "advantage.discount": 0.95,
    "advantage.gae_lambda": 0.9,
    "trpo.max_kl": 0.02,
    "policy.initial_std": 0.5,
    "policy.observations": "running",
    "train.validate_every": 0,
    "eval.split": "validation",
    "eval.tasks": 30,
    "eval.steps": 1,
}
FIRST_ROUND: tuple[Choices, ...] = (
    {},
    {"algo.inner_rate": 0.1},
    {"trpo.max_kl": 0.05},
    {"advantage.gae_lambda": 0.7},
)
# Trained for longer, the first round's winner gains nothing from a step on 20 episodes.
LONGER: Choices = {"trpo.max_kl": 0.05, "train.iterations": 100}
SECOND_ROUND: tuple[Choices, ...] = (
    LONGER,
    LONGER | {"policy.observations": "scaled"},
    LONGER | {"policy.observations": "scaled", "algo.inner_rate": 0.1},
)
SECOND_SCORING: Choices = {"eval.tasks": 40, "eval.episodes": 40, "eval.steps": 1, "workers": 1}


def label(choices: Choices) -> str:
    return " ".join(f"{key}={value}" for key, value in choices.items()) or "base"


def finish(choices: Choices) -> Path:
    if not (choices["out"] / "eval/returns.json").exists():
        metarl_l2f.train(
            choices
            | {"env": "fs10_mujoco", "eval.checkpoint": "last", "resume": "auto", "workers": 1}
        )
    return choices["out"]


def train_all(study: str, runs: Sequence[Choices], shared: Choices) -> list[Path]:
    complete = [shared | run | {"out": RUNS / study / slug(label(run))} for run in runs]
    with ProcessPoolExecutor(allowed_cpus()) as pool:
        return list(pool.map(finish, complete))


def score(folder: Path, iteration: int, scoring: Choices) -> list[str]:
    run = metarl_l2f.load_run(RunFolder(folder).snapshot_file(iteration), scoring)
    return [f"{step.mean:.1%}" for step in success_rates(run.evaluate())[0].steps]


def tuning_round(candidates: Sequence[Choices], stops: Sequence[int], scoring: Choices) -> str:
    runs = [candidate | {"algo": algo} for candidate in candidates for algo in ALGOS]
    folders = train_all("tuning", runs, TUNING_BASE)
    rows: dict[tuple[str, int], Choices] = {}
    with ProcessPoolExecutor(allowed_cpus()) as pool:
        pending = [[pool.submit(score, each, stop, scoring) for stop in stops] for each in folders]
        for (candidate, algo), scores in zip(product(candidates, ALGOS), pending, strict=True):
            for stop, steps in zip(stops, scores, strict=True):
                names = {"candidate": label(candidate), "scored at": stop}
                row = rows.setdefault((label(candidate), stop), names)
                row |= {f"{algo}, step {k}": share for k, share in enumerate(steps.result())}
    return Table(list(rows.values())).markdown()


def tuning() -> str:
    first = tuning_round(FIRST_ROUND, [40], {"workers": 1})
    return f"{first}\n{tuning_round(SECOND_ROUND, [60, 100], SECOND_SCORING)}"


def success(reward: str, seeds: Sequence[int]) -> str:
    """With the environment's defaults."""
    runs = [{"algo": algo, "seed": seed} for seed in seeds for algo in ALGOS]
    train_all(reward, runs, {"env.reward": reward})
    compare([RUNS / reward], Place(RUNS / reward, "comparison", is_typed=True))
    return (RUNS / reward / "success.md").read_text(encoding="utf-8")


if __name__ == "__main__":
    studies: dict[str, Callable[[], str]] = {
        "tuning": tuning,
        "shaped": lambda: success("shaped", seeds=(1, 2, 3)),
        "sparse": lambda: success("sparse", seeds=(1,)),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", choices=list(studies))
    for name in parser.parse_args().studies:
        Path(__file__).with_name(f"{name}.md").write_text(studies[name](), encoding="utf-8")
