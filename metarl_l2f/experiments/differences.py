"""Is it better? Pairs of methods at equal episodes used, with the seed as the unit."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from metarl_l2f.experiments.seeds import Seeds
from metarl_l2f.reporting import inference
from metarl_l2f.reporting.intervals import Estimate, significant
from metarl_l2f.reporting.tables import Table
from metarl_l2f.runs.config import is_among
from metarl_l2f.runs.files import write_atomically

NOTE = (
    "Differences are a − b across seeds, with Welch's 95% interval and a permutation test. "
    "A verdict needs p ≤ 0.05 after adjusting for the pair's other rows."
)
CONDITIONS = (
    "env",
    "task",
    "model.batch_norm",
    "eval.split",
    "eval.seed",
    "eval.tasks",
    "eval.queries",
)
# Likewise, unless they are 0 or empty, as in results that do not record them.
OPTIONAL_CONDITIONS = (
    "eval.demonstrations",
    "eval.deterministic_episodes",
    "env.hold_out",
    "env.version",
)
TOO_FEW = "too few seeds"
FEW_SEEDS_NOTE = "Too few seeds: no test can reach p ≤ 0.05. Give each method four or more."


class Method(NamedTuple):
    label: str
    seeds: Seeds


class Difference(NamedTuple):
    names: Mapping[str, Any]
    """The columns that say what is compared."""
    value: Estimate
    p: float | None
    p_adjusted: float | None
    others: Mapping[str, Any]
    verdict: str

    def row(self) -> dict[str, Any]:
        low, high = self.value.interval or (None, None)
        own = {"difference": self.value.mean, "low": low, "high": high, "p": self.p}
        more = {"p_adjusted": self.p_adjusted, **self.others, "verdict": self.verdict}
        return {**self.names, **own, **more}

    def cells(self) -> dict[str, Any]:
        return {
            **self.names,
            "difference": self.value,
            "p": self.p and f"{self.p:.2g}",
            "adjusted p": self.p_adjusted and f"{self.p_adjusted:.2g}",
            "interquartile means": ", ".join(significant(self.others[f"iqm_{x}"]) for x in "ab"),
            "P(a is better)": f"{self.others['probability_of_improvement']:.2f}",
            "verdict": self.verdict,
        }


def conditions(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Of dotted keys, those that two scores must share for their difference to be the methods'."""
    return {
        key: value
        for key, value in sorted(settings.items())
        if (
            value if key in OPTIONAL_CONDITIONS else is_among(key, CONDITIONS) and value is not None
        )
    }


def differences(a: Method, b: Method, where: Mapping[str, str]) -> Iterator[Difference]:
    """At each point of their axis that all seeds of both have."""
    first, second = a.seeds.by_use(), b.seeds.by_use()
    # A policy that never adapts has the same return whatever the episodes.
    if a.seeds.is_level:
        first = dict.fromkeys(second, first[0])
    elif b.seeds.is_level:
        second = dict.fromkeys(first, second[0])
    if not (shared := sorted(first.keys() & second.keys())):
        return
    x, y = (np.array([own[used] for used in shared]).T for own in (first, second))
    tests = inference.permutation_test(x, y) if min(len(x), len(y)) > 1 else None
    sign = a.seeds.sign
    for column, used in enumerate(shared):
        one, other = x[:, column], y[:, column]
        value = inference.difference(one, other)
        p, adjusted = (float(each[column]) for each in tests) if tests else (None, None)
        if adjusted is None or inference.smallest_p(len(x), len(y)) > inference.LEVEL:
            verdict = TOO_FEW
        elif adjusted <= inference.LEVEL:
            verdict = f"{'a' if sign * value.mean > 0 else 'b'} is better"
        else:
            verdict = "not distinguishable"
        others = {
            "iqm_a": inference.interquartile_mean(one),
            "iqm_b": inference.interquartile_mean(other),
            "probability_of_improvement": inference.probability_of_improvement(
                sign * one, sign * other
            ),
            "seeds_a": len(x),
            "seeds_b": len(y),
        }
        names = {**where, "a": a.label, "b": b.label, a.seeds.axis: used}
        yield Difference(names, value, p, adjusted, others, verdict)


def all_differences(methods: Sequence[Method], where: Mapping[str, str]) -> list[Difference]:
    return [one for a, b in itertools.combinations(methods, 2) for one in differences(a, b, where)]


def write_differences(found: Sequence[Difference], file: Path) -> None:
    write_atomically(file, Table([one.row() for one in found]).csv())


def note_on(found: Sequence[Difference]) -> str:
    return f"{NOTE} {FEW_SEEDS_NOTE}" if any(one.verdict == TOO_FEW for one in found) else NOTE
