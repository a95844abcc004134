"""Random tabular MDPs, as in RL² (Duan et al.)."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete
from pydantic import Field

from metarl_l2f.common.settings import Count, Seed, Settings
from metarl_l2f.common.streams import Split
from metarl_l2f.envs.discrete import discrete_info, endless, one_hot, tiles_picture
from metarl_l2f.envs.family import Array, Step, Task, TaskFamily, seeds_of
from metarl_l2f.envs.settings import FamilySettings

# Mean rewards are normal around this, with a deviation of 1, and so is each reward around its mean.
MEAN_REWARD = 1.0
REMEMBERED_TASKS = 1024


class Mdp(NamedTuple):
    transitions: Array
    """[..., state, action, next state] probabilities."""
    rewards: Array
    """[..., state, action] means."""


class _Numbered(Settings):
    """{'mdp': 7}, with the seed that draws it"""

    mdp: Seed


class TabularSettings(FamilySettings):
    task_type, task_key = _Numbered, "mdp"

    name: Literal["tabular_mdp"] = "tabular_mdp"
    states: Annotated[Count, Field(le=50)] = 10
    """Every episode starts in the first."""
    actions: Annotated[Count, Field(ge=2, le=20)] = 5
    """In each state."""
    horizon: Count = 10
    """Steps in an episode."""

    @property
    def trial_episodes(self) -> int:
        return 10

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        return Tabular(self)

    def mdp(self, task: Task) -> Mdp:
        return _drawn(int(task["mdp"]), self.states, self.actions)

    def task_features(self, task: Task) -> list[float]:
        return np.concatenate([table.ravel() for table in self.mdp(task)]).tolist()


SETTINGS = (TabularSettings,)


@lru_cache(REMEMBERED_TASKS)  # each episode of a trial asks again
def _drawn(seed: int, states: int, actions: int) -> Mdp:
    rng, pairs = np.random.default_rng(seed), (states, actions)
    return Mdp(rng.dirichlet(np.ones(states), pairs), rng.normal(MEAN_REWARD, size=pairs))


class Tabular(TaskFamily):
    def __init__(self, settings: TabularSettings) -> None:
        self._settings = settings
        self.info = discrete_info(Discrete(settings.states), settings.actions, settings.horizon)

    def sample_tasks(self, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        return [{"mdp": seed} for seed in seeds_of(count, split, rng)]

    def reset(
        self, tasks: Sequence[Task], episodes: int, rngs: Sequence[np.random.Generator]
    ) -> Array:
        transitions, self._means = map(np.array, zip(*map(self._settings.mdp, tasks), strict=True))
        self._thresholds = transitions.cumsum(-1)[..., :-1]
        shape = self.info.horizon, episodes
        # [time, task, episode]
        self._luck = np.stack([rng.random(shape) for rng in rngs], axis=1)
        self._noise = np.stack([rng.standard_normal(shape) for rng in rngs], axis=1)
        self._states, self._time = np.zeros((len(tasks), episodes), int), 0
        return one_hot(self._states, self._settings.states)

    def step(self, actions: Array) -> Step:
        tasks, time = np.arange(len(self._states))[:, None], self._time % self.info.horizon
        pairs = tasks, self._states, actions.reshape(self._states.shape)
        rewards = self._means[pairs] + self._noise[time]
        self._states = (self._thresholds[pairs] <= self._luck[time, ..., None]).sum(-1)
        self._time += 1
        return endless(one_hot(self._states, self._settings.states), rewards)

    def render(self) -> Array:
        """A column for each state, with the agent above the mean reward of each action."""
        worth = (self._means[0].T / (3 + MEAN_REWARD)).clip(0, 1)
        return tiles_picture(np.pad(worth, ((1, 0), (0, 0))), (0, self._states[0, 0]))
