"""Evaluate a supervised run on held-out tasks, before and after each adaptation step.

Keys that are not given keep the run's values.
"""

from metarl_l2f.cli import usage
from metarl_l2f.cli.display import show_results
from metarl_l2f.config.choices import stored_run
from metarl_l2f.config.kinds import SUPERVISED
from metarl_l2f.runs.outputs import run_place
from metarl_l2f.supervised.config import EvalSettings
from metarl_l2f.supervised.results import caption, terminal_table, write_evaluation
from metarl_l2f.supervised.setup import open_setup

KEYS = {
    "task=NAME task.root=DIR": "Another set, with this run's ways, shots and image size.",
    "task.KEY=VALUE": "Other tasks, such as task.shots=10.",
    "model.batch_norm=inductive": "Normalise the queries by the support set's statistics.",
}


def main(arguments: list[str]) -> int:
    keys = usage.STORED_RUN_KEYS | KEYS | dict(usage.key_entries(EvalSettings(), "eval."))
    choices, directory = usage.read_choices("eval-supervised", __doc__, keys, arguments)
    checkpoint, config = stored_run(SUPERVISED, choices, directory)
    place = run_place(checkpoint, config, "eval")
    with open_setup(config, trained=checkpoint.origin.data) as setup:
        results = write_evaluation(setup, checkpoint, place)
    show_results(caption(results), terminal_table(results), place.folder / "scores.png")
    return 0
