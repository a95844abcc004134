"""Search for the settings with the best return on validation tasks, and write OUT/best.yaml.

It takes the keys of train-rl. Those that you type stay fixed.
"""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import yaml
from pydantic import AfterValidator, Field

from metarl_l2f.cli import usage
from metarl_l2f.cli.display import show_table
from metarl_l2f.common.errors import UserError, require_extra
from metarl_l2f.common.settings import Count, Settings, differences, flatten, typed
from metarl_l2f.common.spreads import read_spreads
from metarl_l2f.config.choices import training_config
from metarl_l2f.config.files import read_keys, with_config_file
from metarl_l2f.config.kinds import RL
from metarl_l2f.config.overrides import Choices
from metarl_l2f.experiments.studies.plan import words
from metarl_l2f.experiments.tuning.space import (
    Configure,
    Space,
    check_space,
    default_space,
    edge_warnings,
)
from metarl_l2f.reporting.intervals import significant
from metarl_l2f.reporting.tables import Table
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.setup import open_setup
from metarl_l2f.runs import trust
from metarl_l2f.runs.config import is_among
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.folder import RunFolder, new_folder
from metarl_l2f.runs.outputs import Place, publishing

if TYPE_CHECKING:
    from metarl_l2f.experiments.tuning.search import Outcome

log = logging.getLogger(__name__)

SEARCH_FILE = "search.yaml"
# Scores on validation tasks in a trial whose settings would give fewer than two.
VALIDATIONS = 4
EPISODE_KEYS = ("train.episodes", "algo.inner_steps", "algo.resample", "algo.probe_share")
UNSTORED = (*Config.machine_keys, "trust")


class TuneSettings(Settings):
    trials: Annotated[Count, Field(le=1000)] = 20
    """Training runs, of which the first has the default settings."""
    space: Annotated[
        Any, AfterValidator(lambda given: read_spreads(given, "tune.space", "trpo.max_kl"))
    ] = None
    """Your own keys to search, as tune.space.trpo.max_kl=[0.005,0.1]."""
    prune: bool = True
    """Stop a trial whose validation return is below the median of the others'."""


class _Keys(Settings):
    tune: TuneSettings = TuneSettings()


def main(arguments: list[str]) -> int:
    keys = dict(usage.key_entries(_Keys())) | {
        "out=DIR": "The search's folder. Name it again, with resume=true, to continue or extend it."
    }
    given, directory = usage.read_choices("tune", __doc__, keys, arguments)
    given = with_config_file(given)
    require_extra("tune", "Tuning", "optuna")
    from metarl_l2f.experiments.tuning.search import search

    request = _with_stored(given)
    own = {key[5:]: value for key, value in request.items() if key.startswith("tune.")}
    space_keys = {key[6:]: own.pop(key) for key in list(own) if key.startswith("space.")}
    tune = _Keys.parse({"tune": own | ({"space": space_keys} if space_keys else {})}).tune
    fixed = {k: v for k, v in request.items() if not is_among(k, ("tune", "out", "resume"))}
    base = training_config(RL, fixed, directory)
    if not given.get("trust"):
        trust.require_known(
            code for key, code in base.user_code().items() if _is_untyped(key, given, request)
        )
    fixed |= _validation_keys(base, fixed)

    def configure(values: Choices) -> Config:
        config = training_config(RL, fixed | values, directory)
        unevaluated = config.eval.model_copy(update={"after_training": False})
        return config.model_copy(update={"eval": unevaluated})

    space = _space(tune.space, fixed, configure)
    out = Path(given.get("out") or new_folder("tune", base.subject_name, base.algo.name))
    out, outcomes = out.expanduser(), list["Outcome"]()
    with RunFolder(out).locked():
        write_atomically(out / SEARCH_FILE, _as_yaml(request))
        print(f"Tuning {base.algo.name} on {base.subject_label}, in {out}")
        print(f"Searching {', '.join(f'{k} in {typed(v.values)}' for k, v in space.items())}")
        try:
            for outcome in search(configure, space, tune.trials, tune.prune, out):
                outcomes.append(outcome)
                print(_line(outcome, tune.trials), flush=True)
        except KeyboardInterrupt as stop:
            stop.add_note(
                f"Continue with: {usage.command_line('tune', f'out={out}', 'resume=true')}"
            )
            raise
        _report(outcomes, space, fixed, configure, out)
    flags = ["--config-dir", str(directory)] if directory else []
    print(f"Train with it: {usage.command_line('train-rl', f'config={out}/best.yaml', *flags)}")
    return 0


