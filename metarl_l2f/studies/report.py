"""A study's tables and figures, from the records that exist."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from metarl_l2f.reporting.intervals import Estimate, estimate
from metarl_l2f.reporting.plots import (
    Curve,
    adaptation_figure,
    curves_figure,
    routes_figure,
    save_figure,
)
from metarl_l2f.reporting.tables import Table, markdown_text
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.studies.plan import MAIN_TEST, Study, Trial, evaluation_key, words
from metarl_l2f.studies.records import Record, is_finished

NOTE = (
    "Mean return with a 95% Student-t interval across seeds, or for one seed across tasks. "
    "Environment steps and minutes are those of training, for one run."
)


class _Line(NamedTuple):
    """A method's finished seeds on one environment."""

    trial: Trial
    records: list[Record]

    def adaptation(self, test: str) -> Curve:
        steps = list(zip(*(each.evaluations[test].steps for each in self.records), strict=True))
        values = [
            estimate([seed.mean for seed in seeds])
            if len(seeds) > 1
            else Estimate(seeds[0].mean, seeds[0].ci95)
            for seeds in steps
        ]
        return Curve(self.trial.method, [seeds[0].episodes for seeds in steps], values)

    def learning(self) -> Curve:
        points = list(zip(*(record.curve for record in self.records), strict=True))
        x = [fmean(steps for steps, _ in seeds) for seeds in points]
        return Curve(self.trial.method, x, [estimate([y for _, y in seeds]) for seeds in points])


class _Section(NamedTuple):
    title: str
    test: str
    lines: list[_Line]


def report(name: str, study: Study, trials: Sequence[Trial], out: Path) -> dict[str, Table]:
    """Write out/name/, and give its tables by title."""
    finished = [trial for trial in trials if is_finished(out, trial)]
    sections = list(_sections(study, finished, out))
    if not sections:
        return {}
    tables = {section.title: Table(list(_rows(study, section))) for section in sections}
    lines = [line for section in sections if section.test == MAIN_TEST for line in section.lines]
    parts = [f"## {markdown_text(title)}\n\n{table.markdown()}" for title, table in tables.items()]
    if len(finished) < len(trials):
        parts.insert(0, f"**Incomplete: {len(finished)} of {len(trials)} runs have finished.**\n")
    write_atomically(out / name / "returns.md", "\n".join([*parts, _method_note(lines)]))
    write_atomically(out / name / "returns.csv", Table(list(_flat_rows(sections))).csv())
    _draw(study, sections, out / name)
    return tables


def _sections(study: Study, trials: Sequence[Trial], out: Path) -> Iterator[_Section]:
    lines: dict[tuple[str, str], _Line] = {}
    for trial in trials:
        if record := Record.read(out, trial):
            lines.setdefault((trial.env, trial.method), _Line(trial, [])).records.append(record)
    for env in study.envs:
        if own := [lines[env, method] for method in study.methods if (env, method) in lines]:
            yield _Section(env, MAIN_TEST, own)
            for label, choices in study.tests.items():
                yield _Section(f"{env}, {label}", evaluation_key(choices), own)


def _rows(study: Study, section: _Section) -> Iterator[dict[str, Any]]:
    for line in section.lines:
        trial, records = line
        row: dict[str, Any] = {"method": trial.method, "seeds": len(records)}
        row |= {f"step {k}": value for k, value in enumerate(line.adaptation(section.test).values)}
        if section.test == MAIN_TEST:
            row["million steps"] = f"{fmean(record.env_steps for record in records) / 1e6:.1f}"
            row["minutes"] = f"{fmean(record.seconds for record in records) / 60:.1f}"
        yield row
        published = study.published.get(trial.env, {}).get(trial.method)
        if published and section.test == MAIN_TEST:
            yield {"method": "… published"} | {f"step {k}": v for k, v in enumerate(published)}


def _flat_rows(sections: Sequence[_Section]) -> Iterator[dict[str, Any]]:
    for section in sections:
        for line in section.lines:
            curve = line.adaptation(section.test)
            names = {"env": line.trial.env, "test": section.test, "method": curve.label}
            for step, (episodes, value) in enumerate(zip(curve.x, curve.values, strict=True)):
                counts = {"seeds": len(line.records), "step": step, "episodes": episodes}
                yield names | counts | value.columns()


def _method_note(lines: Sequence[_Line]) -> str:
    records = [record for line in lines for record in line.records]
    machines = sorted({f"{record.workers} core(s) of {record.cpu}" for record in records})
    # Indented, as a block of code that nothing in a command can close.
    commands = [
        " ".join(["    python scripts/train_rl.py", *shlex.join(words(trial.choices)).splitlines()])
        for trial, _ in lines
    ]
    where = f"A run had {markdown_text(' or '.join(machines))}. Each line's first seed is:"
    return "\n".join([f"{NOTE} {where}", "", *commands, ""])


def _draw(study: Study, sections: Sequence[_Section], folder: Path) -> None:
    returns = {each.title: [line.adaptation(each.test) for line in each.lines] for each in sections}
    save_figure(adaptation_figure(returns), folder / "adaptation.png")
    main = [section for section in sections if section.test == MAIN_TEST]
    learning = {each.title: [line.learning() for line in each.lines] for each in main}
    figure = curves_figure(learning, "environment steps", "training return after adapting")
    save_figure(figure, folder / "learning.png")

    routes: dict[str, dict[str, list[Any]]] = defaultdict(dict)
    for title, test, lines in sections:
        for trial, records in lines:
            if trial.method in study.paths and (own := records[0].evaluations[test].routes):
                routes[title][trial.method] = [(route.goal, route.positions) for route in own]
    if routes:
        save_figure(routes_figure(routes), folder / "paths.png")
