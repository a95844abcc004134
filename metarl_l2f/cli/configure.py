"""From a user's choices to a validated `Config`, for a new run or on top of a stored one."""

import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from metarl_l2f.adaptation.config import METHOD_KEYS, AdaptationSettings
from metarl_l2f.cli.arguments import Choices
from metarl_l2f.cli.groups import GROUPS, compose, options
from metarl_l2f.errors import UserError
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.resuming import refuse_conflicts
from metarl_l2f.rl.saved import MACHINE_KEYS, Saved
from metarl_l2f.runs import trust
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.settings import differences, flatten

Nested = dict[str, Any]

FREE_AFTER_TRAINING = (*MACHINE_KEYS, "env", "eval", "preset", "algo.inner_rate")


def for_training(choices: Mapping[str, Any], directory: Path | None = None) -> Config:
    """A resumed run starts from its own stored settings, so today's defaults cannot alter it."""
    groups, values = _split(choices)
    trusted = _pop_trust(values)
    folder = RunFolder(Path(str(values.get("out"))).expanduser())
    if not (values.get("resume") and values.get("out") and folder.is_taken):
        config = Config.parse(_overridden(compose(groups, directory), values))
        _check_method_name(config.algo)
        return config

    saved = Saved.load(folder.path, "last")
    settings = _with_groups(saved.config, groups, directory)
    if "algo" in groups:
        named = compose({"algo": groups["algo"]}, directory).get("algo", {})
        settings["algo"]["name"] = AdaptationSettings.parse(named).name
    settings = _overridden(settings, values)
    if settings["env"].get("name") != saved.config.env.name:
        refuse_conflicts(saved, settings)  # before validation objects to the other's keys
    config = Config.parse(settings)
    if not trusted:
        _require_trust(saved.config, config, values)
    return config


def for_stored_run(
    choices: Mapping[str, Any], directory: Path | None = None
) -> tuple[Saved, Config]:
    """The checkpoint that `run` names, and its settings with the other choices on top."""
    groups, values = _split(choices)
    trusted, run = _pop_trust(values), values.pop("run", None)
    if run is None:
        raise UserError("Name the run to use, as run=DIR. Training prints its folder.")
    # The named checkpoint has the settings too, and works when the last one is damaged.
    named = Config.parse({"eval": {"checkpoint": values.get("eval.checkpoint", "last")}})
    saved = Saved.load(run, named.eval.checkpoint)
    stored = saved.config
    config = Config.parse(_overridden(_with_groups(stored, groups, directory), values))
    changed = differences(stored.plain(), config.plain())
    if groups.get("algo") == stored.algo.name:
        del groups["algo"]
    for key in [*groups, *(key for key in values if key in changed)]:
        if key not in FREE_AFTER_TRAINING and key.partition(".")[0] not in FREE_AFTER_TRAINING:
            raise UserError(
                f"{key} was fixed by training. You can change env.*, eval.* (such as eval.seed), "
                "algo.inner_rate, rollouts, device, workers and out."
            )
    is_file = Path(run).expanduser().is_file()
    if is_file and "eval.checkpoint" in values:
        raise UserError("run names a checkpoint file. Leave eval.checkpoint out, or name a folder.")
    if not is_file and config.eval.checkpoint != named.eval.checkpoint:
        saved = Saved.load(run, config.eval.checkpoint)
    if not trusted:
        _require_trust(stored, config, values)
    return saved, config


def _split(choices: Mapping[str, Any]) -> tuple[Choices, Choices]:
    """Names of groups' files, and single values."""
    values = {
        key: os.fspath(value) if isinstance(value, os.PathLike) else value
        for key, value in flatten(choices)
    }
    if "env.id" in values and not values.keys() & {"env", "env.name", "run", "resume"}:
        raise UserError("env.id names a Gymnasium environment. Add env=gym.")
    if any(key.startswith("hydra.") for key in values):
        raise UserError("hydra.* keys are not used. Choose the folder with out=DIR.")
    return {group: values.pop(group) for group in GROUPS if group in values}, values


def _overridden(settings: Nested, values: Choices) -> Nested:
    settings = copy.deepcopy(settings)
    for key, value in values.items():
        *sections, leaf = key.split(".")
        node = settings
        for section in sections:
            if not isinstance(node.get(section), dict):
                node[section] = {}
            node = node[section]
        node[leaf] = value
    return settings


def _with_groups(config: Config, groups: Choices, directory: Path | None) -> Nested:
    """Stored settings under newly chosen groups. An env file's training defaults are not used."""
    settings = config.plain()
    if not groups:
        return settings
    context = {"env": config.env.name} | groups
    composed = compose(context, directory)
    env = composed.get("env", {})
    settings["env"] = settings["env"] | env if env.get("name") == config.env.name else env
    if "rollouts" in groups:
        settings["rollouts"] = composed["rollouts"]
    if "preset" in groups:
        without = compose(context | {"preset": "default"}, directory)
        preset = {key: new for key, (_, new) in differences(without, composed).items()}
        settings = _overridden(settings, preset)
    return settings


def _check_method_name(algo: AdaptationSettings) -> None:
    if algo.name not in options("algo"):
        return
    named = AdaptationSettings.parse(compose({"algo": algo.name})["algo"])
    for key in METHOD_KEYS:
        if getattr(algo, key) != getattr(named, key):
            raise UserError(
                f"The name {algo.name} stands for algo.{key}={getattr(named, key)}. "
                "Give your variant its own, such as algo.name=my_variant."
            )


def _pop_trust(values: Choices) -> bool:
    trusted = values.pop("trust", False)
    if not isinstance(trusted, bool):
        raise UserError(f"trust={trusted}: it should be true or false.")
    return trusted


def _require_trust(stored: Config, config: Config, values: Choices) -> None:
    """Code that the user names is their own choice. Code that only the checkpoint names is not."""
    still_used = config.user_code().keys() - values.keys()
    trust.require_known(code for key, code in stored.user_code().items() if key in still_used)
