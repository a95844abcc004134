"""A user's Gymnasium environment as a task family, with one instance for each episode."""

import copy
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import cloudpickle
import gymnasium
import numpy as np

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.streams import Split
from metarl_l2f.common.user_code import blamed_on
from metarl_l2f.envs import watchdog
from metarl_l2f.envs.family import Array, FamilyInfo, Step, Task, TaskFamily, task_identity
from metarl_l2f.envs.gym import GymSettings, probe
from metarl_l2f.envs.gym.seeding import Env, layers, seed_globals, seed_own_generators
from metarl_l2f.envs.opengl import MISSING_OPENGL
from metarl_l2f.envs.spaces import Spaces

# The first method that an environment has supplies the split. Validation never sees test tasks.
TASK_SOURCES: dict[Split, tuple[str, ...]] = {
    "train": ("sample_tasks",),
    "validation": ("sample_validation_tasks", "sample_tasks"),
    "test": ("sample_test_tasks", "sample_tasks"),
}
TASK_SETTERS = ("set_task", "reset_task")
SUCCESS_KEYS = ("success", "is_success")
# Their running moments are in no checkpoint, and differ between the instances of one run.
NORMALISERS = {
    "NormalizeObservation": "policy.observations=running, the default, standardises observations "
    "and keeps the moments in the checkpoint",
    "NormalizeReward": "advantages are standardised for each task, so a reward's scale does not "
    "matter, and policy.observations=running is our normaliser of observations",
}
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


