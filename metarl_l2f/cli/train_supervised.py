"""Meta-train a few-shot regressor or classifier, then report its score after each step."""

from statistics import fmean

from metarl_l2f.cli import usage
from metarl_l2f.cli.display import progress, show_results
from metarl_l2f.cli.training import announced, train_command
from metarl_l2f.config.kinds import SUPERVISED
from metarl_l2f.reporting.intervals import significant
from metarl_l2f.runs.metrics import Row
from metarl_l2f.supervised.config import Config
from metarl_l2f.supervised.results import caption, terminal_table
from metarl_l2f.supervised.training import open_training


def main(arguments: list[str]) -> int:
    return train_command(SUPERVISED, __doc__, arguments, _train)


def _train(config: Config) -> None:
    train = config.train
    with open_training(config) as training, announced(SUPERVISED, config, training):
        with progress(training.progress.iteration, train.iterations) as show:
            training.run(lambda rows: show(rows[-1], _scores(rows)))
        if config.evaluates_after_training:
            results, figure = training.evaluate(), training.folder.path / "eval/scores.png"
            show_results(caption(results), terminal_table(results), figure)
        if config.task.name == "videos":
            run = f"run={training.folder.path}"
            print(f"Track with it: {usage.command_line('track', run, 'video=PATH', 'box=x,y,w,h')}")


def _scores(rows: list[Row]) -> str:
    metric = "mse" if "mse_post" in rows[-1] else "accuracy"
    words = f"{metric} {significant(fmean(row[f'{metric}_post'] for row in rows))}"
    validated = rows[-1].get(f"{metric}_validation")
    return words if validated is None else f"{words}, {significant(validated)} on validation"
