"""Returns before and after each adaptation step, on held-out tasks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from metarl_l2f.envs.family import Array, Task, task_identity
from metarl_l2f.rl.adapting import Adaptation
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.learner import Learner
from metarl_l2f.rl.memory import check_evaluation_fits, step_bytes
from metarl_l2f.rl.saved import Saved
from metarl_l2f.rl.state import State
from metarl_l2f.runs.labels import Distribution
from metarl_l2f.streams import Split

# Tasks are adapted a block at a time, so memory does not grow with their number.
BLOCK_BYTES = 20_000_000
MAX_BLOCK_TASKS = 100
# The tasks of this many iterations are drawn again, to see whether held-out ones are among them.
RECALLED_ITERATIONS = 25


class Scores(NamedTuple):
    tasks: Sequence[Task]
    returns: Array
    """[task, step] means over episodes."""
    successes: Array | None
    """[task, step] shares of episodes, if the environment reports success."""
    episodes_used: list[int]
    """For each step, the episodes of a task that its policy has learned from."""


def state_to_evaluate(learner: Learner, saved: Saved) -> State:
    """A checkpoint's state on the learner's device, if an evaluation's batch fits there."""
    check_evaluation_fits(learner)
    return learner.initial_state().restored(saved.tensors)


def evaluate(learner: Learner, state: State, split: Split | None = None) -> Scores:
    """Training starts at iteration 1, so even the `train` split has episodes that it never saw."""
    settings = learner.config.eval
    key = Key(settings.seed, split) if split else settings.key
    return score(learner, state, key, settings.tasks, settings.episodes, settings.steps)


def distribution_of(learner: Learner, tasks: Sequence[Task]) -> Distribution:
    """A family's word is not enough: with few tasks, as two directions, all are trained on."""
    config, rollouts = learner.config, learner.rollouts
    if config.eval.split not in rollouts.info.held_out_splits:
        return "training"
    trained = {
        task_identity(task)
        for iteration in range(1, RECALLED_ITERATIONS + 1)
        for task in rollouts.sample_tasks(config.train.tasks, Key(config.seed, "train", iteration))
    }
    seen = [task_identity(task) in trained for task in tasks]
    return "training" if all(seen) else "partly held out" if any(seen) else "held out"


def validation_return(learner: Learner, state: State) -> float:
    """After adapting as in training, on the same tasks every time and in every run."""
    train, steps = learner.config.train, learner.config.algo.inner_steps
    key = Key(0, "validation")
    scores = score(learner, state, key, train.validation_tasks, train.episodes, steps)
    return float(scores.returns[:, -1].mean())


def score(
    learner: Learner, state: State, key: Key, count: int, episodes: int, steps: int
) -> Scores:
    tasks = learner.rollouts.sample_tasks(count, key)
    task_bytes = episodes * learner.rollouts.info.horizon * step_bytes(learner)
    size = min(MAX_BLOCK_TASKS, max(1, BLOCK_BYTES // task_bytes))
    returns, successes = np.zeros((2, count, steps + 1))
    episodes_used, reports_success = [0] * (steps + 1), False
    for first in range(0, count, size):
        block = slice(first, first + size)
        adaptation = Adaptation(learner, state, tasks[block], episodes, key.from_task(first))
        for step, rollout in enumerate(adaptation.through(steps)):
            returns[block, step] = rollout.returns().mean(1)
            episodes_used[step] = adaptation.episodes_used
            if (succeeded := rollout.successes()) is not None:
                successes[block, step], reports_success = succeeded.mean(1), True
    return Scores(tasks, returns, successes if reports_success else None, episodes_used)
