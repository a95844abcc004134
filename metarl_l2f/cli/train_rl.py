"""Meta-train a policy, then report its return after each adaptation step."""

from metarl_l2f.cli import usage
from metarl_l2f.cli.display import progress
from metarl_l2f.cli.eval_rl import show_returns
from metarl_l2f.cli.training import announced, train_command
from metarl_l2f.config.kinds import RL
from metarl_l2f.reporting.intervals import significant
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.training import FEW_REWARDED, open_training
from metarl_l2f.runs.metrics import Row


def main(arguments: list[str]) -> int:
    return train_command(RL, __doc__, arguments, _train)


def _train(config: Config) -> None:
    with open_training(config) as training, announced(RL, config, training):
        folder = training.folder.path
        with progress(training.progress.iteration, config.train.iterations) as show:
            training.run(lambda rows: show(rows[-1], _returns(rows[-1])))
        if config.eval.after_training:
            show_returns(training.evaluate(), folder / "eval")
    print(f"Film it: {usage.command_line('render', f'run={folder}')}", flush=True)


def _returns(row: Row) -> str:
    text = (
        f"return {significant(row['return_pre'])} before, {significant(row['return_post'])} after"
    )
    if "return_validation" in row:
        text += f", {significant(row['return_validation'])} on validation"
    if "success_pre" in row and "success_post" in row:
        text += f"; success {row['success_pre']:.0%} before, {row['success_post']:.0%} after"
    if row["rewarded"] < FEW_REWARDED:
        text += f"; {row['rewarded']:.1%} of episodes rewarded"
    return text
