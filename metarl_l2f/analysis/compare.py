"""Tables and figures over several runs, with intervals across seeds."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from metarl_l2f.analysis.groups import Group, group_records
from metarl_l2f.analysis.records import read_records
from metarl_l2f.reporting.intervals import estimate
from metarl_l2f.reporting.plots import Curve, adaptation_figure, learning_figure, save_figure
from metarl_l2f.reporting.tables import Table, markdown_text
from metarl_l2f.runs.files import write_atomically

NOTE = "Mean return with a 95% Student-t interval across seeds. One seed gives no interval."


class Comparison(NamedTuple):
    table: Table
    warnings: list[str]
    files: list[Path]


def compare(runs: Sequence[str | Path], out: Path) -> Comparison:
    groups, warnings = group_records(read_records(runs))
    table = Table([_summary_row(group) for group in groups])
    flags = "".join(f"\n- Warning: {markdown_text(warning)}" for warning in warnings)
    comments = "".join(f"% {' '.join(line.split())}\n" for line in [NOTE, *warnings])
    texts = {
        "returns.md": f"{table.markdown()}\n{NOTE}\n{flags and flags + chr(10)}",
        "returns.csv": Table([row for group in groups for row in _step_rows(group)]).csv(),
        "returns.tex": comments + table.latex(),
    }
    for name, text in texts.items():
        write_atomically(out / name, text)
    files = [out / name for name in texts]

    for name, draw, curve_of in (
        ("adaptation", adaptation_figure, _adaptation_curve),
        ("learning", learning_figure, _learning_curve),
    ):
        if panels := _panels(groups, curve_of):
            figure = draw(panels)
            for suffix in ("png", "pdf"):
                files.append(out / f"{name}.{suffix}")
                save_figure(figure, files[-1])
    return Comparison(table, warnings, files)


def _evaluations(group: Group) -> list[list[dict[str, Any]]]:
    """The steps of each evaluated seed."""
    return [record.results["steps"] for record in group.records if record.results]


def _adaptation_curve(group: Group) -> Curve:
    steps = list(zip(*_evaluations(group), strict=False))  # as many as every seed has
    values = [estimate([seed["mean"] for seed in step]) for step in steps]
    return Curve(group.label, [step[0]["episodes"] for step in steps], values)


def _learning_curve(group: Group) -> Curve:
    iterations = list(zip(*(record.metrics for record in group.records), strict=False))
    # Episodes that end early give each seed its own count of steps, so x is their mean.
    x = [float(np.mean([row["env_steps"] for row in rows])) for rows in iterations]
    values = [estimate([row["return_post"] for row in rows]) for rows in iterations]
    return Curve(group.label, x, values)


def _panels(groups: Sequence[Group], curve_of: Callable[[Group], Curve]) -> dict[str, list[Curve]]:
    panels = defaultdict(list)
    for group in groups:
        if (curve := curve_of(group)).values:
            panels[group.env].append(curve)
    return panels


def _identity(group: Group) -> dict[str, Any]:
    return {"env": group.env, "method": group.label, "seeds": len(_evaluations(group))}


def _summary_row(group: Group) -> dict[str, Any]:
    values = _adaptation_curve(group).values
    return _identity(group) | {f"step {step}": value for step, value in enumerate(values)}


def _step_rows(group: Group) -> list[dict[str, Any]]:
    curve = _adaptation_curve(group)
    return [
        _identity(group) | {"step": step, "episodes": episodes} | value.columns()
        for step, (episodes, value) in enumerate(zip(curve.x, curve.values, strict=True))
    ] or [_identity(group)]
