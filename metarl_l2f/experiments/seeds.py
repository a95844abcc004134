"""A method's score at each step, across its seeds: the rows of every table over runs."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from metarl_l2f.reporting.intervals import Estimate, estimate, significant
from metarl_l2f.reporting.plots import Curve
from metarl_l2f.reporting.tables import stage_title
from metarl_l2f.supervised.results import METRIC_WORDS

WORST_NOTE = "The worst seed is at the first step of adaptation."


class Seeds(NamedTuple):
    evaluations: Sequence[Sequence[Mapping[str, Any]]]
    """Each seed's `steps`, as in returns.json or scores.json."""
    metric: str
    """In words."""

    def steps(self) -> list[list[Mapping[str, Any]]]:
        """For each step, the seeds that were evaluated that far."""
        return [list(filter(None, step)) for step in itertools.zip_longest(*self.evaluations)]

    def curve(self, label: str) -> Curve:
        """Its x is the episodes used in RL, and otherwise the step."""
        x = [seeds[0].get("episodes", step) for step, seeds in enumerate(self.steps())]
        return Curve(label, x, list(map(self._estimate, self.steps())))

    def cells(self) -> dict[str, str]:
        """For reading."""
        steps, count, cells = self.steps(), len(self.evaluations), {}
        for step, seeds in enumerate(steps):
            fewer = f" ({len(seeds)} of {count} seeds)" if len(seeds) < count else ""
            cells[stage_title(step, seeds[0].get("episodes"))] = f"{self._estimate(seeds)}{fewer}"
        if len(steps) > 1 and len(steps[1]) > 1:
            cells["worst seed"] = significant(self._worst(steps[1]))
        return cells

    def rows(self) -> Iterator[dict[str, Any]]:
        """For programs."""
        for step, seeds in enumerate(self.steps()):
            used = (
                {"episodes": seeds[0]["episodes"]}
                if "episodes" in seeds[0]
                else {"metric": self.metric}
            )
            values = self._estimate(seeds).columns() | {"worst_seed": self._worst(seeds)}
            yield {"seeds": len(seeds), "step": step} | used | values

    def _estimate(self, seeds: Sequence[Mapping[str, Any]]) -> Estimate:
        """A lone seed has its interval across tasks, if it comes with one."""
        if len(self.evaluations) == 1 and "ci95" in seeds[0]:
            return Estimate.read(seeds[0])
        return estimate([seed["mean"] for seed in seeds])

    def _worst(self, seeds: Sequence[Mapping[str, Any]]) -> float:
        return (max if self.metric == METRIC_WORDS["mse"] else min)(seed["mean"] for seed in seeds)


def mean_curve(label: str, curves: Sequence[Sequence[tuple[float, float]]]) -> Curve:
    """Of as many points as every seed has."""
    points = list(zip(*curves, strict=False))
    # Episodes that end early give each seed its own count of steps, so x is their mean.
    x = [fmean(progress for progress, _ in seeds) for seeds in points]
    return Curve(label, x, [estimate([score for _, score in seeds]) for seeds in points])
