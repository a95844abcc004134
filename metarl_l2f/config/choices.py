"""From a user's choices to a validated `Config`, for a new run or on top of a stored one."""

import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

from metarl_l2f.common.errors import UserError, suggestion
from metarl_l2f.common.settings import Settings, differences, flatten
from metarl_l2f.config.files import with_config_file
from metarl_l2f.config.kinds import Kind
from metarl_l2f.config.overrides import Choices
from metarl_l2f.runs import trust
from metarl_l2f.runs.checkpoints import Checkpoint, ConfigT, load_checkpoint
from metarl_l2f.runs.config import RunConfig, is_among
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.runs.resuming import refuse_conflicts
from metarl_l2f.runs.shipped import located

Nested = dict[str, Any]
AnyKind = Kind[Any]


class Use(NamedTuple):
    """What a command does with a stored run, which decides the keys that it can take."""

    name: str = "an evaluation"
    ignores: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    """Exceptions to `ignores`."""
    has_trained_weights: bool = True


EVALUATION = Use()
STEP_KEYS = ("eval.checkpoint", "eval.steps", "eval.later_rate_factor", "eval.backtrack")
"""What adapting to a user's own examples reads of the evaluation's settings."""


def training_config(
    kind: Kind[ConfigT], choices: Mapping[str, Any], directory: Path | None = None
) -> ConfigT:
    return training_configs(kind, [choices], directory)[0]


def training_configs(
    kind: Kind[ConfigT], runs: Sequence[Mapping[str, Any]], directory: Path | None = None
) -> list[ConfigT]:
    """A key applies to those of the runs that can use it, and is refused if none can."""
    typed = list(map(with_config_file, runs))
    drafts = [_draft(kind, choices, directory) for choices in typed]
    used = {key for own, (_, idle) in zip(typed, drafts, strict=True) for key in own.keys() - idle}
    configs = []
    for choices, (config, idle) in zip(typed, drafts, strict=True):
        refuse_idle({key: when for key, when in idle.items() if key not in used})
        applied = {key: value for key, value in choices.items() if key not in idle}
        configs.append(_draft(kind, applied, directory)[0] if idle else config)
    return configs


def stored_run(
    kind: Kind[ConfigT],
    choices: Mapping[str, Any],
    directory: Path | None = None,
    use: Use = EVALUATION,
) -> tuple[Checkpoint[ConfigT], ConfigT]:
    """The checkpoint that `run` names, and its settings with the other choices on top."""
    groups, values = _split(kind, choices)
    trusted, run = _pop_trust(values), values.pop("run", None)
    if "tuned" in groups:
        raise UserError(
            "tuned chooses a new run's settings, and this run has its own. Leave it out."
        )
    if run is None:
        raise UserError("Name the run to use, as run=DIR. Training prints its folder.")
    name = values.get("eval.checkpoint")
    if name is not None and located(run).is_file():
        raise UserError("run names a checkpoint file. Leave eval.checkpoint out, or name a folder.")
    checkpoint = load_checkpoint(kind.config, run, name and _checkpoint_name(kind, name))
    stored = checkpoint.config
    config = kind.config.parse(_overridden(_with_groups(kind, stored, groups, directory), values))

    changed = differences(stored.plain(), config.plain())
    if groups.get("algo", stored.algo.name) != stored.algo.name:
        changed["algo"] = stored.algo.name, groups["algo"]
    _refuse_fixed(config, changed, groups.get("preset"))
    typed = _not_restated(values, stored, config)
    refuse_idle(idle_keys(config, typed))
    _refuse_unread(config, [*typed, *(groups.keys() & {config.subject})], use)
    if not located(run).is_file() and name is None and "eval.checkpoint" in changed:  # by a preset
        checkpoint = load_checkpoint(kind.config, run, config.eval.checkpoint)
    if not trusted:
        _require_trust(stored, config, values)
    return checkpoint, config


def _draft(
    kind: Kind[ConfigT], choices: Mapping[str, Any], directory: Path | None
) -> tuple[ConfigT, dict[str, str]]:
    """A run's settings, and the typed keys that have no effect on it.

    A resumed run starts from its own stored settings, so today's defaults cannot alter it.
    """
    groups, values = _split(kind, choices)
    trusted, subject = _pop_trust(values), kind.config.subject
    folder = RunFolder(Path(str(values.get("out"))).expanduser())
    if not (values.get("resume") and values.get("out") and folder.is_taken):
        config = kind.config.parse(_overridden(kind.groups.compose(groups, directory), values))
        _check_method_name(kind, config)
        return config, idle_keys(config, values)

    checkpoint = load_checkpoint(kind.config, folder.path, "last")
    settings = _with_groups(kind, checkpoint.config, groups, directory)
    if "algo" in groups:
        named = kind.groups.compose({"algo": groups["algo"]}, directory).get("algo", {})
        settings["algo"]["name"] = kind.config.algo_settings(named).name
    settings = _overridden(settings, values)
    if settings[subject].get("name") != checkpoint.config.subject_name:
        refuse_conflicts(checkpoint, settings)  # before validation objects to the other's keys
    config = kind.config.parse(settings)
    if not trusted:
        _require_trust(checkpoint.config, config, values)
    return config, idle_keys(config, _not_restated(values, checkpoint.config, config))


