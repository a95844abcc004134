"""The labels that every result carries, so that no table has to guess them from a folder."""

import logging
from collections.abc import Mapping
from typing import Any, Literal

from metarl_l2f.common.settings import differences, typed
from metarl_l2f.runs.checkpoints import Checkpoint, describe_checkpoint
from metarl_l2f.runs.config import RunConfig, is_among
from metarl_l2f.runs.hashing import digest, tensor_digest
from metarl_l2f.runs.origin import UNRECORDED, Origin

Labels = dict[str, Any]
Distribution = Literal["held out", "training", "partly held out", "changed", "unknown"]

CHANGED_CODE = "The code of {} has changed since training."
TASK_WORDS: dict[Distribution, str] = {
    "held out": "held-out {split} tasks",
    "training": "{split} tasks from the training distribution",
    "partly held out": "{split} tasks, some of which were trained on",
    "changed": "{split} tasks from a changed distribution",
    "unknown": "{split} tasks that may have been trained on",
}


def training_labels(checkpoint: Checkpoint[Any]) -> Labels:
    """What the seeds of one experiment share."""
    origin = checkpoint.origin
    return {
        "settings": checkpoint.config.effective("seed", "eval"),
        "iterations": checkpoint.run_iterations,
        "code": origin.code,
        "data": origin.data and origin.data.sha256,
        **({"stalled": True} if checkpoint.has_stalled else {}),
    }


def labels(
    checkpoint: Checkpoint[Any],
    config: RunConfig,
    now: Origin,
    distribution: Distribution | None = None,
) -> Labels:
    """Of a result from these weights under `config`, with the code and data in `now`."""
    changes = _changed_settings(checkpoint, config)
    notes = [*checkpoint.origin.notes, *now.notes]
    if changes:
        words = [
            f"{key}={typed(new)} (trained with {typed(old)})" for key, (old, new) in changes.items()
        ]
        notes.append(f"Changed since training: {', '.join(words)}.")
    if modules := checkpoint.origin.changed_code(now):
        notes.append(CHANGED_CODE.format(", ".join(modules)))
    if has_other_data := checkpoint.origin.has_other_data(now):
        notes.append("The data has changed since training.")
    if now.code and not checkpoint.origin.is_whole:
        notes.append(UNRECORDED.format("code", "whether it has changed"))
    if distribution == "unknown" and not checkpoint.origin.is_whole:
        notes.append(UNRECORDED.format("data", "what it was trained on"))
    if distribution and config.eval.split == "validation" and checkpoint.is_chosen_on_validation:
        notes.append("These weights were chosen on validation tasks, which flatters them here.")

    is_other_subject = (
        modules or has_other_data or any(is_among(k, [config.subject]) for k in changes)
    )
    is_restated = any(is_among(key, config.distribution_keys) for key in changes)
    if distribution and (is_restated or (distribution == "training" and is_other_subject)):
        distribution = "changed"
    on_tasks = {"split": config.eval.split, "distribution": distribution} if distribution else {}
    return {
        "algo": config.algo.name,
        "seed": config.seed,
        "checkpoint": checkpoint.description,
        **on_tasks,
        "changes": {key: {"trained": old, "evaluated": new} for key, (old, new) in changes.items()},
        "code": now.code,
        "notes": notes,
        "training": training_labels(checkpoint),
    }


def warn_of_changed_code(checkpoint: Checkpoint[Any], code: dict[str, str]) -> None:
    """For an answer that has no labels to carry it."""
    if modules := checkpoint.origin.changed_code(Origin(code=code)):
        logging.getLogger(__name__).warning(CHANGED_CODE.format(", ".join(modules)))


def request(checkpoint: Checkpoint[Any], config: RunConfig, now: Origin, **own: object) -> object:
    """All that decides an output of these weights. `own` holds a command's further inputs."""
    used = {
        "weights": [tensor_digest(checkpoint.tensors), checkpoint.name, checkpoint.run_iterations],
        "settings": config.effective("eval.checkpoint", "eval.after_training"),
        "code": now.code,
        "data": now.data and now.data.sha256,
    }
    return digest(used | own)


def describe_tasks(result: Mapping[str, Any], count: int) -> str:
    return f"{count} {TASK_WORDS[result['distribution']].format(split=result['split'])}"


def caption_lines(result: Mapping[str, Any]) -> list[str]:
    """What goes under a result's title."""
    return [describe_checkpoint(result["checkpoint"]), *result["notes"]]


def label_columns(result: Mapping[str, Any]) -> dict[str, str]:
    """What every row of a result's CSV files repeats."""
    return {
        "distribution": result["distribution"],
        "checkpoint": result["checkpoint"]["name"],
        "split": result["split"],
        "notes": " ".join(result["notes"]),
    }


def _changed_settings(checkpoint: Checkpoint[Any], config: RunConfig) -> dict[str, tuple[Any, Any]]:
    changes = differences(checkpoint.config.effective("eval"), config.effective("eval"))
    # Another environment or task changes many keys, and its name says it all.
    name = f"{config.subject}.name"
    if name in changes:
        own = {key: pair for key, pair in changes.items() if not is_among(key, [config.subject])}
        return {config.subject: changes[name]} | own
    return changes
