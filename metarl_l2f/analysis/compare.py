"""Tables and figures over several runs, with intervals across seeds."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from metarl_l2f.analysis.groups import Group, group_records
from metarl_l2f.analysis.records import Record, RlRecord, read_records
from metarl_l2f.analysis.sources import SOURCES_NOTE, source_tables
from metarl_l2f.reporting.intervals import estimate, significant
from metarl_l2f.reporting.plots import (
    Curve,
    adaptation_figure,
    curves_figure,
    save_figure,
    steps_figure,
)
from metarl_l2f.reporting.tables import Table, markdown_text
from metarl_l2f.rl.success import SUCCESS_NOTE, across_seeds, flat_success_rows, success_rows
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.labels import TASK_WORDS
from metarl_l2f.runs.outputs import Place, publishing
from metarl_l2f.supervised.results import METRIC_WORDS


class Comparison(NamedTuple):
    table: Table
    note: str
    warnings: list[str]
    files: list[Path]


def compare(runs: Sequence[str | Path], place: Place) -> list[Comparison]:
    """For the RL runs, their success rates, the supervised runs and their sources, if any."""
    records, left_out = read_records(runs)
    asked = [[str(one.path), one.training, one.results, len(one.metrics)] for one in records]
    with publishing(place, asked) as folder:
        comparisons = _compare_all(records, left_out, folder)
    return [one._replace(files=[place.folder / f.name for f in one.files]) for one in comparisons]


def _compare_all(all_records: list[Record], left_out: list[str], out: Path) -> list[Comparison]:
    by_kind = defaultdict(list)
    for record in all_records:
        by_kind[record.results_name].append(record)
    comparisons = []
    for position, (name, records) in enumerate(sorted(by_kind.items())):
        groups, warnings = group_records(records)
        warnings = [*left_out, *warnings]
        comparisons.append(_compare(groups, warnings, out, f"{name}_" if position else ""))
        comparisons += _compare_success(groups, warnings, out)
        if tables := source_tables(groups):
            files = _write_tables(out / "sources", *tables, SOURCES_NOTE, warnings)
            comparisons.append(Comparison(tables[0], SOURCES_NOTE, [], files))
    return comparisons


def _compare(groups: list[Group], warnings: list[str], out: Path, prefix: str) -> Comparison:
    first = groups[0].records[0]
    metric = " or ".join(sorted({group.records[0].metric for group in groups}))
    note = f"Mean {metric} with a 95% Student-t interval across seeds. One seed gives no interval."
    note += " The worst seed is after one step."
    table = Table([_summary_row(group) for group in groups])
    flat = Table([row for group in groups for row in _step_rows(group)])
    files = _write_tables(out / first.results_name, table, flat, note, warnings)

    figures: dict[str, Figure] = {}
    if panels := _panels(groups, _adaptation_curve, _tasks_title):
        is_rl = isinstance(first, RlRecord)
        figures["adaptation"] = adaptation_figure(panels) if is_rl else steps_figure(panels, metric)
    if panels := _panels(groups, _learning_curve, lambda group: group.subject):
        label = f"training {metric} after adapting"
        figures["learning"] = curves_figure(panels, first.progress_axis, label)
    for name, figure in figures.items():
        for suffix in ("png", "pdf"):
            files.append(out / f"{prefix}{name}.{suffix}")
            save_figure(figure, files[-1])
    return Comparison(table, note, warnings, files)


def _compare_success(groups: list[Group], warnings: list[str], out: Path) -> list[Comparison]:
    """One comparison if any environment reports success for named tasks, and otherwise none."""
    rows, flat_rows = [], []
    for group in groups:
        rates = across_seeds([record.results for record in group.records if record.results])
        rows += [_identity(group) | row for row in success_rows(rates)]
        flat_rows += [_identity(group) | row for row in flat_success_rows(rates)]
    if not rows:
        return []
    table, note = Table(rows), f"{SUCCESS_NOTE} seeds."
    files = _write_tables(out / "success", table, Table(flat_rows), note, warnings)
    return [Comparison(table, note, [], files)]


def _write_tables(
    stem: Path, table: Table, flat: Table, note: str, warnings: list[str]
) -> list[Path]:
    flags = "".join(f"\n- Warning: {markdown_text(warning)}" for warning in warnings)
    comments = "".join(f"% {' '.join(line.split())}\n" for line in [note, *warnings])
    texts = {
        stem.with_suffix(".md"): f"{table.markdown()}\n{note}\n{flags and flags + chr(10)}",
        stem.with_suffix(".csv"): flat.csv(),
        stem.with_suffix(".tex"): comments + table.latex(),
    }
    for file, text in texts.items():
        write_atomically(file, text)
    return list(texts)


def _steps(group: Group) -> list[list[dict[str, Any]]]:
    """For each step, the seeds that were evaluated that far."""
    seeds = [record.results["steps"] for record in group.records if record.results]
    return [[seed for seed in step if seed] for step in itertools.zip_longest(*seeds)]


def _adaptation_curve(group: Group) -> Curve:
    """Its x is the episodes used in RL, and otherwise the step."""
    steps = _steps(group)
    values = [estimate([seed["mean"] for seed in step]) for step in steps]
    return Curve(group.label, [step[0].get("episodes", k) for k, step in enumerate(steps)], values)


def _learning_curve(group: Group) -> Curve:
    curves = [curve for record in group.records if (curve := record.learning_curve())]
    points = list(zip(*curves, strict=False))  # as many as every seed has
    # Episodes that end early give each seed its own count of steps, so x is their mean.
    x = [fmean(progress for progress, _ in seeds) for seeds in points]
    return Curve(group.label, x, [estimate([score for _, score in seeds]) for seeds in points])


def _panels(
    groups: Sequence[Group], curve_of: Callable[[Group], Curve], title_of: Callable[[Group], str]
) -> dict[str, list[Curve]]:
    panels = defaultdict(list)
    for group in groups:
        if (curve := curve_of(group)).values:
            panels[title_of(group)].append(curve)
    return panels


def _tasks_title(group: Group) -> str:
    remarks = group.records[0].remarks()
    return f"{group.subject}, {TASK_WORDS[remarks['distribution']].format(split=remarks['split'])}"


def _identity(group: Group) -> dict[str, Any]:
    first = group.records[0]
    names = {first.saved_class.config_class.subject: group.subject, "method": group.label}
    evaluated = [record for record in group.records if record.results]
    return names | first.remarks() | {"seeds": len(evaluated)}


def _worst(group: Group, seeds: list[dict[str, Any]]) -> float:
    is_error = group.records[0].metric == METRIC_WORDS["mse"]
    return (max if is_error else min)(seed["mean"] for seed in seeds)


def _summary_row(group: Group) -> dict[str, Any]:
    row, steps = _identity(group), _steps(group)
    for step, (seeds, value) in enumerate(zip(steps, _adaptation_curve(group).values, strict=True)):
        fewer = f" ({len(seeds)} of {row['seeds']} seeds)" if len(seeds) < row["seeds"] else ""
        row[f"step {step}"] = f"{value}{fewer}"
    if len(steps) > 1 and len(steps[1]) > 1:
        row["worst seed"] = significant(_worst(group, steps[1]))
    return row


def _step_rows(group: Group) -> list[dict[str, Any]]:
    curve, first = _adaptation_curve(group), group.records[0]
    return [
        _identity(group)
        | {"seeds": len(seeds), "step": step}
        | ({"episodes": x} if isinstance(first, RlRecord) else {"metric": first.metric})
        | value.columns()
        | {"worst_seed": _worst(group, seeds)}
        for step, (x, value, seeds) in enumerate(
            zip(curve.x, curve.values, _steps(group), strict=True)
        )
    ] or [_identity(group)]
