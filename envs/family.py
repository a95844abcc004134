"""What a task family is: a distribution of tasks, and a batch of episodes stepped as arrays."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.streams import Split

Array = NDArray[Any]
Task = Any


@dataclass(frozen=True)
class FamilyInfo:
    """What the learner needs to know of a family that may live in another process."""

    spaces: Spaces
    horizon: int
    observation_scale: Array
    """[feature] factors that bring the observations to about unit size."""
    step_seconds: float
    """How long a step lasts on film."""
    held_out_splits: tuple[Split, ...] = ("validation", "test")
    """The splits that training never draws from."""
    is_batched: bool = True
    """If not, `reset` is only ever given one task and one episode."""


class SimulatorError(Exception):
    """A simulator is in a state that only a new process can mend."""


class Step(NamedTuple):
    """One step of every episode. Each array starts with [task, episode]."""

    observations: Array
    rewards: Array
    terminated: Array
    truncated: Array
    extras: dict[str, Array]

    @classmethod
    def of_one(cls, observations: Array, reward: float, terminated: bool, **extras: float) -> Self:
        """For a batch of one episode, which only the horizon truncates."""
        ends = np.full((1, 1), terminated, bool), np.zeros((1, 1), bool)
        named = {name: np.full((1, 1), value, float) for name, value in extras.items()}
        return cls(observations, np.full((1, 1), reward, float), *ends, named)


class TaskFamily(ABC):
    """Nothing resets by itself: the caller ignores an episode's steps after its end."""

    info: FamilyInfo

    @abstractmethod
    def sample_tasks(self, count: int, split: Split, rng: np.random.Generator) -> list[Task]: ...

    @abstractmethod
    def reset(
        self, tasks: Sequence[Task], episodes: int, rngs: Sequence[np.random.Generator]
    ) -> Array:
        """Start episodes, with one generator a task. Returns [task, episode, feature]."""

    @abstractmethod
    def step(self, actions: Array) -> Step:
        """Apply the policy's unclipped [task, episode, action] outputs."""

    @abstractmethod
    def render(self) -> Array:
        """An RGB picture of the first episode of the first task."""

    def close(self) -> None:  # noqa: B027 (a family may hold nothing to release)
        """Release simulators and renderers."""


def in_turn(names: Sequence[str], count: int, rng: np.random.Generator) -> list[str]:
    """Each name equally often, but for a random remainder. Equal names stand together."""
    chosen = np.resize(rng.permutation(len(names)), count)
    return [names[index] for index in np.sort(chosen)]


def describe_task(task: Task) -> str:
    """A short label such as 'velocity=1.25'."""
    if isinstance(task, Mapping):
        return ", ".join(f"{name}={describe_task(value)}" for name, value in task.items())
    if isinstance(task, np.ndarray | np.generic):
        return describe_task(task.tolist())
    if isinstance(task, list | tuple):
        return f"({', '.join(describe_task(value) for value in task)})"
    if isinstance(task, float):
        return f"{task:.3g}"
    # The default repr holds an address, which would differ from one evaluation to the next.
    return type(task).__name__ if repr(task) == object.__repr__(task) else str(task)
