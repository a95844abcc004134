"""Grouping runs that differ only in their seed, and saying what makes a comparison unfair."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from metarl_l2f.analysis.records import Record
from metarl_l2f.runs.hashing import digest
from metarl_l2f.settings import typed
from metarl_l2f.supervised.results import partial_set_warning

UNFINISHED = "unfinished at"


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
        first = by_settings[repr(_settings(record))].setdefault(record.seed, record)
        if first is not record:
            warnings.append(f"{record.path} repeats the seed of {first.path}, and is left out.")

    by_subject: dict[str, list[list[Record]]] = defaultdict(list)
    for seeds in by_settings.values():
        members = list(seeds.values())
        by_subject[members[0].subject].append(members)
    scores = records[0].results_name
    if len(by_subject) > 1:
        warnings.append(
            f"Protocols differ: {scores} on {', '.join(by_subject)} are not comparable."
        )

    groups = []
    for subject, siblings in sorted(by_subject.items()):
        firsts = [members[0] for members in siblings]
        shown = _shown_keys(firsts)
        groups += [Group(subject, _label(members[0], shown), members) for members in siblings]
        warnings += [warning for members in siblings for warning in _step_warnings(members)]
        if keys := _varying([_protocol(first) for first in firsts]):
            where = f"on {subject}, in {', '.join(keys)}"
            warnings.append(f"Protocols differ {where}: the {scores} are not comparable.")
    return groups, warnings


def _protocol(record: Record) -> dict[str, Any]:
    if not (results := record.results):
        return record.protocol
    return record.protocol | {"eval.checkpoint": results["checkpoint"]["name"]}


def _settings(record: Record) -> dict[str, Any]:
    training, results = record.training, record.results or {}
    settings = training["settings"] | _protocol(record)
    for key, change in results.get("changes", {}).items():
        # Weights that were trained under another value are not those that were trained under this.
        settings[f"trained with {key}"] = training["settings"].get(key, change.get("trained"))
        settings[key] = change["evaluated"]
    if limit := results.get("baseline_kl"):
        settings["eval.baseline_kl"] = limit
    hashes = {"code": training["code"], "training data": training["data"]}
    if results.get("code", training["code"]) != training["code"]:
        hashes["evaluated with code"] = results["code"]
    settings |= {key: digest(value)[:8] for key, value in hashes.items() if value}
    # A run that has not gone as far as its siblings must not be averaged with them.
    if training["iterations"] < training["settings"]["train.iterations"]:
        settings[UNFINISHED] = training["iterations"]
    return dict(sorted(settings.items()))


def _shown_keys(firsts: Sequence[Record]) -> list[str]:
    """Those that tell groups apart, short of what a method's name already says."""
    settings = list(map(_settings, firsts))
    by_algo = defaultdict(list)
    for record, own in zip(firsts, settings, strict=True):
        by_algo[record.algo].append(own)
    keys = [key for same_name in by_algo.values() for key in _varying(same_name)]
    named = {
        f"algo.{key}" for key in ("name", *firsts[0].saved_class.config_class().algo.method_keys)
    }
    for key in _varying(settings):
        # A key that only some methods use sets none of them apart.
        if key not in named and len({repr(own[key]) for own in settings if key in own}) > 1:
            keys.append(key)
    return list(dict.fromkeys(keys))


def _step_warnings(seeds: Sequence[Record]) -> Iterator[str]:
    counts = {record.path: len(record.results["steps"]) for record in seeds if record.results}
    for path, count in counts.items():
        if count < max(counts.values()):
            yield (
                f"{path} was evaluated only up to step {count - 1}, so the later steps leave that "
                f"seed out. Evaluate it again with eval.steps={max(counts.values()) - 1}."
            )


def _varying(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for one in settings for key in one)
    return [key for key in keys if len({repr(one.get(key)) for one in settings}) > 1]


def _label(record: Record, keys: Sequence[str]) -> str:
    settings = _settings(record)
    changed = (record.results or {}).get("changes", ())
    words = [
        f"{key}{' ' if key == UNFINISHED else '='}{typed(settings[key])}"
        for key in dict.fromkeys([*keys, *changed, UNFINISHED])
        if key in settings
    ]
    return record.algo + (f" ({', '.join(words)})" if words else "")


def _record_warnings(record: Record) -> Iterator[str]:
    done, planned = record.training["iterations"], record.training["settings"]["train.iterations"]
    if done < planned:
        yield f"{record.path} is unfinished: {done} of {planned} iterations."
    if (results := record.results) is None:
        yield f"{record.path} has not been evaluated, so it has only a learning curve."
        return
    if results["distribution"] == "training":
        yield f"{record.path} was evaluated on the training distribution."
    if warning := partial_set_warning(results["protocol"].get("data", {})):
        yield f"{record.path} is on {warning}."
    yield from (f"{record.path}: {note}" for note in results["notes"])
