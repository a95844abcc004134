"""ML10's tasks as a batched family: one scene for each task in play."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from metarl_l2f.envs.family import Array, Step, Task
from metarl_l2f.envs.metaworld import MetaWorldSettings
from metarl_l2f.envs.metaworld.goals import ACTIONS, FEATURES, MetaWorldFamily
from metarl_l2f.envs.metaworld.rewards import RULES
from metarl_l2f.envs.metaworld.scene import Placed, Scene


class Batched(MetaWorldFamily):
    def __init__(self, settings: MetaWorldSettings, threads: int) -> None:
        super().__init__(settings)
        self._threads = threads
        self._placed: dict[tuple[str, str, int], Placed] = {}
        self._scenes: dict[str, Scene] = {}

    def reset(
        self, tasks: Sequence[Task], episodes: int, rngs: Sequence[np.random.Generator]
    ) -> Array:
        self._playing, self._shape = defaultdict[str, list[int]](list), (len(tasks), episodes)
        for index, task in enumerate(tasks):
            self._playing[task["name"]].append(index)
        self._filmed, self._filmed_env = tasks[0], None
        observations = np.empty((*self._shape, FEATURES), np.float32)
        for name, indices in self._playing.items():
            goals = [self._place(tasks[index]) for index in indices for _ in range(episodes)]
            seen = self._scene(name, len(goals)).reset(goals)
            observations[indices] = seen.reshape(-1, episodes, FEATURES)
        return observations

    def step(self, actions: Array) -> Step:
        actions, episodes = actions.clip(-1, 1), self._shape[1]
        observations = np.empty((*self._shape, FEATURES), np.float32)
        outcomes = np.empty((2, *self._shape))
        for name, indices in self._playing.items():
            scene = self._scenes[name]
            seen = scene.step(actions[indices].reshape(-1, ACTIONS))
            observations[indices] = seen.reshape(-1, episodes, FEATURES)
            outcomes[:, indices] = np.reshape(RULES[name].outcome(scene), (2, -1, episodes))
        never = np.zeros(self._shape, bool)
        return Step(observations, outcomes[0], never, never, {"success": outcomes[1]})

    def render(self) -> Array:
        if self._filmed_env is None:  # a reset puts the goal's furniture into the model
            self._filmed_env = self._env_at(self._filmed)
            self._filmed_env.reset()
        return self._picture(self._filmed_env, self._scenes[self._filmed["name"]].batch.qpos[0])

    def _place(self, task: Task) -> Placed:
        """A reset is as slow as 150 steps, and always gives a goal the same start."""
        if (key := (task["name"], task["split"], task["goal"])) not in self._placed:
            self._placed[key] = Placed.by_reset(self._env_at(task), RULES[task["name"]].landmark)
        return self._placed[key]

    def _scene(self, name: str, episodes: int) -> Scene:
        if name not in self._scenes or self._scenes[name].batch.nsim != episodes:
            tracked = RULES[name].tracked
            self._scenes[name] = Scene(self._envs[name], tracked, episodes, self._threads)
        return self._scenes[name]
