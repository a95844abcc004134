"""Returns before and after each adaptation step, on held-out tasks."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from metarl_l2f.common.streams import Split
from metarl_l2f.envs.family import Array, Task, task_identity
from metarl_l2f.rl.algorithm import Stage, State
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.controls import Controls
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.scoring import scored_episodes
from metarl_l2f.rl.setup import Setup
from metarl_l2f.runs.checkpoints import Checkpoint
from metarl_l2f.runs.labels import Distribution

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
    controls: dict[str, Array]
    """[task] returns, by the control's name; NaN where a task has none."""


def state_to_evaluate(setup: Setup, checkpoint: Checkpoint[Config]) -> State:
    setup.check_evaluation_fits()
    return setup.state_of(checkpoint)


def stages(
    setup: Setup, state: State, tasks: Sequence[Task], first_task: int = 0
) -> Iterator[Stage]:
    """Those that an evaluation has for these tasks, if they were its own from `first_task` on."""
    settings = setup.config.eval
    key = settings.key.from_task(first_task)
    found = setup.algorithm.adapt(state, setup.rollouts, tasks, settings.episodes, key)
    return islice(found, settings.steps + 1)


def evaluate(setup: Setup, state: State, split: Split | None = None) -> Scores:
    """Training starts at iteration 1, so even the `train` split has episodes that it never saw."""
    settings = setup.config.eval
    key = Key(settings.seed, split) if split else settings.key
    sizes = settings.tasks, settings.episodes, settings.steps
    return score(setup, state, key, *sizes, controls=settings.controls and not split)


def distribution_of(setup: Setup, tasks: Sequence[Task]) -> Distribution:
    """A family's word is not enough: with few tasks, as two directions, all are trained on."""
    config, rollouts = setup.config, setup.rollouts
    if config.eval.split not in rollouts.info.held_out_splits:
        return "training"
    trained = {
        task_identity(task)
        for iteration in range(1, RECALLED_ITERATIONS + 1)
        for task in rollouts.sample_tasks(config.train.tasks, Key(config.seed, "train", iteration))
    }
    seen = [task_identity(task) in trained for task in tasks]
    return "training" if all(seen) else "partly held out" if any(seen) else "held out"


def validation_return(setup: Setup, state: State) -> float:
    """After adapting as in training, on the same tasks every time and in every run."""
    config = setup.config
    # A resumed run may change its evaluation, so that must not decide which weights are best.
    setup = setup.as_in_training()
    steps = config.algo.trained_steps(config)
    lanes, _ = config.algo.lanes_and_episodes(config, setup.rollouts.info.horizon)
    scores = score(setup, state, Key(0, "validation"), config.train.validation_tasks, lanes, steps)
    return float(scores.returns[:, -1].mean())


def score(
    setup: Setup, state: State, key: Key, count: int, lanes: int, steps: int, controls: bool = False
) -> Scores:
    tasks, info = setup.rollouts.sample_tasks(count, key), setup.rollouts.info
    size = min(MAX_BLOCK_TASKS, max(1, BLOCK_BYTES // (lanes * info.horizon * info.step_bytes)))
    returns, successes = np.zeros((2, count, steps + 1))
    episodes_used, reports_success = [0] * (steps + 1), False
    scored = Controls(setup, state, tasks, lanes, key) if controls and steps else None
    for first in range(0, count, size):
        block = slice(first, first + size)
        asked = tasks[block], lanes, key.from_task(first)
        found = setup.algorithm.adapt(state, setup.rollouts, *asked)
        for step, stage in enumerate(islice(found, steps + 1)):
            played = scored_episodes(setup, stage, *asked)
            returns[block, step] = played.returns().mean((1, 2))
            episodes_used[step] = stage.episodes_used
            if scored:
                scored.see(block, step, stage)
            if (succeeded := played.successes()) is not None:
                successes[block, step], reports_success = succeeded.mean((1, 2)), True
    shares = successes if reports_success else None
    return Scores(tasks, returns, shares, episodes_used, scored.returns if scored else {})
