"""Instances of a user's environment, and its own methods for tasks."""

import copy
import pkgutil
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import gymnasium
import numpy as np

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.streams import Split
from metarl_l2f.common.user_code import blamed_on
from metarl_l2f.envs import watchdog
from metarl_l2f.envs.family import Task, task_identity
from metarl_l2f.envs.gym.config import GymOptions
from metarl_l2f.envs.gym.seeding import Env

# The first method that an environment has supplies the split. Validation never sees test tasks.
TASK_SOURCES: dict[Split, tuple[str, ...]] = {
    "train": ("sample_tasks",),
    "validation": ("sample_validation_tasks", "sample_tasks"),
    "test": ("sample_test_tasks", "sample_tasks"),
}
TASK_SETTERS = ("set_task", "reset_task")
# How Gymnasium's own wrappers fail on an environment that was written for Gym.
OLD_API_SIGNS = (
    "expected 5, got 4",
    "unexpected keyword argument 'seed'",
    "unexpected keyword argument 'options'",
    "must inherit from the gymnasium.Env",
)
OLD_API = (
    "That is the old Gym API. In Gymnasium, reset(seed, options) returns (observation, info), and "
    "step returns five values. Update it, or wrap it in shimmy.GymV21CompatibilityV0."
)

Make = Callable[..., Env]
"""A new instance, given any further arguments for its constructor."""


def make_env(settings: GymOptions, /, **arguments: Any) -> Env:
    watchdog.beat()
    arguments = copy.deepcopy(settings.kwargs | arguments)
    try:
        with blamed_on(f"Creating the environment {settings.id}"):
            env = gymnasium.make(
                settings.id, settings.horizon, disable_env_checker=True, **arguments
            )
    except UserError as error:
        if "render_mode" in str(error):
            fix = "To be filmed, it must accept render_mode='rgb_array' and define render()."
        elif any(sign in str(error) for sign in OLD_API_SIGNS):
            fix = OLD_API
        else:
            fix = "Check env.id and env.kwargs. Modules are found from the working directory."
        raise UserError(f"{error}\n{fix}") from error
    for name in settings.wrappers or ():
        with blamed_on(f"env.wrappers has {name}, which, imported and called as (env),"):
            env = pkgutil.resolve_name(name)(env)
        if not isinstance(env, gymnasium.Env):
            raise UserError(f"env.wrappers has {name}, which gave no Gymnasium environment.")
    return env


class OwnTasks:
    """Those of an environment that has `sample_tasks` and `set_task`."""

    def __init__(self, env: Env, name: str) -> None:
        self._name = name
        self._method(env, TASK_SOURCES["train"])
        self._method(env, TASK_SETTERS)
        self.held_out_splits = tuple(
            split for split in TASK_SOURCES if env.has_wrapper_attr(f"sample_{split}_tasks")
        )

    def sample(self, env: Env, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        env.unwrapped.np_random = rng
        tasks = list(self._method(env, TASK_SOURCES[split])(count))
        if len(tasks) != count:
            raise UserError(
                f"{self._name} gave {len(tasks)} {split} tasks when asked for {count}. "
                "Return as many as asked for, with repeats if there are too few."
            )
        return tasks

    def instance_for(self, env: Env, task: Task) -> Env:
        return env

    def start(self, env: Env, task: Task, seed: int) -> Any:
        """What `reset` returns, on this task."""
        self._method(env, TASK_SETTERS)(copy.deepcopy(task))  # a copy, since it may be changed
        as_set, result = _snapshot(env), env.reset(seed=seed)
        if _snapshot(env) != as_set:
            raise UserError(
                f"{self._name} changes its task in reset(), so there is nothing to adapt to. "
                "Keep the task until set_task is called again."
            )
        return result

    def _method(self, env: Env, names: Sequence[str]) -> Callable[..., Any]:
        """The method of the outermost layer that defines it, be that a wrapper or the core."""
        for name in names:
            if env.has_wrapper_attr(name):
                return env.get_wrapper_attr(name)
        raise UserError(
            f"{self._name} has no {' or '.join(names)} method. Say what differs between tasks, "
            "as in env.vary.length=[0.1,2.0], or give it sample_tasks(n), which returns n tasks, "
            "and set_task(task)."
        )


def _snapshot(env: Env) -> Hashable:
    if env.has_wrapper_attr("get_task"):
        return task_identity(env.get_wrapper_attr("get_task")())
    return None
