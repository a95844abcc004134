"""A study's tables and figures, from the records that exist."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from metarl_l2f.reporting.intervals import Estimate, estimate, significant
from metarl_l2f.reporting.plots import (
    Curve,
    adaptation_figure,
    curves_figure,
    routes_figure,
    save_figure,
)
from metarl_l2f.reporting.tables import Table, markdown_text
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.labels import TASK_WORDS
from metarl_l2f.runs.outputs import Place, publishing
from metarl_l2f.runs.saved import CHECKPOINT_WORDS
from metarl_l2f.studies.plan import MAIN_TEST, Study, Trial, evaluation_key, words
from metarl_l2f.studies.records import Evaluation, Record, Step, is_finished

NOTE = (
    "Mean return with a 95% Student-t interval across seeds, or for one seed across tasks. "
    "The worst seed is after one step. Environment steps and minutes are those of "
    "training, for one run."
)


class _Line(NamedTuple):
    """A method's finished seeds on one environment."""

    trial: Trial
    records: list[Record]

    def evaluations(self, test: str) -> list[Evaluation]:
        return [record.evaluations[test] for record in self.records]

    def steps(self, test: str) -> list[tuple[Step, ...]]:
        """Each step's seeds."""
        return list(zip(*(each.steps for each in self.evaluations(test)), strict=True))

    def labels(self, test: str) -> dict[str, str]:
        return {
            "split": _either(one.split for one in self.evaluations(test)),
            "distribution": _either(one.distribution for one in self.evaluations(test)),
            "checkpoint": _either(one.checkpoint["name"] for one in self.evaluations(test)),
        }

    def adaptation(self, test: str) -> Curve:
        steps = self.steps(test)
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
    asked = [study.plain(), [trial.name.as_posix() for trial in trials]]
    with publishing(Place(out / name, "study"), asked) as folder:
        write_atomically(folder / "returns.md", "\n".join([*parts, _method_note(lines)]))
        write_atomically(folder / "returns.csv", Table(list(_flat_rows(sections))).csv())
        write_atomically(folder / "seeds.csv", Table(list(_seed_rows(lines))).csv())
        _draw(study, sections, folder)
    return tables


def _sections(study: Study, trials: Sequence[Trial], out: Path) -> Iterator[_Section]:
    lines: dict[tuple[str, str], _Line] = {}
    for trial in trials:
        if record := Record.read(out, trial):
            lines.setdefault((trial.env, trial.method), _Line(trial, [])).records.append(record)
    for env in study.envs:
        if own := [lines[env, method] for method in study.methods if (env, method) in lines]:
            subject = _either(line.trial.config.env.label for line in own)
            titles = {
                f"{subject}, {label}": evaluation_key(keys) for label, keys in study.tests.items()
            }
            for title, test in ({subject: MAIN_TEST} | titles).items():
                evaluations = [one for line in own for one in line.evaluations(test)]
                tasks = _either(
                    TASK_WORDS[one.distribution].format(split=one.split) for one in evaluations
                )
                yield _Section(f"{title}: {tasks}", test, own)


def _either(words: Iterable[str]) -> str:
    return " or ".join(dict.fromkeys(words))


def _rows(study: Study, section: _Section) -> Iterator[dict[str, Any]]:
    for line in section.lines:
        trial, records = line
        row: dict[str, Any] = {"method": trial.method, "seeds": len(records)}
        labels = line.labels(section.test)
        if len({each.labels(section.test)["split"] for each in section.lines}) > 1:
            row["split"] = labels["split"]
        row["checkpoint"] = CHECKPOINT_WORDS.get(labels["checkpoint"], labels["checkpoint"])
        row |= {f"step {k}": value for k, value in enumerate(line.adaptation(section.test).values)}
        if len(records) > 1 and (first := line.steps(section.test)[1:2]):
            row["worst seed"] = significant(min(seed.mean for seed in first[0]))
        if section.test == MAIN_TEST:
            row["million steps"] = significant(fmean(record.env_steps for record in records) / 1e6)
            row["minutes"] = significant(fmean(record.seconds for record in records) / 60)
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
                worst = {"worst_seed": min(seed.mean for seed in line.steps(section.test)[step])}
                yield names | counts | value.columns() | worst | line.labels(section.test)


def _seed_rows(lines: Sequence[_Line]) -> Iterator[dict[str, Any]]:
    """A run that ends far below its own best has decayed."""
    for trial, records in lines:
        for record in records:
            main, scores = record.evaluations[MAIN_TEST], [score for _, score in record.validation]
            yield {
                "env": trial.env,
                "method": trial.method,
                "seed": record.settings["seed"],
                "checkpoint_iteration": main.checkpoint["iteration"],
                "best_validation": max(scores, default=None),
                "last_validation": scores[-1] if scores else None,
                **{f"{main.split}_step_{k}": step.mean for k, step in enumerate(main.steps)},
            }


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
    learning = {
        each.title.rpartition(": ")[0]: [line.learning() for line in each.lines] for each in main
    }
    figure = curves_figure(learning, "environment steps", "training return after adapting")
    save_figure(figure, folder / "learning.png")

    routes: dict[str, dict[str, list[Any]]] = defaultdict(dict)
    for title, test, lines in sections:
        for trial, records in lines:
            if trial.method in study.paths and (own := records[0].evaluations[test].routes):
                routes[title][trial.method] = [(route.goal, route.positions) for route in own]
    if routes:
        save_figure(routes_figure(routes), folder / "paths.png")
