"""Episodes as they leave the environments: NumPy arrays on the CPU."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from metarl_l2f.envs.family import Array

TASK, LANE, EPISODE, TIME = range(4)


class Memory(NamedTuple):
    """[task, lane, ...]: all that passes from one of a lane's steps to the next."""

    carry: Array
    action: Array
    reward: Array

    def at(self, index: Any) -> "Memory":
        return Memory(*(array[index] for array in self))


@dataclass(frozen=True)
class Trajectories:
    """Arrays start with [task, lane, episode, time] unless noted, and count only within `mask`."""

    observations: Array
    actions: Array
    """As the actor gave them, unclipped."""
    rewards: Array
    mask: Array
    infos: dict[str, Array]
    """What the environment reported, such as `success`."""
    extras: dict[str, Array]
    """What the actor recorded."""
    terminated: Array
    """[task, lane, episode]: whether it reached a terminal state, after which there is no value."""
    final_observations: Array
    """[task, lane, episode, feature], after each episode's last step."""
    memory: Memory
    """After each lane's last step."""

    @property
    def truncated(self) -> Array:
        """[task, lane, episode]: whether a time limit cut it short, the horizon or its own."""
        return ~self.terminated

    @property
    def steps(self) -> int:
        return int(self.mask.sum())

    def returns(self) -> Array:
        """[task, lane, episode] undiscounted sums of rewards."""
        return self.rewards.sum(-1, dtype=np.float64, where=self.mask)

    def rewarded(self) -> Array:
        """[task, lane, episode]: whether any step had a reward other than zero."""
        return np.asarray(((self.rewards != 0) & self.mask).any(-1))

    def successes(self) -> Array | None:
        """[task, lane, episode]: whether any step reported success, if the environment does."""
        if "success" not in self.infos:
            return None
        return np.asarray(((self.infos["success"] > 0) & self.mask).any(-1))

    def last_steps(self) -> Array:
        """Marks each episode's last step."""
        return np.asarray(
            np.arange(self.mask.shape[TIME]) == self.mask.sum(TIME, keepdims=True) - 1
        )

    def next_observations(self) -> Array:
        """What each step led to."""
        following = np.roll(self.observations, -1, TIME)
        return np.where(
            self.last_steps()[..., None], self.final_observations[:, :, :, None], following
        )

    def path(self, task: int, lane: int) -> Array:
        """[time, feature] observations of a lane's last episode, the final one included."""
        last = task, lane, -1
        return np.vstack([self.observations[last][self.mask[last]], self.final_observations[last]])

    def of_tasks(self, tasks: slice) -> Self:
        def cut(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: array[tasks] for name, array in value.items()}
            return value.at(tasks) if isinstance(value, Memory) else value[tasks]

        return type(self)(**{name: cut(value) for name, value in vars(self).items()})

    @classmethod
    def join(cls, parts: Sequence[Self], axis: int) -> Self:
        """Along TASK, LANE or EPISODE, padded to the longest episode."""
        if len(parts) == 1:
            return parts[0]
        length = max(part.mask.shape[TIME] for part in parts)

        def padded(array: Array) -> Array:
            if array.shape[TIME] == length:
                return array
            longer = np.zeros((*array.shape[:TIME], length, *array.shape[TIME + 1 :]), array.dtype)
            longer[:, :, :, : array.shape[TIME]] = array
            return longer

        def of_steps(name: str) -> Array:
            return np.concatenate([padded(getattr(part, name)) for part in parts], axis)

        def named(field: str) -> dict[str, Array]:
            """A part that never reported an entry has zeros."""
            own = [(getattr(part, field), np.zeros_like(part.rewards)) for part in parts]
            return {
                name: np.concatenate([padded(one.get(name, zeros)) for one, zeros in own], axis)
                for name in dict.fromkeys(name for one, _ in own for name in one)
            }

        memories = [part.memory for part in parts]
        if axis != EPISODE:
            memories = [Memory(*(np.concatenate(one, axis) for one in zip(*memories, strict=True)))]
        return cls(
            observations=of_steps("observations"),
            actions=of_steps("actions"),
            rewards=of_steps("rewards"),
            mask=of_steps("mask"),
            infos=named("infos"),
            extras=named("extras"),
            terminated=np.concatenate([part.terminated for part in parts], axis),
            final_observations=np.concatenate([part.final_observations for part in parts], axis),
            memory=memories[-1],
        )
