"""From typed keys, and those that a search's folder holds, to what is tuned."""

import logging
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import yaml
from pydantic import AfterValidator, Field

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import Count, Settings, differences, flatten, typed
from metarl_l2f.common.spreads import read_spreads
from metarl_l2f.config.choices import training_config
from metarl_l2f.config.files import read_keys
from metarl_l2f.config.kinds import RL
from metarl_l2f.config.overrides import Choices
from metarl_l2f.experiments.tuning.space import Configure, Space, check_space, default_space
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.setup import open_setup
from metarl_l2f.runs import trust
from metarl_l2f.runs.config import is_among
from metarl_l2f.runs.folder import RunFolder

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


class TuneKeys(Settings):
    tune: TuneSettings = TuneSettings()


class Search(NamedTuple):
    request: Choices
    """All that was typed, now or when it began."""
    tune: TuneSettings
    fixed: Choices
    """The keys of training that every trial has."""
    space: Space
    configure: Configure


def read_search(given: Choices, directory: Path | None) -> Search:
    request = _with_stored(given)
    own = {key.removeprefix("tune."): request[key] for key in request if key.startswith("tune.")}
    ranges = {
        key.removeprefix("space."): own.pop(key) for key in [*own] if key.startswith("space.")
    }
    tune = TuneKeys.parse({"tune": own | ({"space": ranges} if ranges else {})}).tune
    fixed = {k: v for k, v in request.items() if not is_among(k, ("tune", "out", "resume"))}

    def configure(values: Choices) -> Config:
        config = training_config(RL, fixed | values, directory)
        unevaluated = config.eval.model_copy(update={"after_training": False})
        return config.model_copy(update={"eval": unevaluated})

    fixed |= _validation_keys(configure({}), fixed)
    if request.keys() - given.keys() and not given.get("trust"):
        _require_trust(configure, tune.space or {}, given)
    return Search(request, tune, fixed, _space(tune.space, fixed, configure), configure)


def as_yaml(choices: Choices) -> str:
    """Without this machine's keys."""
    kept = {key: value for key, value in choices.items() if not is_among(key, UNSTORED)}
    return yaml.safe_dump(kept, sort_keys=False, allow_unicode=True)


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


def _require_trust(configure: Configure, space: Space, given: Choices) -> None:
    """Of the code that only the search's folder names."""
    modules = [
        {key: name} for key in space if key.endswith(".module") for name in space[key].values
    ]
    for values in [{}, *modules]:
        named = configure(values).user_code()
        trust.require_known(code for key, code in named.items() if key not in given)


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
