"""A study's tables and figures, from the records that exist."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from metarl_l2f.experiments.differences import (
    Method,
    all_differences,
    conditions,
    write_differences,
)
from metarl_l2f.experiments.regret import Reference, Regrets, write_regrets
from metarl_l2f.experiments.seeds import WORST_NOTE, Seeds, mean_curve
from metarl_l2f.experiments.studies.plan import MAIN_TEST, Study, Trial, evaluation_key, words
from metarl_l2f.experiments.studies.records import Evaluation, Record, Step, is_finished
from metarl_l2f.experiments.studies.success import write_success
from metarl_l2f.reporting.intervals import Estimate, estimate, significant
from metarl_l2f.reporting.plots import (
    adaptation_figure,
    curves_figure,
    routes_figure,
    save_for_paper,
)
from metarl_l2f.reporting.tables import Table, latex_comments, markdown_text
from metarl_l2f.runs.checkpoints import CHECKPOINT_WORDS
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.labels import TASK_WORDS
from metarl_l2f.runs.outputs import Place, publishing
from metarl_l2f.supervised.results import METRIC_WORDS

NOTE = (
    "Means with a 95% Student-t interval across seeds, or for one seed across tasks. "
    f"{WORST_NOTE} Environment steps and minutes are those of training, for one run."
)


class _Line(NamedTuple):
    """A method's finished seeds on one environment or task."""

    trial: Trial
    records: list[Record]

    def evaluations(self, test: str) -> list[Evaluation]:
        return [record.evaluations[test] for record in self.records]

    def seeds(self, test: str) -> Seeds:
        own = self.evaluations(test)
        steps = [[step.model_dump(exclude_defaults=True) for step in one.steps] for one in own]
        return Seeds(steps, METRIC_WORDS.get(own[0].metric, own[0].metric))

    def labels(self, test: str) -> dict[str, str]:
        return {
            "split": _either(one.split for one in self.evaluations(test)),
            "distribution": _either(one.distribution for one in self.evaluations(test)),
            "checkpoint": _either(one.checkpoint["name"] for one in self.evaluations(test)),
        }


class _Section(NamedTuple):
    title: str
    test: str
    lines: list[_Line]

    @property
    def subject(self) -> str:
        """Its title, without the kind of tasks."""
        return self.title.rpartition(": ")[0]

    def evaluations(self) -> dict[str, list[Evaluation]]:
        return {line.trial.method: line.evaluations(self.test) for line in self.lines}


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
        stem, script = ("returns", "train_rl") if study.envs else ("scores", "train_supervised")
        write_atomically(folder / f"{stem}.md", "\n".join([*parts, _method_note(lines, script)]))
        write_atomically(folder / f"{stem}.csv", Table(list(_flat_rows(sections))).csv())
        write_atomically(folder / "seeds.csv", Table(list(_seed_rows(lines))).csv())
        blocks = [latex_comments(title) + table.latex() for title, table in tables.items()]
        write_atomically(folder / f"{stem}.tex", "\n".join([latex_comments(NOTE), *blocks]))
        _compare(sections, folder)
        _draw(study, sections, folder)
        write_success({section.subject: section.evaluations() for section in sections}, folder)
    return tables


def _sections(study: Study, trials: Sequence[Trial], out: Path) -> Iterator[_Section]:
    lines: dict[tuple[str, str], _Line] = {}
    for trial in trials:
        if record := Record.read(out, trial):
            lines.setdefault((trial.subject, trial.method), _Line(trial, [])).records.append(record)
    for name in study.subjects:
        if own := [lines[name, method] for method in study.lines if (name, method) in lines]:
            subject = _either(line.trial.heading for line in own)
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
        row |= (seeds := line.seeds(section.test)).cells()
        if totals := [one.total for one in line.evaluations(section.test) if one.total]:
            row[f"total of {totals[0].episodes} episodes"] = _across_seeds(totals)
        if successes := [step for step in seeds.steps() if "success" in step[0]]:
            shares = (fmean(seed["success"]["mean"] for seed in step) for step in successes)
            row["success, from step 0"] = ", ".join(f"{share:.1%}" for share in shares)
        if section.test == MAIN_TEST:
            if steps := [record.env_steps for record in records if record.env_steps]:
                row["million steps"] = significant(fmean(steps) / 1e6)
            row["minutes"] = significant(fmean(record.seconds for record in records) / 60)
            # A paper's steps need not take as many episodes as ours, so they stand apart.
            published = study.published.get(trial.subject, {}).get(trial.method)
            if isinstance(published, str):
                row["published"] = published
            elif published:
                row["published, from step 0"] = ", ".join(
                    "–" if x is None else str(x) for x in published
                )
        yield row


