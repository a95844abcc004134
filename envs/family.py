"""What a task family is: a distribution of tasks, and a batch of episodes stepped as arrays."""

import io
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, NamedTuple, Self, TypeVar

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from metarl_l2f.common.streams import SPLITS, Split
from metarl_l2f.envs.spaces import Spaces

Array = NDArray[Any]
Task = Any
Name = TypeVar("Name")

# From this many values an array is compared by its bytes, which is quicker.
LARGE_TASK = 1000


@dataclass(frozen=True)
class FamilyInfo:
    """What an algorithm needs to know of a family that may live in another process."""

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
    is_deterministic: bool = False
    """The task and the actions decide a whole episode."""

    @property
    def step_bytes(self) -> int:
        """Of one stored step: observation, action, and four scalars."""
        return 4 * (self.spaces.features + self.spaces.action_size + 4)


class SimulatorError(Exception):
    """A simulator is in a state that only a new process can mend."""


class Step(NamedTuple):
    """One step of every episode. Each array starts with [task, episode]."""

    observations: Array
    rewards: Array
    terminated: Array
    truncated: Array
    infos: dict[str, Array]

    @classmethod
    def of_one(cls, observations: Array, reward: float, terminated: bool, **infos: float) -> Self:
        """For a batch of one episode, which only the horizon truncates."""
        ends = np.full((1, 1), terminated, bool), np.zeros((1, 1), bool)
        named = {name: np.full((1, 1), value, float) for name, value in infos.items()}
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

    def examine(self, tasks: int) -> list[str]:
        """Before training on batches of this many tasks: refuse, or give warnings."""
        return []

    def close(self) -> None:  # noqa: B027 (a family may hold nothing to release)
        """Release simulators and renderers."""


def in_turn(names: Sequence[Name], count: int, rng: np.random.Generator) -> list[Name]:
    """Each name equally often, but for a random remainder. Equal names stand together."""
    chosen = np.resize(rng.permutation(len(names)), count)
    return [names[index] for index in np.sort(chosen)]


def seeds_of(count: int, split: Split, rng: np.random.Generator) -> list[int]:
    """For tasks that a seed draws. No two splits share one."""
    return (len(SPLITS) * rng.integers(2**30, size=count) + SPLITS.index(split)).tolist()


def task_identity(task: Task) -> Hashable:
    """Equal for tasks that hold equal values, whatever arrays or objects hold them."""
    if isinstance(task, Mapping):
        return frozenset((name, task_identity(value)) for name, value in task.items())
    if isinstance(task, np.ndarray | np.generic) and task.dtype != object:
        task = np.asarray(task)
        return (
            task_identity(task.tolist()) if task.size < LARGE_TASK else (task.shape, task.tobytes())
        )
    if hasattr(task, "tolist"):  # a tensor
        return task_identity(task.tolist())
    if isinstance(task, list | tuple):
        return tuple(map(task_identity, task))
    if isinstance(task, str | bytes | int | float | None):
        return task if task == task else "nan"
    if is_dataclass(task) and not isinstance(task, type):
        return task_identity({field.name: getattr(task, field.name) for field in fields(task)})
    content = io.BytesIO()
    _ValuePickler(content).dump(task)
    return content.getvalue()


class _ValuePickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, part: Any) -> Any:
        """A tensor's own pickle holds its address."""
        if hasattr(part, "tolist") and not isinstance(part, type):
            return list, ([part.tolist()],)
        return super().reducer_override(part)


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
