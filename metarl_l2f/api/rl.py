"""Training, loading, adapting and acting from Python. Settings are the command line's keys."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from metarl_l2f.api.stored_run import Choices, StoredRun
from metarl_l2f.common.errors import UserError
from metarl_l2f.common.user_code import blamed_on
from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.rl.algorithm import Actor
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.evaluation import stages, state_to_evaluate
from metarl_l2f.rl.results import evaluate_checkpoint
from metarl_l2f.rl.setup import open_setup
from metarl_l2f.rl.training import open_training
from metarl_l2f.rl.trajectories import Memory
from metarl_l2f.runs.labels import warn_of_changed_code
from metarl_l2f.runs.shipped import located


class Agent:
    """A policy that `Run.adapt` has adapted to one task."""

    def __init__(self, actor: Actor, spaces: Spaces, returns: list[float]) -> None:
        self._actor, self._spaces, self._starts = actor, spaces, True
        self._memory = actor.initial_memory((1, 1), spaces)
        self._awaits_reward = False
        self.returns = returns
        """The mean return before adapting, and after each step."""

    def act(self, observation: Any, rng: np.random.Generator | None = None) -> Any:
        """The likeliest action for one observation, or with `rng` a sample, as in evaluation."""
        if self._awaits_reward:
            raise UserError(
                "This agent has a memory, and learns from each reward. Between two calls of act, "
                "call agent.observe(reward, terminated or truncated)."
            )
        spaces, (carry, last_action, last_reward) = self._spaces, self._memory
        with blamed_on(f"Reading an observation of {spaces.observation}"):
            flat = spaces.flatten(observation).reshape(1, 1, spaces.features).astype(np.float32)
        noise = (
            spaces.noise(rng, 1, 1) if rng else np.zeros((1, 1, spaces.policy_outputs), np.float32)
        )
        starts = np.full((1, 1), self._starts)
        action, carry, _ = self._actor.act(carry, flat, last_action, last_reward, starts, noise)
        self._memory, self._awaits_reward = Memory(carry, action, last_reward), carry.size > 0
        return spaces.to_env(action[0])[0]

    def observe(self, reward: float, done: bool = False) -> None:
        """What the last action earned, and whether it ended the episode. Only a memory needs it."""
        with blamed_on("Reading the reward"):
            self._memory = self._memory._replace(reward=np.full((1, 1), reward, float))
        self._starts, self._awaits_reward = bool(done), False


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

    def adapt(self, task: Any, steps: int = 1) -> Agent:
        """Adapt to one task for this many steps, as an evaluation does."""
        checkpoint, config = self._with({"eval.steps": steps})
        if problem := config.env.task_problem(task):
            raise UserError(problem)
        with open_setup(config) as setup:
            warn_of_changed_code(checkpoint, setup.origin.code)
            returns = []
            for stage in stages(setup, state_to_evaluate(setup, checkpoint), [task]):
                returns.append(float(stage.trajectories.returns().mean()))
            return Agent(stage.actor, setup.rollouts.info.spaces, returns)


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
