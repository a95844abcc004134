"""Regret: how far an episode's return falls short of a reference, after the episodes used."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from metarl_l2f.experiments.differences import Method
from metarl_l2f.reporting.intervals import Estimate, significant
from metarl_l2f.reporting.plots import Curve, adaptation_figure, save_for_paper
from metarl_l2f.reporting.tables import Table
from metarl_l2f.runs.files import write_atomically


class Reference(NamedTuple):
    name: str
    value: float
    """Taken as exact: a regret's interval is that of the method alone."""

    @classmethod
    def of_oracle(cls, oracle: Method) -> "Reference":
        return cls(oracle.label, fmean(oracle.seeds.by_use()[0]))


class Regrets(NamedTuple):
    """On one set of tasks."""

    title: str
    reference: Reference
    methods: Sequence[Method]

    def curves(self) -> Iterator[Curve]:
        top = self.reference.value
        for label, seeds in self.methods:
            if label != self.reference.name:
                curve = seeds.curve(label)
                values = [
                    Estimate(top - mean, ends and (top - ends[1], top - ends[0]))
                    for mean, ends in curve.values
                ]
                yield curve._replace(values=values)

    def rows(self) -> Iterator[dict[str, Any]]:
        reference = {"reference": self.reference.name, "reference_return": self.reference.value}
        for label, used, values in self.curves():
            for episodes, value in dict(zip(used, values, strict=True)).items():
                names = {"tasks": self.title, "method": label, "episodes": episodes}
                yield names | value.columns("regret_") | reference


def write_regrets(regrets: Sequence[Regrets], folder: Path) -> list[Path]:
    panels: Mapping[str, list[Curve]] = {
        f"{one.title}\nAgainst {one.reference.name}, at {significant(one.reference.value)}": curves
        for one in regrets
        if (curves := list(one.curves()))
    }
    if not panels:
        return []
    table = folder / "regret.csv"
    write_atomically(table, Table([row for one in regrets for row in one.rows()]).csv())
    return [table, *save_for_paper(adaptation_figure(panels, "regret"), folder / "regret")]
