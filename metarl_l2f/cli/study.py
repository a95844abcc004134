"""Run what is missing of a study (environments × methods × seeds), and write its results."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from omegaconf import OmegaConf
from pydantic import Field

from metarl_l2f.cli import usage
from metarl_l2f.cli.arguments import MAX_SWEEP, parse_one
from metarl_l2f.cli.configure import idle_keys, refuse_idle, training_configs
from metarl_l2f.cli.display import show_table
from metarl_l2f.cli.groups import YAML_ERRORS
from metarl_l2f.cli.kinds import RL
from metarl_l2f.errors import UserError, suggestion
from metarl_l2f.reporting.intervals import significant
from metarl_l2f.rl.config import Config
from metarl_l2f.runs.code import code_hashes
from metarl_l2f.runs.config import is_among
from metarl_l2f.settings import Count, Only, Settings, flatten
from metarl_l2f.studies.plan import MAIN_TEST, Study, Trial, evaluation_key
from metarl_l2f.studies.records import is_finished
from metarl_l2f.studies.report import NOTE, report
from metarl_l2f.studies.running import run_trials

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
    names = {k.partition("=")[2]: v for k, v in usage.group_entries(RL.groups, "study").items()}
    parser.epilog = usage.section("studies", names | {"FILE.yaml": "A study of your own."})
    parser.epilog += usage.section("keys", dict(usage.key_entries(_Keys())))
    flags = parser.parse_intermixed_args(arguments)
    named = [word for word in flags.words if "=" not in word or word.endswith((".yaml", ".yml"))]
    keys = _Keys.parse(parse_one([word for word in flags.words if word not in named]))
    refuse_idle(idle_keys(keys, keys.model_fields_set))
    if not named:
        raise UserError(f"Name a YAML file of your own, or a study: {', '.join(names)}.")

    plans = [_plan(_find(name), flags.config_dir) for name in named]  # all checked before any runs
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


def _find(name: str) -> Path:
    built_in = RL.groups.options("study")
    file = built_in.get(name, Path(name).expanduser())
    if not file.is_file():
        raise UserError(f"{name} is neither a study nor a file. {suggestion(name, built_in)}")
    return file


def _plan(file: Path, directory: Path | None) -> tuple[str, Study, list[Trial]]:
    try:
        content = OmegaConf.to_container(OmegaConf.load(file), resolve=True)
    except YAML_ERRORS as error:
        raise UserError(f"{file} cannot be read. Repair it, as UTF-8:\n{error}") from None
    try:
        if not isinstance(content, dict):
            raise UserError("a study has keys such as envs and methods, and this is a list.")
        study = Study.parse({str(key): value for key, value in content.items()})
        trials = {(trial.method, trial.name): trial for trial in _trials(study, directory)}
    except UserError as error:
        raise UserError(f"In {file}: {error}") from None
    return file.stem, study, list(trials.values())


def _trials(study: Study, directory: Path | None) -> Iterator[Trial]:
    """Seed by seed, so that a study that is stopped has something of every method."""
    if len(study.seeds) * len(study.envs) * len(study.methods) > MAX_SWEEP:
        raise UserError(f"A study may have up to {MAX_SWEEP:,} runs. Split this one.")
    for key, _ in flatten({k: v for test in study.tests.values() for k, v in test.items()}):
        if key == "env" or not is_among(key, Config.free_after_training):
            raise UserError(f"A test cannot change {key}. Use env.*, eval.* or algo.inner_rate.")
    lines = list(_lines(study, directory))
    if study.paths and "nav2d" not in {trial.config.env.name for trial in lines}:
        raise UserError("paths would change nothing: they are drawn only on nav2d. Leave it out.")
    for seed, trial in itertools.product(study.seeds, lines):
        yield trial if "seed" in trial.choices else trial.with_seed(seed)


def _lines(study: Study, directory: Path | None) -> Iterator[Trial]:
    """A shared key applies to the methods that can use it. A method's own has to apply to it."""
    pairs = list(itertools.product(study.envs, study.methods))
    shared = dict(flatten(study.settings))
    runs = []
    for env, method in pairs:
        own = shared | dict(flatten(study.methods[method]))
        if placed := own.keys() & {"env", "out", "resume"}:
            raise UserError(f"The study chooses each run's {placed.pop()}. Leave that key out.")
        runs.append({"env": env} | own)
    if overruled := [
        key for key in shared if all(key in dict(flatten(own)) for own in study.methods.values())
    ]:
        raise UserError(
            f"Every method has its own {overruled[0]}, so the shared one would change nothing."
        )
    tests = {
        evaluation_key(test): training_configs(
            RL, [run | dict(flatten(test)) for run in runs], directory
        )
        for test in [{}, *study.tests.values()]
    }
    for place, ((env, method), run) in enumerate(zip(pairs, runs, strict=True)):
        configs = {key: own[place] for key, own in tests.items()}
        main = configs[MAIN_TEST]
        idle = idle_keys(main, run)
        refuse_idle(
            {key: why for key, why in idle.items() if key in dict(flatten(study.methods[method]))}
        )
        choices = {key: value for key, value in run.items() if key not in idle}
        yield Trial(env, method, choices, configs, code_hashes(main.code_sources()))


def _run_missing(name: str, trials: list[Trial], out: Path, keys: _Keys) -> list[str]:
    """The names of those that failed."""
    missing = list({each.name: each for each in trials if not is_finished(out, each)}.values())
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