def _with_stored(given: Choices) -> Choices:
    """A search that `out` holds goes on with its own keys."""
    out = Path(given.get("out", "")).expanduser()
    if not ("out" in given and (out / SEARCH_FILE).is_file()):
        if given.get("resume") in (True, "anyway"):
            raise UserError("There is no search to resume. Name its folder, as out=DIR.")
        if "out" in given and (out.is_file() or RunFolder(out).is_taken):
            raise UserError(f"{out} is a file, or holds a run. Choose another out.")
        return given
    stored = dict(flatten(read_keys(out / SEARCH_FILE)))
    if not given.get("resume"):
        raise UserError(
            f"{out} already holds a search. Add resume=true to continue it, or choose another out."
        )
    for key, (old, new) in differences(stored, stored | given).items():
        if not is_among(key, (*UNSTORED, "tune.trials")):
            raise UserError(
                f"Cannot resume {out} with {key}={typed(new)}: it has "
                f"{'the default' if old is None else typed(old)}. Leave that out, or choose "
                "another out."
            )
    return {key: value for key, value in stored.items() if not is_among(key, UNSTORED)} | given


def _is_untyped(section: str, given: Choices, request: Choices) -> bool:
    return any(is_among(key, [section]) for key in request.keys() - given.keys())


def _validation_keys(base: Config, fixed: Choices) -> Choices:
    if "eval.split" in fixed and base.eval.split != "validation":
        raise UserError("Tuning scores validation tasks only. Leave eval.split out.")
    every, iterations = base.train.validate_every, base.train.iterations
    if "train.validate_every" not in fixed and not 0 < every <= iterations / 2:
        return {"train.validate_every": max(1, iterations // VALIDATIONS)}
    if not 0 < every <= iterations:
        raise UserError(
            f"With train.validate_every={every}, no trial would be scored on validation tasks. "
            "Leave it out."
        )
    return {}


def _space(own: Space | None, fixed: Choices, configure: Configure) -> Space:
    if twice := sorted((own or {}).keys() & fixed.keys()):
        raise UserError(f"{twice[0]} has a value, and is in tune.space too. Leave one out.")
    with open_setup(configure({})) as setup:
        usual = default_space(setup.config, not setup.rollouts.info.spaces.choices)
    space = own or {key: spread for key, spread in usual.items() if key not in fixed}
    check_space(space, configure)
    for key in space.keys() & EPISODE_KEYS:
        log.warning(f"{key} changes the episodes used, so trials with more have an advantage.")
    return space


def _line(outcome: "Outcome", trials: int) -> str:
    values = " ".join(words(outcome.values)) or "the defaults"
    result = f"{outcome.state}, {outcome.remark}"
    if outcome.score is not None:
        result = f"validation return {significant(outcome.score)}"
    return f"Trial {outcome.number + 1} of {trials}, {values}: {result}"


def _report(
    outcomes: Sequence["Outcome"], space: Space, fixed: Choices, configure: Configure, out: Path
) -> None:
    scores = {one.number: one.score for one in outcomes if one.score is not None}
    best, defaults = outcomes[max(scores, key=scores.__getitem__)], configure({}).effective()

    def row(one: "Outcome", score: object) -> dict[str, Any]:
        values = {key: one.values.get(key, defaults.get(key)) for key in space}
        return {"trial": one.number + 1, "state": one.state, "validation_return": score} | values

    # Without its seed, since the best of many scores on that one is partly luck.
    kept = {key: value for key, value in fixed.items() if key not in ("seed", "eval.split")}
    with publishing(Place(out, "tuning"), [kept, space]) as folder:
        write_atomically(folder / "best.yaml", _as_yaml(kept | best.values))
        write_atomically(folder / "trials.csv", Table([row(o, o.score) for o in outcomes]).csv())
    ranked = sorted(scores, key=lambda number: -scores[number])[:10]
    show_table(Table([row(outcomes[number], significant(scores[number])) for number in ranked]))
    print(
        f"Trial {best.number + 1} is best. Its score is the highest of many on the same validation "
        f"tasks, which flatters it.\nWrote best.yaml and trials.csv in {out}"
    )
    for warning in edge_warnings(space, best.values, configure):
        log.warning(warning)


def _as_yaml(choices: Choices) -> str:
    """Without this machine's keys."""
    kept = {key: value for key, value in choices.items() if not is_among(key, UNSTORED)}
    return yaml.safe_dump(kept, sort_keys=False, allow_unicode=True)
