"""A method's score at each step, across its seeds: the rows of every table over runs."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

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

    @property
    def sign(self) -> int:
        """1 if a higher score is better."""
        return -1 if self.metric == METRIC_WORDS["mse"] else 1

    @property
    def axis(self) -> str:
        return "episodes" if self.metric == "return" else "step"

    @property
    def is_level(self) -> bool:
        """Whether it takes steps that use no episodes, as an oracle does."""
        later = [step for seed in self.evaluations for step in seed[1:]]
        return bool(later) and all(step.get("episodes") == 0 for step in later)

    def by_use(self) -> dict[int, list[float]]:
        """Every seed's score, at each point of the axis that all have reached."""
        return {
            seeds[0].get("episodes", step): [seed["mean"] for seed in seeds]
            for step, seeds in enumerate(zip(*self.evaluations, strict=False))
        }

    def gain(self) -> Estimate | None:
        """Of RL's first step, across seeds."""
        points = list(self.by_use().items())
        if self.axis != "episodes" or len(self.evaluations) < 2 or len(points) < 2 or points[0][0]:
            return None
        return estimate(np.subtract(points[1][1], points[0][1]))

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
        if gain := self.gain():
            cells["gain"] = str(gain)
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
        return (min if self.sign > 0 else max)(seed["mean"] for seed in seeds)


def mean_curve(label: str, curves: Sequence[Sequence[tuple[float, float]]]) -> Curve:
    """Of as many points as every seed has."""
    points = list(zip(*curves, strict=False))
    # Episodes that end early give each seed its own count of steps, so x is their mean.
    x = [fmean(progress for progress, _ in seeds) for seeds in points]
    return Curve(label, x, [estimate([score for _, score in seeds]) for seeds in points])
