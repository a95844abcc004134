"""Run what is missing of a study (problems × methods × seeds), and write its results."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from metarl_l2f.cli import usage
from metarl_l2f.cli.display import show_table
from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import Count, Only, Settings
from metarl_l2f.config.choices import idle_keys, refuse_idle
from metarl_l2f.config.kinds import RL, SUPERVISED
from metarl_l2f.config.overrides import parse_one
from metarl_l2f.config.studies import read_study
from metarl_l2f.experiments.studies.plan import MAIN_TEST, Trial
from metarl_l2f.experiments.studies.records import is_finished, still_to_score
from metarl_l2f.experiments.studies.report import NOTE, report
from metarl_l2f.experiments.studies.running import run_trials
from metarl_l2f.reporting.intervals import significant

TRAINING = Only("without train=false", lambda keys: keys.train)


class _Keys(Settings):
    out: str = "results"
    """Gets a folder for each study, and records/ with a small file for each finished run."""
    runs: Annotated[str, TRAINING] = "runs/studies"
    """Where the run folders go."""
    jobs: Annotated[
        Annotated[Count, Field(le=1024)] | None,
        TRAINING,
        Only("without address", lambda keys: not keys.address),
    ] = None
    """Runs at a time, which share the CPUs; by default one for each."""
    address: Annotated[str | None, TRAINING] = None
    """A Dask scheduler whose workers take the runs."""
    train: bool = True
    """`false` only writes the tables and figures of the runs that have finished."""


def main(arguments: list[str]) -> int:
    parser = usage.Parser("study", __doc__, words="STUDY")
    parser.add_config_dir()
    entries = (usage.group_entries(kind.groups, "study").items() for kind in (RL, SUPERVISED))
    names = {key.partition("=")[2]: text for own in entries for key, text in own}
    parser.epilog = usage.section("studies", names | {"FILE.yaml": "A study of your own."})
    parser.epilog += usage.section(
        "keys",
        dict(usage.key_entries(_Keys()))
        | {"task.root=DIR": "Where a supervised study's images lie."},
    )
    flags = parser.parse_intermixed_args(arguments)
    named = [word for word in flags.words if "=" not in word or word.endswith((".yaml", ".yml"))]
    choices = parse_one([word for word in flags.words if word not in named])
    data = {key: choices.pop(key) for key in ["task.root"] if key in choices}
    keys = _Keys.parse(choices)
    refuse_idle(idle_keys(keys, keys.model_fields_set))
    if not named:
        raise UserError(f"Name a YAML file of your own, or a study: {', '.join(names)}.")

    # All are checked before any runs.
    plans = [read_study(name, flags.config_dir, data) for name in named]
    out, failed = Path(keys.out).expanduser(), []
    for name, study, trials in plans:
        if keys.train:
            failed += _run_missing(name, trials, out, keys)
        tables = report(name, study, trials, out)
        for title, table in tables.items():
            print(f"\n{title}")
            show_table(table)
        print(f"{NOTE}\nWrote {out / name}" if tables else f"No run of {name} has finished.")
    if failed:
        raise UserError(f"{len(failed)} run(s) failed, for the reasons above: {', '.join(failed)}")
    return 0


def _run_missing(name: str, trials: list[Trial], out: Path, keys: _Keys) -> list[str]:
    """The names of those that failed."""
    unfinished = {each.name: each for each in trials if not is_finished(out, each)}
    missing = [still_to_score(out, each) for each in unfinished.values()]
    print(f"{name}: {len(missing)} of {len(trials)} runs to do, in {keys.runs}", flush=True)
    if not missing:
        return []
    (out / name).mkdir(parents=True, exist_ok=True)  # fails now, and not after hours
    failed = []
    outcomes = run_trials(missing, Path(keys.runs).expanduser(), keys.jobs, keys.address)
    for number, (trial, outcome) in enumerate(outcomes, start=1):
        if isinstance(outcome, UserError):
            failed.append(str(trial.name))
            text = f"failed: {outcome}"
        else:
            outcome.write(out, trial)
            text = ", ".join(
                significant(step.mean) for step in outcome.evaluations[MAIN_TEST].steps
            )
        print(f"{number} of {len(missing)}, {trial.method} in {trial.name}: {text}", flush=True)
    return failed
