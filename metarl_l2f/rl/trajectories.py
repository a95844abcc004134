"""Episodes as they leave the environments: NumPy arrays on the CPU."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from metarl_l2f.envs.family import Array

STEP_ARRAYS = ("inputs", "actions", "log_probs", "rewards", "mask")
EPISODE_ARRAYS = ("terminated", "final_inputs")


@dataclass(frozen=True)
class Trajectories:
    """Arrays start with [task, episode, time] unless noted. Outside `mask` they mean nothing."""

    inputs: Array
    """The observations, as the normaliser gave them to the policy."""
    actions: Array
    """Unclipped samples."""
    log_probs: Array
    """Of those actions, under the policy that sampled them."""
    rewards: Array
    mask: Array
    terminated: Array
    """[task, episode]: whether it reached a terminal state, after which there is no value."""
    final_inputs: Array
    """[task, episode, feature]: the observation after each episode's last step."""
    extras: dict[str, Array]

    @property
    def truncated(self) -> Array:
        """[task, episode]: whether a time limit cut it short, be that the horizon or its own."""
        return ~self.terminated

    @property
    def steps(self) -> int:
        return int(self.mask.sum())

    def returns(self) -> Array:
        """[task, episode] undiscounted sums of rewards."""
        return self.rewards.sum(-1, dtype=np.float64, where=self.mask)

    def relative_rewards(self) -> Array:
        """[task] mean rewards of a step, standardised over the steps of all tasks."""
        real = self.rewards[self.mask].astype(np.float64)
        means = self.rewards.mean((1, 2), dtype=np.float64, where=self.mask)
        return (means - real.mean()) / (real.std() + 1e-8)

    def rewarded(self) -> Array:
        """[task, episode]: whether any step had a reward other than zero."""
        return np.asarray(((self.rewards != 0) & self.mask).any(-1))

    def real_inputs(self) -> Iterator[Array]:
        """[sample, feature] for each task, without the padding."""
        return (inputs[mask] for inputs, mask in zip(self.inputs, self.mask, strict=True))

    def successes(self) -> Array | None:
        """[task, episode]: whether any step reported success, if the environment reports it."""
        if "success" not in self.extras:
            return None
        return np.asarray(((self.extras["success"] > 0) & self.mask).any(-1))

    def regrouped(self, tasks: int) -> Self:
        """The same episodes, in the same order, as those of this many tasks."""

        def regroup(array: Array) -> Array:
            return array.reshape(tasks, -1, *array.shape[2:])

        arrays = {name: regroup(getattr(self, name)) for name in STEP_ARRAYS + EPISODE_ARRAYS}
        return type(self)(**arrays, extras={name: regroup(x) for name, x in self.extras.items()})

    @classmethod
    def join(cls, shards: Sequence[Self]) -> Self:
        """Stack shards along the task axis, padding them to the longest episode."""
        if len(shards) == 1:
            return shards[0]
        length = max(shard.mask.shape[2] for shard in shards)

        def stack(arrays: list[Array]) -> Array:
            first = arrays[0]
            shape = (sum(map(len, arrays)), first.shape[1], length, *first.shape[3:])
            joined, start = np.zeros(shape, first.dtype), 0
            for array in arrays:
                joined[start : start + len(array), :, : array.shape[2]] = array
                start += len(array)
            return joined

        extras = {
            name: stack([shard.extras.get(name, np.zeros_like(shard.rewards)) for shard in shards])
            for name in dict.fromkeys(name for shard in shards for name in shard.extras)
        }
        arrays = {name: stack([getattr(shard, name) for shard in shards]) for name in STEP_ARRAYS}
        for name in EPISODE_ARRAYS:
            arrays[name] = np.concatenate([getattr(shard, name) for shard in shards])
        return cls(**arrays, extras=extras)
