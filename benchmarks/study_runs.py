"""Trained runs for the benchmarks that look closer at those of the study `equal_episodes`."""

import argparse
from functools import cache
from pathlib import Path

from metarl_l2f.config.studies import plan_trials
from metarl_l2f.experiments.studies.plan import Study
from metarl_l2f.rl.training import open_training

RESULTS = Path(__file__).parents[1] / "results"
SEEDS = (104, 105, 106)
ALGOS = {"MAML": "maml", "L2F": "l2f", "RL²": "rl2"}


def folders(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--runs", type=Path, default=Path("runs/studies"), help="as for a study")
    parser.add_argument("--out", type=Path, default=RESULTS)
    return parser.parse_args()


@cache
def trained(runs: Path, env: str, method: str, seed: int) -> Path:
    """The folder of a run with default settings. One that a study has finished is used again."""
    study = {"envs": [env], "seeds": [seed], "methods": {method: {"algo": ALGOS[method]}}}
    (trial,) = plan_trials(Study.parse(study))
    folder = runs.absolute() / trial.name
    config = trial.config.model_copy(update={"out": str(folder), "resume": "auto", "workers": 1})
    with open_training(config) as training:
        training.run()
    return folder