def _not_restated(values: Choices, stored: RunConfig, config: RunConfig) -> list[str]:
    """Restating what a run already has is no request for an effect."""
    changed, kept = differences(stored.plain(), config.plain()), dict(flatten(config.plain()))
    return [key for key in values if key in changed or key not in kept]


def idle_keys(config: Settings, typed: Iterable[str]) -> dict[str, str]:
    """Those of the typed keys that have no effect, each with when it has one."""
    unused = config.unused()
    return {key: when for key in typed for name, when in unused.items() if is_among(key, [name])}


def refuse_idle(idle: Mapping[str, str]) -> None:
    if idle:
        lines = [f"{key} would change nothing: it applies only {why}." for key, why in idle.items()]
        raise UserError("\n".join([*lines, f"Leave {'it' if len(idle) == 1 else 'them'} out."]))


def _refuse_fixed(config: RunConfig, changed: Iterable[str], preset: str | None) -> None:
    free = (*config.free_after_training, *config.machine_keys)
    if fixed := [key for key in changed if not is_among(key, free)]:
        cause = f", and preset={preset} would change it" if preset else ""
        raise UserError(
            f"{fixed[0]} was fixed by training{cause}. You can change {', '.join(free)}, "
            "and the keys under those, such as eval.seed."
        )


def _refuse_unread(config: RunConfig, typed: Iterable[str], use: Use) -> None:
    for key in typed:
        if key == "algo.inner_rate" and config.algo.learns_rates and use.has_trained_weights:
            raise UserError(
                f"{config.algo.name} has learned its own rates, so algo.inner_rate would change "
                "nothing. Leave it out."
            )
        ignored = ("resume", "eval.after_training", *config.unread_in_evaluation(), *use.ignores)
        if is_among(key, ignored) and not is_among(key, use.reads):
            raise UserError(
                f"{key} would change nothing: {use.name} does not use it. Leave it out."
            )


def _checkpoint_name(kind: AnyKind, name: Any) -> str:
    names = get_args(type(kind.config().eval).model_fields["checkpoint"].annotation)
    if name not in names:
        raise UserError(f"eval.checkpoint={name} is unknown. {suggestion(str(name), names)}")
    return name


def _split(kind: AnyKind, choices: Mapping[str, Any]) -> tuple[Choices, Choices]:
    """Names of groups' files, and single values."""
    values = {
        key: os.fspath(value) if isinstance(value, os.PathLike) else value
        for key, value in flatten(choices)
    }
    if "env.id" in values and not values.keys() & {"env", "env.name", "run", "resume"}:
        raise UserError("env.id names a Gymnasium environment. Add env=gym.")
    if "task.root" in values and not values.keys() & {"task", "preset", "run", "resume"}:
        raise UserError("task.root names a set of images. Add task=folder, or the set's name.")
    if any(key.startswith("hydra.") for key in values):
        raise UserError("hydra.* keys are not used. Choose the folder with out=DIR.")
    return {group: values.pop(group) for group in kind.groups.names if group in values}, values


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


def _with_groups(
    kind: AnyKind, config: RunConfig, groups: Choices, directory: Path | None
) -> Nested:
    """Stored settings under newly chosen groups. A subject's training defaults are not used."""
    settings, subject = config.plain(), config.subject
    if not groups:
        return settings
    untuned = {"tuned": "none"} if "tuned" in kind.groups.names else {}
    context = {subject: config.subject_name} | groups | untuned
    composed = kind.groups.compose(context, directory)
    chosen = composed.get(subject, {})
    if chosen.get("name") == config.subject_name:
        chosen = settings[subject] | chosen
    settings[subject] = chosen | config.kept_with(chosen.get("name"))
    if "rollouts" in groups:
        settings["rollouts"] = composed["rollouts"]
    if "preset" in groups:
        without = kind.groups.compose(context | {"preset": "default"}, directory)
        preset = {key: new for key, (_, new) in differences(without, composed).items()}
        settings = _overridden(settings, preset)
    return settings


def _check_method_name(kind: AnyKind, config: RunConfig) -> None:
    algo = config.algo
    if (own := kind.groups.method(algo.name)) is None:
        return
    named = kind.config.algo_settings(own)
    for key in named.method_keys:
        if getattr(algo, key, None) != getattr(named, key):
            raise UserError(
                f"The name {algo.name} stands for algo.{key}={getattr(named, key)}. "
                "Give your variant its own, such as algo.name=my_variant."
            )


def _pop_trust(values: Choices) -> bool:
    trusted = values.pop("trust", False)
    if not isinstance(trusted, bool):
        raise UserError(f"trust={trusted}: it should be true or false.")
    return trusted


def _require_trust(stored: RunConfig, config: RunConfig, values: Choices) -> None:
    """Code that the user names is their own choice. Code that only the checkpoint names is not."""
    still_used = config.user_code().keys() - values.keys()
    trust.require_known(code for key, code in stored.user_code().items() if key in still_used)
