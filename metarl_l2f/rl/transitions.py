"""Single steps of episodes, as off-policy learners keep them: one row of numbers each."""

from typing import NamedTuple, Self

import numpy as np
from torch import Tensor

from metarl_l2f.envs.family import Array
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.rl.trajectories import Trajectories


class Transitions(NamedTuple):
    """[..., width] columns of rows."""

    observations: Tensor
    actions: Tensor
    """Continuous ones within ±1."""
    rewards: Tensor
    next_observations: Tensor
    terminated: Tensor
    """1 where no value follows. A time limit is no such end."""
    ended: Tensor
    """1 at the last step of every episode."""

    @classmethod
    def of_rows(cls, rows: Tensor, spaces: Spaces) -> Self:
        return cls(*rows.split(row_widths(spaces), dim=-1))


def row_widths(spaces: Spaces) -> list[int]:
    return [spaces.features, spaces.action_size, 1, spaces.features, 1, 1]


def transition_rows(played: Trajectories) -> list[Array]:
    """For each task, its [step, column] rows."""
    actions = played.actions
    columns = (
        played.observations,
        actions if np.issubdtype(actions.dtype, np.integer) else actions.clip(-1, 1),
        played.rewards[..., None],
        played.next_observations(),
        (played.last_steps() & played.terminated[..., None])[..., None],
        played.last_steps()[..., None],
    )
    rows = np.concatenate(columns, axis=-1, dtype=np.float32, casting="unsafe")
    return [own[mask] for own, mask in zip(rows, played.mask, strict=True)]
