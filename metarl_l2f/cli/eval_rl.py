"""Evaluate a run on held-out tasks, before and after each adaptation step.

Keys that are not given keep the run's values.
"""

from pathlib import Path

from metarl_l2f.cli import usage
from metarl_l2f.cli.display import show_results, show_table
from metarl_l2f.config.choices import stored_run
from metarl_l2f.config.kinds import RL
from metarl_l2f.reporting.intervals import Estimate
from metarl_l2f.reporting.tables import Table
from metarl_l2f.rl.config import EvalSettings
from metarl_l2f.rl.gain import verdict_lines
from metarl_l2f.rl.results import Results, caption, terminal_table, write_evaluation
from metarl_l2f.rl.setup import open_setup
from metarl_l2f.rl.success import SUCCESS_NOTE, success_rates, success_rows
from metarl_l2f.runs.outputs import run_place


def main(arguments: list[str]) -> int:
    keys = usage.STORED_RL_KEYS | dict(usage.key_entries(EvalSettings(), "eval."))
    choices, directory = usage.read_choices("eval-rl", __doc__, keys, arguments)
    checkpoint, config = stored_run(RL, choices, directory)
    place = run_place(checkpoint, config, "eval")
    with open_setup(config) as setup:
        results = write_evaluation(setup, checkpoint, place)
    show_returns(results, place.folder)
    return 0


def show_returns(results: Results, folder: Path) -> None:
    show_results(caption(results), terminal_table(results), folder / "returns.png")
    if total := results["total"]:
        print(f"Total return of the first {total['episodes']} episodes: {Estimate.read(total)}")
    for line in verdict_lines(results):
        print(line)
    if rates := success_rates(results):
        print(f"\n{SUCCESS_NOTE} draws of the tasks")
        show_table(Table(success_rows(rates)))
        print(f"Figure: {folder / 'success.png'} (with success.csv)")
