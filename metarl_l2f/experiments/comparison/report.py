"""Tables and figures over several runs, with intervals across seeds."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from metarl_l2f.experiments.comparison.groups import Group, group_runs
from metarl_l2f.experiments.comparison.run_results import RunResult, read_runs
from metarl_l2f.experiments.comparison.sources import SOURCES_NOTE, source_tables
from metarl_l2f.experiments.seeds import WORST_NOTE, Seeds, mean_curve
from metarl_l2f.reporting.plots import (
    Curve,
    adaptation_figure,
    curves_figure,
    save_figure,
)
from metarl_l2f.reporting.tables import Table, markdown_text
from metarl_l2f.rl.success import SUCCESS_NOTE, across_seeds, flat_success_rows, success_rows
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.labels import TASK_WORDS
from metarl_l2f.runs.outputs import Place, publishing


class Comparison(NamedTuple):
    table: Table
    note: str
    warnings: list[str]
    files: list[Path]


def compare(paths: Sequence[str | Path], place: Place) -> list[Comparison]:
    """For the RL runs, their success rates, the supervised runs and their sources, if any."""
    runs, left_out = read_runs(paths)
    asked = [[str(one.path), one.training, one.results, len(one.metrics)] for one in runs]
    with publishing(place, asked) as folder:
        comparisons = _compare_all(runs, left_out, folder)
    return [one._replace(files=[place.folder / f.name for f in one.files]) for one in comparisons]


def _compare_all(all_runs: list[RunResult], left_out: list[str], out: Path) -> list[Comparison]:
    by_kind = defaultdict(list)
    for run in all_runs:
        by_kind[run.results_name].append(run)
    comparisons = []
    for position, (name, runs) in enumerate(sorted(by_kind.items())):
        groups, warnings = group_runs(runs)
        warnings = [*left_out, *warnings]
        comparisons.append(_compare(groups, warnings, out, f"{name}_" if position else ""))
        comparisons += _compare_success(groups, warnings, out)
        if tables := source_tables(groups):
            files = _write_tables(out / "sources", *tables, SOURCES_NOTE, warnings)
            comparisons.append(Comparison(tables[0], SOURCES_NOTE, [], files))
    return comparisons


def _compare(groups: list[Group], warnings: list[str], out: Path, prefix: str) -> Comparison:
    first = groups[0].runs[0]
    metric = " or ".join(sorted({group.runs[0].metric for group in groups}))
    note = f"Mean {metric} with a 95% Student-t interval across seeds. One seed gives no interval."
    note += f" {WORST_NOTE}"
    table = Table([_identity(group) | _seeds(group).cells() for group in groups])
    flat = Table(
        [_identity(group) | row for group in groups for row in [*_seeds(group).rows()] or [{}]]
    )
    files = _write_tables(out / first.results_name, table, flat, note, warnings)

    figures: dict[str, Figure] = {}
    if panels := _panels(groups, lambda group: _seeds(group).curve(group.label), _tasks_title):
        figures["adaptation"] = adaptation_figure(panels, metric)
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
        rates = across_seeds([run.results for run in group.runs if run.results])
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


def _seeds(group: Group) -> Seeds:
    steps = [run.results["steps"] for run in group.runs if run.results]
    return Seeds(steps, group.runs[0].metric)


def _learning_curve(group: Group) -> Curve:
    return mean_curve(group.label, [own for one in group.runs if (own := one.learning_curve())])


def _panels(
    groups: Sequence[Group], curve_of: Callable[[Group], Curve], title_of: Callable[[Group], str]
) -> dict[str, list[Curve]]:
    panels = defaultdict(list)
    for group in groups:
        if (curve := curve_of(group)).values:
            panels[title_of(group)].append(curve)
    return panels


def _tasks_title(group: Group) -> str:
    remarks = group.runs[0].remarks()
    return f"{group.subject}, {TASK_WORDS[remarks['distribution']].format(split=remarks['split'])}"


def _identity(group: Group) -> dict[str, Any]:
    first = group.runs[0]
    names = {first.config_class.subject: group.subject, "method": group.label}
    evaluated = [run for run in group.runs if run.results]
    return names | first.remarks() | {"seeds": len(evaluated)}
