"""Grouping runs that differ only in their seed, and saying what makes a comparison unfair."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from metarl_l2f.analysis.records import Record
from metarl_l2f.settings import flatten
from metarl_l2f.supervised.results import partial_set_warning


class Group(NamedTuple):
    subject: str
    label: str
    records: list[Record]
    """One for each seed."""


def group_records(records: Sequence[Record]) -> tuple[list[Group], list[str]]:
    """The groups, and warnings about them."""
    warnings = [warning for record in records for warning in _record_warnings(record)]
    by_settings: dict[str, dict[int, Record]] = defaultdict(dict)
    for record in records:
        first = by_settings[repr(_settings(record))].setdefault(record.config.seed, record)
        if first is not record:
            warnings.append(f"{record.path} repeats the seed of {first.path}, and is left out.")

    by_subject: dict[str, list[list[Record]]] = defaultdict(list)
    for seeds in by_settings.values():
        members = list(seeds.values())
        by_subject[members[0].config.subject_label].append(members)
    scores = records[0].results_name
    if len(by_subject) > 1:
        warnings.append(
            f"Protocols differ: {scores} on {', '.join(by_subject)} are not comparable."
        )

    groups = []
    for subject, siblings in sorted(by_subject.items()):
        firsts = [members[0] for members in siblings]
        # Which keys a method's name fixes, the name already says.
        named = {f"algo.{key}" for key in ("name", *firsts[0].config.algo.method_keys)}
        shown = [key for key in _varying(list(map(_settings, firsts))) if key not in named]
        groups += [Group(subject, _label(members[0], shown), members) for members in siblings]
        if keys := _varying([_protocol(first) for first in firsts]):
            where = f"on {subject}, in {', '.join(keys)}"
            warnings.append(f"Protocols differ {where}: the {scores} are not comparable.")
    return groups, warnings


def _protocol(record: Record) -> dict[str, Any]:
    """What the scores were measured under, or for a run not yet evaluated, what they will be."""
    if record.results:
        checkpoint = record.results["checkpoint"]["name"]
        return dict(flatten(record.results["protocol"])) | {"eval.checkpoint": checkpoint}
    return dict(flatten(record.planned_protocol()))


def _settings(record: Record) -> dict[str, Any]:
    settings = dict(flatten(record.learning_settings())) | _protocol(record)
    # A run that has not gone as far as its siblings must not be averaged with them.
    if record.iterations < record.config.train.iterations:
        settings["unfinished at"] = record.iterations
    if _is_stale(record) and record.results:
        settings["evaluated at"] = record.results["checkpoint"]["iteration"]
    return dict(sorted(settings.items()))


def _varying(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for one in settings for key in one)
    return [key for key in keys if len({repr(one.get(key)) for one in settings}) > 1]


def _label(record: Record, keys: Sequence[str]) -> str:
    settings = _settings(record)
    keys = list(dict.fromkeys([*keys, "unfinished at"]))
    words = [f"{key}{' ' if ' ' in key else '='}{settings[key]}" for key in keys if key in settings]
    return record.config.algo.name + (f" ({', '.join(words)})" if words else "")


def _is_stale(record: Record) -> bool:
    checkpoint = record.results["checkpoint"] if record.results else {}
    return checkpoint.get("name") == "last" and checkpoint["iteration"] < record.iterations


def _record_warnings(record: Record) -> Iterator[str]:
    planned = record.config.train.iterations
    if record.iterations < planned:
        yield f"{record.path} is unfinished: {record.iterations} of {planned} iterations."
    if record.results is None:
        yield f"{record.path} has not been evaluated, so it has only a learning curve."
    elif record.results["distribution"] == "training":
        yield f"{record.path} was evaluated on the training distribution."
    data = record.results["protocol"].get("data", {}) if record.results else {}
    if warning := partial_set_warning(data):
        yield f"{record.path} is on {warning}."
    if _is_stale(record):
        yield f"{record.path} has trained on since it was evaluated. Evaluate it again."
