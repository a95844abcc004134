"""Running the few-shot experiments: a core for each run, and nothing lost by stopping."""

import argparse
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from loky import ProcessPoolExecutor

import metarl_l2f
from metarl_l2f.cli.configure import usable
from metarl_l2f.cli.kinds import SUPERVISED
from metarl_l2f.cli.main import main as command
from metarl_l2f.machine import allowed_cpus
from metarl_l2f.reporting.intervals import Estimate
from metarl_l2f.runs.files import slug
from metarl_l2f.supervised.data.embeddings import FILE_NAME

HERE = Path(__file__).parent
RUNS = Path("runs/few_shot")
TABLE_9 = ("maml", "mmaml", "mamlpp", "warp", "l2f", "warp_l2f")
TWO_SOURCES = {"task": "meta_dataset", "task.sources": ["cifar100", "omniglot"]}
# The published tables are of plain steps from the last weights, unless a study says otherwise.
PROTOCOL = {"eval.checkpoint": "last", "eval.backtrack": False}

Choices = dict[str, Any]


class Finished(NamedTuple):
    algo: str
    path: Path
    results: dict[str, Any]
    minutes: float
    """In iterations and validation."""

    def at(self, step: int) -> Estimate | str:
        steps = self.results["steps"]
        return Estimate.read(steps[step]) if step < len(steps) else "diverged"


class Runner(NamedTuple):
    data: str
    jobs: int

    def __call__(self, study: str, runs: Sequence[Choices], shared: Choices) -> list[Finished]:
        """A run's folder is named after what sets it apart from the `shared` settings."""
        has_images = not shared["task"].startswith("sinusoid")
        shared = PROTOCOL | ({"task.root": self.data} if has_images else {}) | shared
        complete = [shared | run | {"out": RUNS / study / slug(label(run))} for run in runs]
        with ProcessPoolExecutor(self.jobs) as pool:
            return list(pool.map(_finish, complete))

    def cifar_features(self) -> Choices:
        """The task of ResNet-18's features of CIFAR-FS, which are extracted once."""
        folder = RUNS / "features"
        words = ["task=cifar_fs", f"task.root={self.data}", "size=128", f"out={folder}"]
        if not (folder / FILE_NAME).exists() and command(["extract-features", *words]):
            sys.exit(1)
        return {"task": "embeddings", "task.root": str(folder)}


def budget(iterations: int) -> Choices:
    return {"train.iterations": iterations, "train.decay_iterations": iterations}


def label(choices: Choices) -> str:
    return " ".join(f"{key}={value}" for key, value in choices.items())


def main(
    description: str, studies: Mapping[str, Callable[[Runner], str]], suffix: str = ""
) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("studies", nargs="+", choices=list(studies))
    parser.add_argument("--data", default="data", help="the folder that holds the image sets")
    parser.add_argument("--jobs", type=int, default=allowed_cpus(), help="runs at a time")
    flags = parser.parse_args()
    for name in flags.studies:
        text = studies[name](Runner(flags.data, flags.jobs))
        (HERE / f"{name}{suffix}.md").write_text(text, encoding="utf-8")
        print(text, flush=True)


def _finish(choices: Choices) -> Finished:
    folder = choices["out"]
    if not (folder / "eval/scores.json").exists():
        try:
            metarl_l2f.train_supervised(
                usable(SUPERVISED, choices) | {"resume": "auto", "workers": 1}
            )
        except metarl_l2f.UserError as error:
            if "diverged" not in str(error):
                raise
            print(f"{folder}: {error}", flush=True)
            return Finished(choices["algo"], folder, {"steps": []}, 0)
    rows = metarl_l2f.load_supervised(folder).metrics
    seconds = sum(value for row in rows for key, value in row.items() if key.endswith("_s"))
    results = json.loads((folder / "eval/scores.json").read_bytes())
    means = " ".join(f"{step['mean']:.3f}" for step in results["steps"])
    print(f"{folder}: {means} in {seconds / 60:.1f} min", flush=True)
    return Finished(choices["algo"], folder, results, seconds / 60)
