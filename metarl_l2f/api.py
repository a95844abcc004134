"""Training, loading, adapting and acting from Python. Settings are the command line's keys."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from metarl_l2f.cli.configure import for_stored_run, for_training
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.errors import UserError
from metarl_l2f.policies.policy import Policy
from metarl_l2f.rl.adapting import Adaptation
from metarl_l2f.rl.evaluation import state_to_evaluate
from metarl_l2f.rl.learner import open_learner
from metarl_l2f.rl.results import evaluate_saved
from metarl_l2f.rl.rollouts.sampler import Actor
from metarl_l2f.rl.training import open_training
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.runs.labels import warn_of_changed_code
from metarl_l2f.runs.metrics import read_metrics
from metarl_l2f.runs.shipped import located
from metarl_l2f.user_code import blamed_on

Choices = Mapping[str, Any]


class Agent:
    """A policy that `Run.adapt` has adapted to one task."""

    def __init__(self, policy: Policy, spaces: Spaces, actor: Actor, returns: list[float]) -> None:
        self._policy, self._spaces, self._normaliser = policy, spaces, actor.normaliser
        self._weights = {name: torch.tensor(weight) for name, weight in actor.weights.items()}
        self.returns = returns
        """The mean return before adapting, and after each step."""

    def act(self, observation: Any, rng: np.random.Generator | None = None) -> Any:
        """The likeliest action for one observation, or with `rng` a sample, as in evaluation."""
        with blamed_on(f"Reading an observation of {self._spaces.observation}"):
            flat = self._spaces.flatten(observation).reshape(1, 1, self._spaces.features)
        with torch.inference_mode():
            distribution = self._policy(self._weights, torch.from_numpy(self._normaliser(flat)))
            if rng is None:
                action = distribution.mode()
            else:
                action = distribution.sample(torch.from_numpy(self._policy.noise(rng, 1, 1)))
        return self._spaces.to_env(action[0].numpy())[0]


class Run:
    """A trained run. Get one from `train` or `load_run`."""

    def __init__(self, choices: Choices) -> None:
        self._choices = choices
        saved, config = for_stored_run(choices)
        self.path: Path = saved.folder.path
        """The run's folder."""
        self.settings: dict[str, Any] = config.plain()
        """The resolved settings, nested as in config.yaml."""
        self.checkpoint: dict[str, Any] = saved.description
        """The `name` and `iteration` of the weights that evaluating and adapting use."""

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """The rows of metrics.jsonl."""
        return read_metrics(RunFolder(self.path).metrics_file)

    def evaluate(self, settings: Choices | None = None) -> dict[str, Any]:
        """What `eval-rl` with these keys would write to returns.json. No file changes."""
        saved, config = for_stored_run({**self._choices, **(settings or {})})
        with open_learner(config) as learner:
            return evaluate_saved(learner, saved)

    def sample_tasks(self, count: int) -> list[Any]:
        """Tasks from the evaluation's stream."""
        _, config = for_stored_run({**self._choices, "eval.tasks": count})
        with open_learner(config) as learner:
            return learner.rollouts.sample_tasks(count, config.eval.key)

    def adapt(self, task: Any, steps: int = 1) -> Agent:
        """Take gradient steps on one task, each on `eval.episodes` fresh episodes."""
        saved, config = for_stored_run({**self._choices, "eval.steps": steps})
        if problem := config.env.task_problem(task):
            raise UserError(problem)
        with open_learner(config) as learner:
            warn_of_changed_code(saved, learner.origin.code)
            state, key = state_to_evaluate(learner, saved), config.eval.key
            adaptation = Adaptation(learner, state, [task], config.eval.episodes, key)
            returns = [float(rollout.returns().mean()) for rollout in adaptation.through(steps)]
            policy, spaces = learner.method.policy, learner.rollouts.info.spaces
            return Agent(policy, spaces, adaptation.actor, returns)


def train(
    settings: Choices | None = None, callback: Callable[[dict[str, Any]], object] | None = None
) -> Run:
    """Do what `train-rl` does, silently. `callback` gets each row of metrics once it is saved."""
    config = for_training(settings or {})
    with open_training(config) as training:
        training.run(callback or (lambda row: None))
        if config.eval.after_training:
            training.evaluate()
    machine = config.model_dump(include={"device", "workers", "rollouts"})
    return load_run(training.folder.path, {**machine, "trust": True})


def load_run(path: str | os.PathLike[str], settings: Choices | None = None) -> Run:
    """Open a run's folder or a checkpoint file, with any of the keys that `eval-rl` takes."""
    return Run({**(settings or {}), "run": located(os.fspath(path)).absolute()})
