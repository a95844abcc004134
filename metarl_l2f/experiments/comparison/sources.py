"""Meta-Dataset's table: each method's accuracy on each source, and its average rank."""

from collections.abc import Sequence
from typing import Any

from scipy.stats import rankdata

from metarl_l2f.experiments.comparison.groups import Group
from metarl_l2f.reporting.intervals import Estimate, estimate
from metarl_l2f.reporting.tables import Table

SOURCES_NOTE = (
    "Accuracy after the last step, with a 95% Student-t interval across seeds, or for one seed "
    "across tasks. Ranks are of the means, on the sources that every method has."
)


def source_tables(groups: Sequence[Group]) -> tuple[Table, Table] | None:
    """One to read and one of numbers, if any run has sources."""
    methods = {group.label: own for group in groups if (own := _by_source(group))}
    if not methods:
        return None
    names = sorted({name for own in methods.values() for name in own})
    rows: list[dict[str, Any]] = [
        {"source": name} | {label: own.get(name) for label, own in methods.items()}
        for name in names
    ]
    if shared := [name for name in names if all(name in own for own in methods.values())]:
        negated = [[-own[name].mean for own in methods.values()] for name in shared]
        ranks = [f"{rank:.2f}" for rank in rankdata(negated, axis=1).mean(0)]
        rows.append({"source": "average rank"} | dict(zip(methods, ranks, strict=True)))
    flat = [
        {"source": name, "method": label} | value.columns()
        for label, own in methods.items()
        for name, value in own.items()
    ]
    return Table(rows), Table(flat)


def _by_source(group: Group) -> dict[str, Estimate]:
    evaluations = [run.results["steps"] for run in group.runs if run.results]
    # The last step that every seed reached.
    last = [*zip(*evaluations, strict=False)][-1:]
    seeds = [step.get("sources", {}) for steps in last for step in steps]
    if len(seeds) == 1:
        return {name: Estimate.read(value) for name, value in seeds[0].items()}
    names = seeds[0] if seeds else ()
    return {name: estimate([seed[name]["mean"] for seed in seeds]).within(0, 1) for name in names}
