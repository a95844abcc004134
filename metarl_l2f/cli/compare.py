"""Compare runs across seeds: their scores, their differences at equal episodes, and figures."""

from pathlib import Path

from metarl_l2f.cli import usage
from metarl_l2f.cli.display import show_table
from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import Settings
from metarl_l2f.config.overrides import parse_one
from metarl_l2f.experiments.comparison.report import compare
from metarl_l2f.runs.outputs import chosen_place

DEFAULT_OUT = "comparison"


class _Keys(Settings):
    out: str | None = None
    """Where the tables and figures go; by default comparison/."""
    optimum: float | None = None
    """The best possible mean return, for regret; by default an oracle's among the runs."""


def main(arguments: list[str]) -> int:
    parser = usage.Parser("compare", __doc__, words="PATH")
    paths = {
        "DIR": "A run's folder, a folder of runs such as a sweep's, or one evaluation's folder.",
        "FILE.csv": "Outside results, with the columns method, seed, episodes and return.",
    }
    parser.epilog = usage.section("arguments", paths | dict(usage.key_entries(_Keys())))
    words = parser.parse_intermixed_args(arguments).words
    named = [word for word in words if word.partition("=")[0] in _Keys.model_fields and "=" in word]
    if not (runs := [word for word in words if word not in named]):
        raise UserError("Name the runs to compare: one or more folders.")
    keys = _Keys.parse(parse_one(named))
    place = chosen_place(keys.out, Path(DEFAULT_OUT), "comparison")

    for table, note, warnings, files in compare(runs, place, keys.optimum):
        show_table(table)
        print(note, *(f"Warning: {warning}" for warning in warnings), sep="\n")
        print(f"Wrote {', '.join(file.name for file in files)} in {place.folder}")
    return 0
