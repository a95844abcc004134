"""Meta-train a policy, then report its return after each adaptation step."""

from metarl_l2f.cli import usage
from metarl_l2f.cli.display import progress, show_results
from metarl_l2f.cli.kinds import RL
from metarl_l2f.cli.training import announced, train_command
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.results import caption, terminal_table
from metarl_l2f.rl.training import open_training
from metarl_l2f.runs.metrics import Row


def main(arguments: list[str]) -> int:
    return train_command(RL, __doc__, arguments, _train)


def _train(config: Config) -> None:
    with open_training(config) as training, announced(RL, config, training):
        folder = training.folder.path
        with progress(training.progress.iteration, config.train.iterations) as show:
            training.run(lambda row: show(row, _returns(row)))
        if config.eval.after_training:
            results = training.evaluate()
            show_results(caption(results), terminal_table(results), folder / "eval/returns.png")
    print(f"Film it: {usage.command_line('render', f'run={folder}')}", flush=True)


def _returns(row: Row) -> str:
    return f"return {row['return_pre']:.1f} before, {row['return_post']:.1f} after"
