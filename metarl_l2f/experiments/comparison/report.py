"""Tables and figures over several runs, with intervals across seeds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from metarl_l2f.common.errors import UserError
from metarl_l2f.experiments.comparison.finding import KINDS, read_runs
from metarl_l2f.experiments.comparison.groups import Group, group_runs
from metarl_l2f.experiments.comparison.outside import outside_groups
from metarl_l2f.experiments.comparison.pairs import contest_differences, contests, regrets
from metarl_l2f.experiments.comparison.run_results import RlResult
from metarl_l2f.experiments.comparison.sources import SOURCES_NOTE, source_tables
from metarl_l2f.experiments.differences import note_on
from metarl_l2f.experiments.regret import write_regrets
from metarl_l2f.experiments.seeds import WORST_NOTE, mean_curve
from metarl_l2f.reporting.plots import Curve, adaptation_figure, curves_figure, save_for_paper
from metarl_l2f.reporting.tables import Table, latex_comments, markdown_text
from metarl_l2f.rl.success import SUCCESS_NOTE, across_seeds, flat_success_rows, success_rows
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.outputs import Place, publishing

OUTSIDE = "{} is taken at its word: nothing shows that its tasks are those of the others."


class Comparison(NamedTuple):
    table: Table
    note: str
    warnings: list[str]
    files: list[Path]


def compare(
    paths: Sequence[str | Path], place: Place, optimum: float | None = None
) -> list[Comparison]:
    """For RL and then supervised results: scores, differences, and success rates or sources."""
    named = [Path(path).expanduser() for path in paths]
    tables = list(dict.fromkeys(filter(_is_table, named)))
    runs, left_out = read_runs([path for path in named if path not in tables])
    subjects = sorted({run.subject for run in runs if isinstance(run, RlResult)})
    outside = [group for file in tables for group in outside_groups(file, subjects)]
    if optimum is not None and not (subjects or outside):
        raise UserError("optimum would change nothing: it applies only to returns. Leave it out.")
    everything = [*runs, *(run for group in outside for run in group.runs)]
    asked = [[str(one.path), one.training, one.results, len(one.metrics)] for one in everything]
    with publishing(place, [asked, optimum]) as folder:
        comparisons: list[Comparison] = []
        for kind in KINDS:
            groups, warnings = group_runs([run for run in runs if isinstance(run, kind)])
            if kind is RlResult:
                groups += outside
                warnings += [OUTSIDE.format(file) for file in tables]
            if groups:
                prefix = f"{kind.results_name}_" if comparisons else ""
                comparisons += _compare(groups, [*left_out, *warnings], folder, prefix, optimum)
    return [one._replace(files=[place.folder / f.name for f in one.files]) for one in comparisons]


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".txt") and path.is_file()


def _compare(
    groups: list[Group], warnings: list[str], out: Path, prefix: str, optimum: float | None
) -> Iterator[Comparison]:
    first, alike = groups[0].runs[0], contests(groups)
    remarks: list[str] = []
    differences = list(contest_differences(alike, remarks))
    metric = " or ".join(sorted({group.runs[0].metric for group in groups}))
    note = f"Mean {metric} with a 95% Student-t interval across seeds. One seed gives no interval."
    note += f" {WORST_NOTE}"
    table = Table([_identity(group) | group.seeds.cells() for group in groups])
    flat = Table([_identity(g) | row for g in groups for row in [*g.seeds.rows()] or [{}]])
    files = _write_tables(out / first.results_name, table, flat, note, warnings)

    if panels := {one.title: [g.seeds.curve(g.label) for g in one.groups] for one in alike}:
        files += save_for_paper(adaptation_figure(panels, metric), out / f"{prefix}adaptation")
    if panels := _learning_curves(groups):
        figure = curves_figure(panels, first.progress_axis, f"training {metric} after adapting")
        files += save_for_paper(figure, out / f"{prefix}learning")
    if isinstance(first, RlResult):
        files += write_regrets(list(regrets(alike, optimum)), out)
    yield Comparison(table, note, warnings, files)

    if differences:
        note = "\n".join([note_on(differences), *remarks])
        tables = Table([d.cells() for d in differences]), Table([d.row() for d in differences])
        files = _write_tables(out / f"{prefix}differences", *tables, note, warnings)
        yield Comparison(tables[0], note, [], files)
    yield from _compare_success(groups, warnings, out)
    if sources := source_tables(groups):
        files = _write_tables(out / "sources", *sources, SOURCES_NOTE, warnings)
        yield Comparison(sources[0], SOURCES_NOTE, [], files)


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
    below = f"{markdown_text(note)}\n{flags and flags + chr(10)}"  # a note can name a user's method
    texts = {
        stem.with_suffix(".md"): f"{table.markdown()}\n{below}",
        stem.with_suffix(".csv"): flat.csv(),
        stem.with_suffix(".tex"): latex_comments(note, *warnings) + table.latex(),
    }
    for file, text in texts.items():
        write_atomically(file, text)
    return list(texts)


def _learning_curves(groups: Sequence[Group]) -> dict[str, list[Curve]]:
    panels = defaultdict(list)
    for group in groups:
        if curves := [own for run in group.runs if (own := run.learning_curve())]:
            panels[group.subject].append(mean_curve(group.label, curves))
    return panels


def _identity(group: Group) -> dict[str, Any]:
    first = group.runs[0]
    names = {first.config_class.subject: group.subject, "method": group.label}
    evaluated = [run for run in group.runs if run.results]
    return names | first.remarks() | {"seeds": len(evaluated)}
