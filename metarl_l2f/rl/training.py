"""Training an RL run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from metarl_l2f.common.errors import UserError
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.rl.algorithm import REPLAY, State
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.evaluation import validation_return
from metarl_l2f.rl.iteration import run_iteration
from metarl_l2f.rl.results import Results, write_evaluation
from metarl_l2f.rl.setup import Setup, open_setup
from metarl_l2f.runs.checkpoints import Checkpoint, Progress
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.runs.metrics import Row
from metarl_l2f.runs.outputs import Place
from metarl_l2f.runs.replay_files import read_parts, remove_old_parts, write_new_parts
from metarl_l2f.runs.resuming import check_request, claimed_folder, origin_from_here
from metarl_l2f.runs.training import Training

log = logging.getLogger(__name__)

# Below this share of episodes with any reward, most tasks' batches hold nothing to adapt on.
FEW_REWARDED = 0.05


class RlTraining(Training[Config]):
    validation_key = "return_validation"

    def __init__(self, setup: Setup, folder: RunFolder, untrained: State) -> None:
        self.setup, self._has_warned = setup, False
        super().__init__(setup.config, folder, setup.origin, untrained)

    def _restored(self, untrained: State, checkpoint: Checkpoint[Config]) -> State:
        state = self.setup.state_of(checkpoint)
        if REPLAY in state:
            state[REPLAY] = read_parts(self.folder, checkpoint.progress)
        return state

    def _iterate(self, iteration: int) -> tuple[State, Row]:
        state, metrics = run_iteration(self.setup, self._state, iteration)
        row = {"iteration": iteration, **metrics}
        row["env_steps"] += self.progress.env_steps
        if row["rewarded"] < FEW_REWARDED and not self._has_warned:
            _warn_of_few_rewards(row)
            self._has_warned = True
        return state, row

    def _validate(self) -> Row:
        return {self.validation_key: validation_return(self.setup, self._state)}

    def _save_others(self, previous: State, row: Row, progress: Progress) -> Progress:
        oldest = min(map(int, self._state.get(REPLAY, ())), default=None)
        progress = progress.model_copy(update={"replay_from": oldest})
        if progress.best_training is not None and row["return_post"] <= progress.best_training:
            return progress
        sampled = self.setup.algorithm.state_that_sampled(previous, self._state)
        self._save("best_training", self.progress, _without_replay(sampled))
        return progress.model_copy(update={"best_training": row["return_post"]})

    def _save_last(self, progress: Progress) -> None:
        write_new_parts(self.folder, self._state.get(REPLAY, {}), self.progress)
        self._save("last", progress, self._weights())
        remove_old_parts(self.folder, progress)

    def _weights(self) -> State:
        return _without_replay(self._state)

    def _write_evaluation(self, checkpoint: Checkpoint[Config], place: Place) -> Results:
        return write_evaluation(self.setup, checkpoint, place)


@contextmanager
def open_training(config: Config) -> Iterator[RlTraining]:
    """Everything that can be refused is, before a folder is made or changed."""
    checkpoint = check_request(config)
    with open_setup(config) as setup:
        origin_from_here(checkpoint, config, setup.origin)
        setup.check_training_fits()
        if not checkpoint:
            _examine(setup)
        if config.eval.after_training:
            setup.check_evaluation_fits()
            # Drawn only to find out now whether a user's environment can supply them.
            setup.rollouts.sample_tasks(config.eval.tasks, config.eval.key)
        state = setup.initial_state()
        if not checkpoint:
            setup.algorithm.rehearse(state, setup.rollouts)
        with claimed_folder(config) as folder:
            yield RlTraining(setup, folder, state)


def _without_replay(state: State) -> State:
    return {name: part for name, part in state.items() if name != REPLAY}


def _examine(setup: Setup) -> None:
    """What only the built environment can show."""
    config = setup.config
    spreads = {
        "policy.initial_std": config.policy.initial_std != PolicySettings().initial_std,
        "policy.min_std": config.policy.min_std != PolicySettings().min_std,
        "eval.later_std": config.eval.later_std,
    }
    if setup.rollouts.info.spaces.choices and (key := next(filter(spreads.get, spreads), None)):
        raise UserError(
            f"{key} would change nothing: it applies only to continuous actions. Leave it out."
        )
    for warning in setup.rollouts.examine(config.train.tasks):
        log.warning(warning)


def _warn_of_few_rewards(row: Row) -> None:
    log.warning(
        f"{row['rewarded']:.1%} of iteration {row['iteration']}'s episodes earned "
        "any reward, and a task without one gives no gradient. Use a shaped reward if the "
        "environment has one, or raise train.episodes, env.horizon or policy.initial_std."
    )
