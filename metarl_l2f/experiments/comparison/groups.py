"""Grouping runs that differ only in their seed, and saying what makes a comparison unfair."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from metarl_l2f.common.settings import typed
from metarl_l2f.experiments.comparison.run_results import RlResult, RunResult
from metarl_l2f.experiments.differences import conditions
from metarl_l2f.experiments.seeds import Seeds
from metarl_l2f.runs.hashing import digest
from metarl_l2f.supervised.results import partial_set_warning

UNFINISHED = "unfinished at"


class Group(NamedTuple):
    subject: str
    label: str
    runs: list[RunResult]
    """One for each seed."""

    @property
    def seeds(self) -> Seeds:
        steps = [run.results["steps"] for run in self.runs if run.results]
        return Seeds(steps, self.runs[0].metric)


def group_runs(runs: Sequence[RunResult]) -> tuple[list[Group], list[str]]:
    """The groups, and warnings about them."""
    warnings = [warning for run in runs for warning in _run_warnings(run)]
    by_settings: dict[str, dict[int, RunResult]] = defaultdict(dict)
    for run in runs:
        first = by_settings[repr(_settings(run))].setdefault(run.seed, run)
        if first is not run:
            warnings.append(f"{run.path} repeats the seed of {first.path}, and is left out.")

    by_subject: dict[str, list[list[RunResult]]] = defaultdict(list)
    for seeds in by_settings.values():
        members = list(seeds.values())
        by_subject[members[0].subject].append(members)
    scores = runs[0].results_name if runs else ""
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
        if keys := _varying([_comparable(first) for first in firsts]):
            where = f"on {subject}, in {', '.join(keys)}"
            warnings.append(f"Protocols differ {where}: the {scores} are not comparable.")
    return groups, warnings


def _protocol(run: RunResult) -> dict[str, Any]:
    if not (results := run.results):
        return run.protocol
    return run.protocol | {"eval.checkpoint": results["checkpoint"]["name"]}


def _comparable(run: RunResult) -> dict[str, Any]:
    """An RL method's own batches and checkpoint are part of it, and show in its row."""
    return conditions(run.protocol) if isinstance(run, RlResult) else _protocol(run)


def _settings(run: RunResult) -> dict[str, Any]:
    training, results = run.training, run.results or {}
    settings = training["settings"] | _protocol(run)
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
    if _is_unfinished(run):
        settings[UNFINISHED] = training["iterations"]
    return dict(sorted(settings.items()))


def _shown_keys(firsts: Sequence[RunResult]) -> list[str]:
    """Those that tell groups apart, short of what a method's name already says."""
    settings = list(map(_settings, firsts))
    by_algo = defaultdict(list)
    for run, own in zip(firsts, settings, strict=True):
        by_algo[run.algo].append(own)
    keys = [key for same_name in by_algo.values() for key in _varying(same_name)]
    named = {f"algo.{key}" for key in ("name", *firsts[0].config_class().algo.method_keys)}
    # Each type of algorithm has its own defaults for training, which its name says too.
    by_type = defaultdict(list)
    for own in settings:
        by_type[own.get("algo.type")].append(own)
    alike = [*by_type.values(), list(map(_protocol, firsts))]
    for members in alike:
        for key in _varying(members):
            # A key that only some methods use sets none of them apart.
            if key not in named and len({repr(own[key]) for own in members if key in own}) > 1:
                keys.append(key)
    return list(dict.fromkeys(keys))


def _step_warnings(seeds: Sequence[RunResult]) -> Iterator[str]:
    counts = {run.path: len(run.results["steps"]) for run in seeds if run.results}
    for path, count in counts.items():
        if count < max(counts.values()):
            yield (
                f"{path} was evaluated only up to step {count - 1}, so the later steps leave that "
                f"seed out. Evaluate it again with eval.steps={max(counts.values()) - 1}."
            )


def _varying(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for one in settings for key in one)
    return [key for key in keys if len({repr(one.get(key)) for one in settings}) > 1]


def _label(run: RunResult, keys: Sequence[str]) -> str:
    settings = _settings(run)
    changed = (run.results or {}).get("changes", ())
    words = [
        f"{key}{' ' if key == UNFINISHED else '='}{typed(settings[key])}"
        for key in dict.fromkeys([*keys, *changed, UNFINISHED])
        if key in settings
    ]
    return run.algo + (f" ({', '.join(words)})" if words else "")


def _is_unfinished(run: RunResult) -> bool:
    is_short = run.training["iterations"] < run.training["settings"]["train.iterations"]
    return is_short and not run.training.get("stalled")


def _run_warnings(run: RunResult) -> Iterator[str]:
    if _is_unfinished(run):
        done, planned = run.training["iterations"], run.training["settings"]["train.iterations"]
        yield f"{run.path} is unfinished: {done} of {planned} iterations."
    if (results := run.results) is None:
        yield f"{run.path} has not been evaluated, so it has only a learning curve."
        return
    if results["distribution"] == "training":
        yield f"{run.path} was evaluated on the training distribution."
    if warning := partial_set_warning(results["protocol"].get("data", {})):
        yield f"{run.path} is on {warning}."
    yield from (f"{run.path}: {note}" for note in results["notes"])
