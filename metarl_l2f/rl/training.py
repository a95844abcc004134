"""The training loop: iterate, validate, log and save."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from metarl_l2f.errors import UserError, require_extra
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.evaluation import validation_return
from metarl_l2f.rl.iteration import Metrics, meta_iteration
from metarl_l2f.rl.learner import Learner, open_learner
from metarl_l2f.rl.memory import check_evaluation_fits, check_training_fits
from metarl_l2f.rl.results import Results, write_evaluation
from metarl_l2f.rl.saved import Saved
from metarl_l2f.rl.state import State
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.runs.metrics import open_metrics
from metarl_l2f.runs.outputs import Place
from metarl_l2f.runs.resuming import (
    check_request,
    claimed_folder,
    origin_from_here,
    record_start,
    starting_point,
)
from metarl_l2f.runs.saved import Progress, Saver

log = logging.getLogger(__name__)

# Below this share of episodes with any reward, most tasks' batches hold nothing to adapt on.
FEW_REWARDED = 0.05


class Training:
    """A run in a folder that this process has locked."""

    def __init__(self, learner: Learner, folder: RunFolder, state: State) -> None:
        self.learner, self._config, self.folder = learner, learner.config, folder
        self._iterate = meta_iteration
        if self._config.algo.is_trained_jointly:
            from metarl_l2f.rl.joint import joint_iteration

            self._iterate = joint_iteration
        saved = starting_point(Saved, self._config, folder)
        self._state = state.restored(saved.tensors) if saved else state
        self.progress = saved.progress if saved else Progress()
        saver = Saver(folder, self._config, origin_from_here(saved, self._config, learner.origin))
        self._save = saver.save
        self._settings = record_start(saver, self.progress, self._state.tensors(), state.tensors())

    def run(self, callback: Callable[[Metrics], object]) -> None:
        done, config = self.progress.iteration, self._config
        warned = False
        with open_metrics(self.folder, done, config.log, self._settings) as write:
            for iteration in range(done + 1, config.train.iterations + 1):
                state, metrics = self._iterate(self.learner, self._state, iteration)
                metrics["env_steps"] += self.progress.env_steps
                row = {"iteration": iteration, **metrics, **self._validate(state, iteration)}
                write([row])
                self._advance(state, row)
                callback(row)
                if row["rewarded"] < FEW_REWARDED and not warned:
                    _warn_of_few_rewards(row)
                    warned = True

    def evaluate(self) -> Results:
        saved = Saved.load(self.folder.path, self._config.eval.checkpoint)
        return write_evaluation(self.learner, saved, Place(self.folder.path / "eval", "eval"))

    def _validate(self, state: State, iteration: int) -> Metrics:
        if not self._config.validates_at(iteration):
            return {}
        start = time.perf_counter()
        score = validation_return(self.learner, state)
        return {"return_validation": score, "validation_s": time.perf_counter() - start}

    def _advance(self, state: State, row: Metrics) -> None:
        """`last` is saved last: a run killed before that repeats the iteration and its saves."""
        before = self.progress
        counts = {key: row[key] for key in ("iteration", "env_steps")}
        after = before.model_copy(update=counts | {"beats_best": False})
        if self._config.ends_between_validations(after.iteration):
            beats = _beats(validation_return(self.learner, state), before.best_validation)
            after = after.model_copy(update={"beats_best": beats})
        if _beats(row["return_post"], before.best_training):
            # That return was earned by the weights before this update.
            scored = replace(self._state, embedding_mean_square=state.embedding_mean_square)
            self._save("best_training", before, scored.tensors())
            after = after.model_copy(update={"best_training": row["return_post"]})
        if _beats(row.get("return_validation"), before.best_validation):
            after = after.model_copy(update={"best_validation": row["return_validation"]})
            self._save("best_validation", after, state.tensors())
        if self._config.keeps_snapshot(after.iteration):
            self._save("snapshot", after, state.tensors())
        self._save("last", after, state.tensors())
        self._state, self.progress = state, after


@contextmanager
def open_training(config: Config) -> Iterator[Training]:
    """Everything that can be refused is, before a folder is made or changed."""
    saved = check_request(Saved, config)
    if config.algo.is_trained_jointly:
        require_extra("sb3", f"algo={config.algo.name}", "sb3_contrib")
    with open_learner(config) as learner:
        origin_from_here(saved, config, learner.origin)
        check_training_fits(learner)
        if not saved:
            _examine(learner)
        if config.eval.after_training:
            check_evaluation_fits(learner)
            # Drawn only to find out now whether a user's environment can supply them.
            learner.rollouts.sample_tasks(config.eval.tasks, config.eval.key)
        state = learner.initial_state()
        with claimed_folder(config) as folder:
            yield Training(learner, folder, state)


def _examine(learner: Learner) -> None:
    """What only the built environment can show."""
    config = learner.config
    if (
        learner.rollouts.info.spaces.choices
        and config.policy.initial_std != PolicySettings().initial_std
    ):
        raise UserError(
            "policy.initial_std would change nothing: it applies only to continuous actions. "
            "Leave it out."
        )
    for warning in learner.rollouts.examine(config.train.tasks):
        log.warning(warning)


def _warn_of_few_rewards(row: Metrics) -> None:
    log.warning(
        f"{row['rewarded']:.1%} of iteration {row['iteration']}'s episodes earned "
        "any reward, and a task without one gives no gradient. Use a shaped reward if the "
        "environment has one, or raise train.episodes, env.horizon or policy.initial_std."
    )


def _beats(score: float | None, best: float | None) -> bool:
    return score is not None and (best is None or score > best)
