"""A replay buffer of whole trials, in the form that a state holds it."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.machine import check_memory
from metarl_l2f.common.settings import Positive
from metarl_l2f.common.tensors import Tree
from metarl_l2f.envs.family import FamilyInfo
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.trajectories import Trajectories
from metarl_l2f.rl.transitions import row_widths, transition_rows

Megabytes = Annotated[Positive, Field(le=1e6)]
MEGABYTE = 10**6


def with_trials(buffer: Tree, iteration: int, played: Trajectories, megabytes: float) -> Tree:
    """And without the oldest iterations that no longer fit.

    A part has its trials' `rows` end to end, and their episodes' [trial, episode] `lengths`.
    """
    part = {
        "rows": torch.from_numpy(np.concatenate(transition_rows(played))),
        "lengths": torch.from_numpy(played.mask.sum(-1).reshape(-1, played.mask.shape[2])),
    }
    parts = [*buffer.items(), (str(iteration), part)]
    sizes = np.cumsum([sum(one.nbytes for one in own.values()) for _, own in reversed(parts)])
    return dict(parts[-max(1, (sizes <= megabytes * MEGABYTE).sum()) :])


def check_buffer(config: Config, env: FamilyInfo, megabytes: float, copies: int) -> None:
    """An iteration has to fit in it, and so many copies of it in memory."""
    lanes, episodes = config.algo.lanes_and_episodes(config, env.horizon)
    episode_bytes = 4 * env.horizon * sum(row_widths(env.spaces)) + 8
    if (needed := config.train.tasks * lanes * episodes * episode_bytes) > megabytes * MEGABYTE:
        raise UserError(
            f"One iteration plays up to {needed / MEGABYTE:.3g} MB, and algo.buffer_megabytes is "
            f"{megabytes:g}. Raise that, or lower train.tasks."
        )
    held = copies * min(round(megabytes * MEGABYTE), needed * config.train.iterations)
    check_memory(torch.device("cpu"), held, 0, "The replay buffer", "algo.buffer_megabytes")
