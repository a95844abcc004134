"""A family of tasks as one environment, for training with stable-baselines3."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from metarl_l2f.common.errors import UserError, require_extra
from metarl_l2f.common.machine import usable_threads
from metarl_l2f.common.user_code import import_from
from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL
from metarl_l2f.envs.gym import GymSettings
from metarl_l2f.runs.config import is_among

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

MAX_ENVS = 100_000
KEYS = ("env", "preset", "seed", "workers")


def make_vec_env(
    settings: Mapping[str, Any], n_envs: int = 1, *, tell_task: bool = False
) -> "VecEnv":
    """A `VecEnv` with a new training task for each episode, as an observation's end if told."""
    if unused := [key for key in settings if not is_among(key, KEYS)]:
        raise UserError(f"A VecEnv has no use for {unused[0]}. It takes {', '.join(KEYS)}.")
    if not (isinstance(n_envs, int) and 1 <= n_envs <= MAX_ENVS):
        raise UserError(f"n_envs={n_envs!r}: it should be a whole number from 1 to {MAX_ENVS:,}.")
    require_extra("sb3", "make_vec_env", "stable_baselines3")
    from metarl_l2f.envs.gym.vector import gym_vec_env
    from metarl_l2f.envs.vector import FamilyVecEnv

    config = training_config(RL, settings)
    rng, threads = np.random.default_rng(config.seed), usable_threads(config.workers)
    if isinstance(config.env, GymSettings):
        import_from(str(Path.cwd()))
        return gym_vec_env(config.env, n_envs, rng, tell_task)
    return FamilyVecEnv(config.env, n_envs, rng, tell_task, threads)
