"""Optuna's search over training runs.

The runs' folders are its only state. A seeded sampler that is told the same scores proposes the
same trials, so a search resumes by going through them again.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import optuna
from optuna.trial import TrialState
from pydantic import BaseModel, ValidationError

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import flatten
from metarl_l2f.experiments.tuning.space import Choices, Configure, Space, suggested
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.evaluation import validation_return
from metarl_l2f.rl.training import RlTraining, open_training
from metarl_l2f.runs.checkpoints import load_checkpoint
from metarl_l2f.runs.code import code_hashes
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.runs.hashing import digest
from metarl_l2f.runs.metrics import Row, read_metrics

# Random trials before the sampler models the scores, and finished ones before any is pruned.
RANDOM_TRIALS, UNPRUNED_TRIALS = 5, 3
# No trial is pruned in this first share of its iterations.
WARM_UP = 0.25


class Outcome(NamedTuple):
    number: int
    values: Choices
    state: Literal["finished", "pruned", "failed"]
    score: float | None = None
    """The validation return of a finished trial's chosen checkpoint."""
    remark: str = ""


class _Score(BaseModel):
    validation_return: float


def search(
    configure: Configure, space: Space, trials: int, prunes: bool, out: Path
) -> Iterator[Outcome]:
    """The first trial has the default settings, so that the best is never worse than those."""
    base = configure({})
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    median = optuna.pruners.MedianPruner(UNPRUNED_TRIALS, int(WARM_UP * base.train.iterations))
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=base.seed % 2**32),
        pruner=median if prunes else optuna.pruners.NopPruner(),
    )
    for number in range(trials):
        trial = study.ask()
        values = suggested(trial, space, dict(flatten(base.plain()))) if number else {}
        try:
            score = _score(trial, configure(values), out / "trials")
        except optuna.TrialPruned as stop:
            study.tell(trial, state=TrialState.PRUNED)
            yield Outcome(number, values, "pruned", remark=str(stop))
        except UserError as error:
            if not number:
                raise
            study.tell(trial, state=TrialState.FAIL)
            yield Outcome(number, values, "failed", remark=str(error))
        else:
            study.tell(trial, score)
            yield Outcome(number, values, "finished", score)


def _score(trial: optuna.Trial, config: Config, parent: Path) -> float:
    mark = digest([config.effective(), code_hashes(config.code_sources())])[:8]
    folder = RunFolder(parent / f"{trial.number + 1:03}-{mark}")
    reported: set[int] = set()

    def report(rows: list[Row]) -> None:
        for row in rows:
            iteration, score = row["iteration"], row.get(RlTraining.validation_key)
            if score is not None and iteration not in reported:
                reported.add(iteration)
                trial.report(score, iteration)
                if iteration < config.train.iterations and trial.should_prune():
                    raise optuna.TrialPruned(f"below the median at iteration {iteration}")

    report(read_metrics(folder.metrics_file))
    file = folder.path / "score.json"
    with suppress(FileNotFoundError, ValidationError):
        return _Score.model_validate_json(file.read_bytes()).validation_return
    config = config.model_copy(update={"out": str(folder.path), "resume": "auto"})
    with open_training(config) as run:
        run.run(report)
        chosen = load_checkpoint(Config, folder.path, config.eval.checkpoint)
        score = validation_return(run.setup, run.setup.state_of(chosen))
    write_atomically(file, _Score(validation_return=score).model_dump_json())
    return score
