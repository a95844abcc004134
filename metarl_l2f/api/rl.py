"""Training, loading, adapting and acting from Python. Settings are the command line's keys."""

import os
from collections.abc import Callable
from typing import Any

from metarl_l2f.api.agent import Agent
from metarl_l2f.api.stored_run import Choices, StoredRun
from metarl_l2f.common.errors import UserError
from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL
from metarl_l2f.rl.adapting import adapt_to_episodes, adapt_to_task
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.evaluation import state_to_evaluate
from metarl_l2f.rl.results import evaluate_checkpoint
from metarl_l2f.rl.setup import open_setup
from metarl_l2f.rl.training import open_training
from metarl_l2f.runs.labels import warn_of_changed_code
from metarl_l2f.runs.shipped import located

NO_TASK = object()  # since None can be a task


class Run(StoredRun[Config]):
    """A trained run. Get one from `train` or `load_run`."""

    def evaluate(self, settings: Choices | None = None) -> dict[str, Any]:
        """What `eval-rl` with these keys would write to returns.json. No file changes."""
        checkpoint, config = self._with(settings)
        with open_setup(config) as setup:
            return evaluate_checkpoint(setup, checkpoint)

    def sample_tasks(self, count: int) -> list[Any]:
        """Tasks from the evaluation's stream."""
        _, config = self._with({"eval.tasks": count})
        with open_setup(config) as setup:
            return setup.rollouts.sample_tasks(count, config.eval.key)

    def adapt(
        self, task: Any = NO_TASK, steps: int | None = None, *, episodes: Any = None
    ) -> Agent:
        """Adapt to one task as an evaluation does, by default for a step, or to logged episodes."""
        if (task is NO_TASK) == (episodes is None):
            raise UserError("Give adapt either a task or logged episodes, as episodes=...")
        checkpoint, config = self._with({"eval.steps": 1 if steps is None else steps})
        with open_setup(config) as setup:
            warn_of_changed_code(checkpoint, setup.origin.code)
            state = state_to_evaluate(setup, checkpoint)
            if episodes is None:
                return Agent(adapt_to_task(setup, state, task, config.eval.steps))
            return Agent(adapt_to_episodes(setup, state, episodes, steps))


def train(
    settings: Choices | None = None, callback: Callable[[dict[str, Any]], object] | None = None
) -> Run:
    """Do what `train-rl` does, silently. `callback` gets each row of metrics once it is saved."""
    config = training_config(RL, settings or {})
    with open_training(config) as training:
        training.run(lambda rows: list(map(callback, rows)) if callback else None)
        if config.eval.after_training:
            training.evaluate()
    machine = config.model_dump(include={"device", "workers", "gpu_tasks", "rollouts"})
    return load_run(training.folder.path, {**machine, "trust": True})


def load_run(path: str | os.PathLike[str], settings: Choices | None = None) -> Run:
    """Open a run's folder or a checkpoint file, with any of the keys that `eval-rl` takes."""
    return Run(RL, {**(settings or {}), "run": located(os.fspath(path)).absolute()})