class GymFamily(TaskFamily):
    """Seeds the global generators, which many environments use, so it belongs in a worker."""

    def __init__(self, settings: GymSettings, filming: bool) -> None:
        self._settings = settings
        self._filming = filming
        self._name = f"The environment {settings.id}"
        # Constructors that draw a set of tasks or a layout must agree in every process.
        seed_globals(0)
        first = self._make()
        self._envs = [first]
        self._refuse_normalisers(first)
        with self._calling("giving its spaces"):
            spaces = Spaces(first.observation_space, first.action_space)
            cloudpickle.dumps(spaces)  # as they have to reach the trainer
        self._method(first, TASK_SOURCES["train"])
        self._method(first, TASK_SETTERS)
        horizon = settings.horizon or (first.spec and first.spec.max_episode_steps)
        if not horizon:
            raise UserError(
                f"{self._name} is registered without max_episode_steps. "
                "Give the length of an episode, such as env.horizon=100."
            )
        self.info = FamilyInfo(
            spaces,
            horizon,
            _pixel_scale(spaces.observation),
            step_seconds=1 / (first.metadata.get("render_fps") or 25),
            held_out_splits=tuple(
                split for split in TASK_SOURCES if first.has_wrapper_attr(f"sample_{split}_tasks")
            ),
        )

    def examine(self, tasks: int) -> list[str]:
        build = partial(GymFamily, self._settings, filming=False)
        return probe.examine(self, build, self._name, tasks, self._settings.stateful)

    def sample_tasks(self, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        env = self._envs[0]
        seed = int(rng.integers(2**32))
        seed_globals(seed)
        env.unwrapped.np_random = rng
        with self._calling("sampling tasks"):
            seed_own_generators(env, seed)
            tasks = list(self._method(env, TASK_SOURCES[split])(count))
            cloudpickle.dumps(tasks)
        if len(tasks) != count:
            raise UserError(
                f"{self._name} gave {len(tasks)} {split} tasks when asked for {count}. "
                "Return as many as asked for, with repeats if there are too few."
            )
        return tasks

    def reset(
        self, tasks: Sequence[Task], episodes: int, rngs: Sequence[np.random.Generator]
    ) -> Array:
        self._shape = (len(tasks), episodes)
        count = len(tasks) * episodes
        while len(self._envs) < count:
            seed_globals(0)
            self._envs.append(self._make())
        seed_globals(int(rngs[0].integers(2**32)))
        seeds = np.concatenate([rng.integers(2**31, size=episodes) for rng in rngs]).tolist()
        self._observations = np.empty((count, self.info.spaces.features), np.float32)
        self._running = list(range(count))
        with self._calling("in reset"):
            for index in self._running:
                self._start(index, tasks[index // episodes], seeds[index])
        return self._checked(self._observations, "an observation")

    def step(self, actions: Array) -> Step:
        count = len(self._observations)
        env_actions = self.info.spaces.to_env(actions.reshape(count, -1))
        rewards, success = np.zeros((2, count))
        terminated, truncated = np.zeros((2, count), bool)
        reports_success = False
        with self._calling("in step"):
            for index in self._running:
                watchdog.beat()
                result = self._envs[index].step(env_actions[index])
                if len(result) != 5:
                    raise UserError(
                        f"{self._name} returned {len(result)} values from step. {OLD_API}"
                    )
                observation, reward, ends, is_cut, info = result
                self._observations[index] = self.info.spaces.flatten(observation)
                rewards[index] = self._number(reward, "reward")
                terminated[index] = self._number(ends, "terminated")
                truncated[index] = self._number(is_cut, "truncated")
                if key := next((key for key in SUCCESS_KEYS if key in info), None):
                    success[index], reports_success = self._number(info[key], key), True
        ended = terminated | truncated
        self._running = [index for index in self._running if not ended[index]]
        return Step(
            self._checked(self._observations, "an observation"),
            self._checked(rewards, "a reward"),
            terminated.reshape(self._shape),
            truncated.reshape(self._shape),
            {"success": self._checked(success, "a success flag")} if reports_success else {},
        )

    def render(self) -> Array:
        try:
            with self._calling("in render"):
                picture = np.asarray(self._envs[0].render())
        except UserError as error:
            if "GL" in str(error):
                raise UserError(f"{error}\n{MISSING_OPENGL}") from error
            raise
        if picture.shape[2:] != (3,):
            raise UserError(f"{self._name} must render an array of shape (height, width, 3).")
        return picture.astype(np.uint8)

    def close(self) -> None:
        while self._envs:
            self._envs.pop().close()

    def _make(self) -> Env:
        kwargs: dict[str, Any] = copy.deepcopy(self._settings.kwargs)
        if self._filming:
            kwargs["render_mode"] = "rgb_array"
        watchdog.beat()
        try:
            with blamed_on(f"Creating the environment {self._settings.id}"):
                horizon = self._settings.horizon
                return gymnasium.make(
                    self._settings.id, horizon, disable_env_checker=True, **kwargs
                )
        except UserError as error:
            if "render_mode" in str(error):
                fix = "To be filmed, it must accept render_mode='rgb_array' and define render()."
            elif any(sign in str(error) for sign in OLD_API_SIGNS):
                fix = OLD_API
            else:
                fix = "Check env.id and env.kwargs. Modules are found from the working directory."
            raise UserError(f"{error}\n{fix}") from error

    def _start(self, index: int, task: Task, seed: int) -> None:
        env = self._envs[index]
        watchdog.beat()
        # For a set_task that draws, and a reset that does not pass its seed on.
        env.unwrapped.np_random = np.random.default_rng([seed, 1, 1])
        seed_own_generators(env, seed)
        self._method(env, TASK_SETTERS)(copy.deepcopy(task))  # a copy, since it may be changed
        task_as_set = _snapshot_of_task(env)
        result = env.reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise UserError(f"{self._name} did not return a pair from reset. {OLD_API}")
        if _snapshot_of_task(env) != task_as_set:
            raise UserError(
                f"{self._name} changes its task in reset(), so there is nothing to adapt to. "
                "Keep the task until set_task is called again."
            )
        self._observations[index] = self.info.spaces.flatten(result[0])

    def _method(self, env: Env, names: Sequence[str]) -> Callable[..., Any]:
        """The method of the outermost layer that defines it, be that a wrapper or the core."""
        for name in names:
            if env.has_wrapper_attr(name):
                return env.get_wrapper_attr(name)
        raise UserError(
            f"{self._name} has no {' or '.join(names)} method. For meta-RL, give it "
            "sample_tasks(n), which returns n tasks, and set_task(task)."
        )

    def _checked(self, values: Array, what: str) -> Array:
        if not np.isfinite(values).all():
            raise UserError(
                f"{self._name} returned {what} that is NaN or infinite. Check its reset and step."
            )
        return values.reshape(self._shape + values.shape[1:]).copy()

    def _number(self, value: Any, name: str) -> float:
        if isinstance(value, float | int | np.generic):
            return float(value)
        if (array := np.asarray(value, float)).size != 1:
            raise UserError(
                f"{self._name} returned {name} with shape {array.shape}. Return one number."
            )
        return array.item()

    def _refuse_normalisers(self, env: Env) -> None:
        for layer in layers(env):
            for name, ours in NORMALISERS.items():
                if (
                    isinstance(layer, getattr(gymnasium.wrappers, name))
                    and layer.update_running_mean
                ):
                    raise UserError(
                        f"{self._name} is wrapped in {name}, whose running moments no checkpoint "
                        f"holds, so a stored run would score differently. Remove it: {ours}."
                    )

    @contextmanager
    def _calling(self, doing: str) -> Iterator[None]:
        watchdog.beat()
        try:
            with blamed_on(f"{self._name}, {doing},"):
                yield
        except UserError as error:
            if any(sign in str(error) for sign in OLD_API_SIGNS):
                raise UserError(f"{error}\n{OLD_API}") from error
            raise


def _snapshot_of_task(env: Env) -> Hashable:
    if env.has_wrapper_attr("get_task"):
        return task_identity(env.get_wrapper_attr("get_task")())
    return None


def _pixel_scale(space: gymnasium.Space[Any]) -> Array:
    """1/255 for the features that come from 8-bit images, and 1 for the others."""
    if isinstance(space, gymnasium.spaces.Dict):
        return np.concatenate([_pixel_scale(part) for part in space.values()])
    if isinstance(space, gymnasium.spaces.Tuple):
        return np.concatenate([_pixel_scale(part) for part in space])
    is_image = (
        isinstance(space, gymnasium.spaces.Box)
        and space.dtype == np.uint8
        and space.high.max() > 127
    )
    return np.full(gymnasium.spaces.flatdim(space), 1 / 255 if is_image else 1.0)
