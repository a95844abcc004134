"""A user's Gymnasium environment as a task family, with one instance for each episode."""

from collections.abc import Iterator, Sequence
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
from metarl_l2f.envs.family import Array, FamilyInfo, Step, Task, TaskFamily
from metarl_l2f.envs.gym import probe
from metarl_l2f.envs.gym.config import GymOptions
from metarl_l2f.envs.gym.instances import OLD_API, OLD_API_SIGNS, Make, OwnTasks, make_env
from metarl_l2f.envs.gym.seeding import Env, layers, seed_globals, seed_own_generators
from metarl_l2f.envs.gym.vary import VariedTasks
from metarl_l2f.envs.opengl import MISSING_OPENGL
from metarl_l2f.envs.spaces import Spaces

SUCCESS_KEYS = ("success", "is_success")
# Their running moments are in no checkpoint, and differ between the instances of one run.
NORMALISERS = {
    "NormalizeObservation": "policy.observations=running, the default, standardises observations "
    "and keeps the moments in the checkpoint",
    "NormalizeReward": "advantages are standardised for each task, so a reward's scale does not "
    "matter, and policy.observations=running is our normaliser of observations",
}


def task_source(env: Env, settings: GymOptions, make: Make) -> OwnTasks | VariedTasks:
    name = f"The environment {settings.id}"
    with blamed_on(f"{name}, given the values of env.vary,"):
        return VariedTasks(env, name, settings, make) if settings.vary else OwnTasks(env, name)


class GymFamily(TaskFamily):
    """Seeds the global generators, which many environments use, so it belongs in a worker."""

    def __init__(self, settings: GymOptions, filming: bool) -> None:
        self._settings = settings
        self._filming = filming
        self._name = f"The environment {settings.id}"
        first = self._make()
        self._envs = [first]
        self._refuse_normalisers(first)
        with self._calling("giving its spaces"):
            spaces = Spaces(first.observation_space, first.action_space)
            cloudpickle.dumps(spaces)  # as they have to reach the trainer
        self._tasks = task_source(first, settings, self._make)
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
            held_out_splits=self._tasks.held_out_splits,
        )

    def examine(self, tasks: int) -> list[str]:
        build = partial(GymFamily, self._settings, filming=False)
        return probe.examine(self, build, self._name, tasks, self._settings.stateful)

    def sample_tasks(self, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        env = self._envs[0]
        seed = int(rng.integers(2**32))
        seed_globals(seed)
        with self._calling("sampling tasks"):
            seed_own_generators(env, seed)
            tasks = self._tasks.sample(env, count, split, rng)
            cloudpickle.dumps(tasks)
        return tasks

    def reset(
        self, tasks: Sequence[Task], episodes: int, rngs: Sequence[np.random.Generator]
    ) -> Array:
        self._shape = (len(tasks), episodes)
        count = len(tasks) * episodes
        while len(self._envs) < count:
            self._envs.append(self._make())
        for index, env in enumerate(self._envs[:count]):
            self._envs[index] = self._tasks.instance_for(env, tasks[index // episodes])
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

    def _make(self, **arguments: Any) -> Env:
        # Constructors that draw a set of tasks or a layout must agree in every process.
        seed_globals(0)
        filming = {"render_mode": "rgb_array"} if self._filming else {}
        return make_env(self._settings, **arguments, **filming)

    def _start(self, index: int, task: Task, seed: int) -> None:
        env = self._envs[index]
        watchdog.beat()
        # For a set_task that draws, and a reset that does not pass its seed on.
        env.unwrapped.np_random = np.random.default_rng([seed, 1, 1])
        seed_own_generators(env, seed)
        result = self._tasks.start(env, task, seed)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise UserError(f"{self._name} did not return a pair from reset. {OLD_API}")
        self._observations[index] = self.info.spaces.flatten(result[0])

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
