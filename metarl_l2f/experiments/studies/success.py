"""A study's success rates: a table of every named task, and a figure against episodes used."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from metarl_l2f.experiments.studies.records import Evaluation
from metarl_l2f.reporting.plots import Curve, adaptation_figure, save_for_paper
from metarl_l2f.reporting.tables import Table, markdown_text
from metarl_l2f.rl.success import (
    SUCCESS_NOTE,
    Rates,
    across_seeds,
    flat_success_rows,
    success_rates,
    success_rows,
)
from metarl_l2f.runs.files import write_atomically

Methods = Mapping[str, Sequence[Evaluation]]
"""Each method's seeds."""


def write_success(sections: Mapping[str, Methods], folder: Path) -> None:
    """Nothing, unless an environment reports success for named tasks."""
    parts, flat, panels = [], [], defaultdict(list)
    for title, methods in sections.items():
        rows = []
        for method, seeds in methods.items():
            rates, names = _rates(seeds), {"method": method, "seeds": len(seeds)}
            rows += [names | row for row in success_rows(rates)]
            flat += [{"section": title} | names | row for row in flat_success_rows(rates)]
            for each in (one for one in rates if one.task == "all"):
                panels[f"{title}: {each.tasks} tasks"].append(
                    Curve(method, each.episodes, each.steps)
                )
        if rows:
            parts.append(f"## {markdown_text(title)}\n\n{Table(rows).markdown()}")
    if parts:
        note = f"{SUCCESS_NOTE} seeds, or for one seed across draws of the tasks.\n"
        write_atomically(folder / "success.md", "\n".join([*parts, note]))
        write_atomically(folder / "success.csv", Table(flat).csv())
        save_for_paper(adaptation_figure(panels, "success rate"), folder / "success")


def _rates(seeds: Sequence[Evaluation]) -> list[Rates]:
    results = [seed.model_dump() for seed in seeds]
    return across_seeds(results) if results[1:] else success_rates(results[0])
