"""From a study's file to the settings of each of its runs."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from metarl_l2f.common.errors import UserError, suggestion
from metarl_l2f.common.settings import flatten
from metarl_l2f.config.choices import idle_keys, refuse_idle, training_configs
from metarl_l2f.config.files import read_keys
from metarl_l2f.config.kinds import RL, SUPERVISED, Kind
from metarl_l2f.config.overrides import MAX_SWEEP, Choices
from metarl_l2f.experiments.studies.plan import MAIN_TEST, Study, Trial, evaluation_key
from metarl_l2f.experiments.studies.running import input_hashes
from metarl_l2f.runs.config import is_among


def read_study(name: str, directory: Path | None, data: Choices) -> tuple[str, Study, list[Trial]]:
    """`data` says where the images of a supervised study lie."""
    built_in = RL.groups.options("study") | SUPERVISED.groups.options("study")
    if not (file := built_in.get(name, Path(name).expanduser())).is_file():
        raise UserError(f"{name} is neither a study nor a file. {suggestion(name, built_in)}")
    content = read_keys(file)
    try:
        study = Study.parse(content)
        study = study.model_copy(update={"settings": dict(flatten(study.settings)) | data})
        return file.stem, study, plan_trials(study, directory)
    except UserError as error:
        raise UserError(f"In {file}: {error}") from None


def plan_trials(study: Study, directory: Path | None = None) -> list[Trial]:
    """Seed by seed, so that a study that is stopped has something of every method."""
    kind: Kind[Any] = RL if study.envs else SUPERVISED
    seeds = dict.fromkeys(study.lines, study.seeds) | study.own_seeds
    if len(study.subjects) * sum(map(len, seeds.values())) > MAX_SWEEP:
        raise UserError(f"A study may have up to {MAX_SWEEP:,} runs. Split this one.")
    free = kind.config.free_after_training
    for key, _ in flatten({k: v for test in study.tests.values() for k, v in test.items()}):
        if key == kind.config.subject or not is_among(key, free):
            raise UserError(f"A test cannot change {key}. Use keys under {', '.join(free)}.")
    lines = list(_lines(kind, study, directory))
    if study.paths and not (study.envs and any(one.config.env.has_paths for one in lines)):
        raise UserError(
            "paths would change nothing: they are drawn only on nav2d and semicircle. Leave it out."
        )
    trials = (
        trial if "seed" in trial.choices else trial.with_seed(seed)
        for place, trial in itertools.product(range(max(map(len, seeds.values()))), lines)
        for seed in seeds[trial.method][place : place + 1]
    )
    return list({(trial.method, trial.name): trial for trial in trials}.values())


def _lines(kind: Kind[Any], study: Study, directory: Path | None) -> Iterator[Trial]:
    """A shared key applies to the methods that can use it. A method's own has to apply to it."""
    own, shared = study.lines, dict(flatten(study.settings))
    if placed := {kind.config.subject, "out", "resume"} & set(shared).union(*own.values()):
        raise UserError(f"The study chooses each run's {placed.pop()}. Leave that key out.")
    for name in study.subjects:
        if twice := sorted(study.subject_keys(name).keys() & shared.keys()):
            raise UserError(f"Both {name} and settings have {twice[0]}. Leave one out.")
    if overruled := [key for key in shared if all(key in keys for keys in own.values())]:
        raise UserError(
            f"Every method has its own {overruled[0]}, so the shared one would change nothing."
        )
    pairs = [(subject, method) for subject in study.subjects for method in study.lines_of(subject)]
    runs = [study.subject_keys(subject) | shared | own[method] for subject, method in pairs]
    tests = {
        evaluation_key(test): training_configs(
            kind, [r | dict(flatten(test)) for r in runs], directory
        )
        for test in [{}, *study.tests.values()]
    }
    for place, ((subject, method), run) in enumerate(zip(pairs, runs, strict=True)):
        configs = {key: each[place] for key, each in tests.items()}
        idle = idle_keys(configs[MAIN_TEST], run)
        refuse_idle({key: why for key, why in idle.items() if key in own[method]})
        choices = {key: value for key, value in run.items() if key not in idle}
        yield Trial(subject, method, choices, configs, input_hashes(configs[MAIN_TEST]))
