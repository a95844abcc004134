"""Compare runs: learning curves and scores per step, grouped by settings, across seeds."""

from pathlib import Path

from metarl_l2f.cli import usage
from metarl_l2f.cli.display import show_table
from metarl_l2f.common.errors import UserError
from metarl_l2f.config.overrides import parse_one
from metarl_l2f.experiments.comparison.report import compare
from metarl_l2f.runs.outputs import chosen_place

DEFAULT_OUT = "comparison"


def main(arguments: list[str]) -> int:
    parser = usage.Parser("compare", __doc__, words="DIR")
    keys = {
        "DIR": "A run's folder, or a folder of runs such as a sweep's.",
        f"out={DEFAULT_OUT}": "Where the tables and figures go.",
    }
    parser.epilog = usage.section("arguments", keys)
    words = parser.parse_intermixed_args(arguments).words
    runs = [word for word in words if not word.startswith("out=")]
    if not runs:
        raise UserError("Name the runs to compare: one or more folders.")
    choices = parse_one([word for word in words if word not in runs])
    place = chosen_place(choices.get("out"), Path(DEFAULT_OUT), "comparison")

    for table, note, warnings, files in compare(runs, place):
        show_table(table)
        print(note, *(f"Warning: {warning}" for warning in warnings), sep="\n")
        print(f"Wrote {', '.join(file.name for file in files)} in {place.folder}")
    return 0