def _across_seeds(scores: Sequence[Step]) -> Estimate:
    """A lone seed has its interval across tasks."""
    return (
        estimate([one.mean for one in scores])
        if scores[1:]
        else Estimate(scores[0].mean, scores[0].ci95)
    )


def _flat_rows(sections: Sequence[_Section]) -> Iterator[dict[str, Any]]:
    for _, test, lines in sections:
        for line in lines:
            names = {
                line.trial.config.subject: _subject(line.trial),
                "test": test,
                "method": line.trial.method,
            }
            yield from (names | row | line.labels(test) for row in line.seeds(test).rows())


def _seed_rows(lines: Sequence[_Line]) -> Iterator[dict[str, Any]]:
    """A run that ends far below its own best has decayed."""
    for trial, records in lines:
        for record in records:
            main, scores = record.evaluations[MAIN_TEST], [score for _, score in record.validation]
            yield {
                trial.config.subject: _subject(trial),
                "method": trial.method,
                "seed": record.settings["seed"],
                "checkpoint_iteration": main.checkpoint["iteration"],
                "best_validation": (min if main.metric == "mse" else max)(scores, default=None),
                "last_validation": scores[-1] if scores else None,
                **{
                    f"episodes_step_{k}": step.episodes
                    for k, step in enumerate(main.steps)
                    if step.episodes is not None
                },
                **{f"{main.split}_step_{k}": step.mean for k, step in enumerate(main.steps)},
                **(Estimate.read(main.gain.model_dump()).columns("gain_") if main.gain else {}),
                **({"total": main.total.mean} if main.total else {}),
                **{name: control["mean"] for name, control in main.controls.items()},
            }


def _subject(trial: Trial) -> str:
    return trial.heading if trial.subject == "gym" else trial.subject


def _compare(sections: Sequence[_Section], folder: Path) -> None:
    """Methods are set against each other only where they were scored on the same tasks."""
    found, regrets = [], []
    for title, test, lines in sections:
        alike: dict[str, list[_Line]] = defaultdict(list)
        for line in lines:
            alike[repr(conditions(line.trial.tests[test].effective()))].append(line)
        for own in alike.values():
            methods = [Method(line.trial.method, line.seeds(test)) for line in own]
            found += all_differences(methods, {"tasks": title})
            for line, method in zip(own, methods, strict=True):
                if line.trial.config.effective().get("algo.baseline") == "oracle":
                    regrets.append(Regrets(title, Reference.of_oracle(method), methods))
                    break
    if found:
        write_differences(found, folder / "differences.csv")
    write_regrets(regrets, folder)


def _method_note(lines: Sequence[_Line], script: str) -> str:
    records = [record for line in lines for record in line.records]
    machines = sorted({f"{record.workers} core(s) of {record.cpu}" for record in records})
    # Indented, as a block of code that nothing in a command can close.
    commands = [
        " ".join([f"    python scripts/{script}.py", *_arguments(trial).splitlines()])
        for trial, _ in lines
    ]
    where = f"A run had {markdown_text(' or '.join(machines))}. Each line's first seed is:"
    return "\n".join([f"{NOTE} {where}", "", *commands, ""])


def _arguments(trial: Trial) -> str:
    """Without the place of the data, which is one machine's."""
    places = {key: "DIR" for key in trial.config.location_keys if key in trial.choices}
    return shlex.join(words(trial.choices | places))


def _draw(study: Study, sections: Sequence[_Section], folder: Path) -> None:
    panels = {
        title: [line.seeds(test).curve(line.trial.method) for line in lines]
        for title, test, lines in sections
    }
    metric = sections[0].lines[0].seeds(MAIN_TEST).metric
    save_for_paper(adaptation_figure(panels, metric), folder / "adaptation")
    learning = {
        section.subject: [
            mean_curve(trial.method, [r.curve for r in own]) for trial, own in section.lines
        ]
        for section in sections
        if section.test == MAIN_TEST
    }
    progress = "environment steps" if study.envs else "iterations"
    figure = curves_figure(learning, progress, f"training {metric} after adapting")
    save_for_paper(figure, folder / "learning")

    routes: dict[str, dict[str, list[Any]]] = defaultdict(dict)
    for title, test, lines in sections:
        for trial, records in lines:
            if trial.method in study.paths and (own := records[0].evaluations[test].routes):
                routes[title][trial.method] = [(route.goal, route.positions) for route in own]
    if routes:
        save_for_paper(routes_figure(routes), folder / "paths")
