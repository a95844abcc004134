"""Episodes as users hold them: in the environment's own observations and actions."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from metarl_l2f.common.errors import UserError, require_extra
from metarl_l2f.envs.family import Array
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.rl.trajectories import Trajectories

FIELDS = ("observations", "actions", "rewards")
# Gymnasium's, Minari's and D4RL's names.
END_FLAGS = ("terminated", "truncated", "terminations", "truncations", "terminals", "timeouts")
MAX_STEPS = 1_000_000
FORMS = (
    "Give a list of dictionaries with observations, actions and rewards, one dictionary of such "
    "arrays, a .npz file of them, or a Minari dataset or its id."
)


class Logged(NamedTuple):
    """One episode as the policy reads it. Arrays start with [time]."""

    observations: Array
    actions: Array
    rewards: Array


def as_episodes(played: Trajectories, spaces: Spaces) -> Iterator[dict[str, Any]]:
    """Each has one observation more than actions, as in Minari."""
    space = spaces.observation
    for place in np.ndindex(played.terminated.shape):
        mask = played.mask[place]
        flat = [*played.observations[place][mask], played.final_observations[place]]
        seen = [gymnasium.spaces.unflatten(space, row) for row in flat]
        stacked: Any = create_empty_array(space, len(seen))
        yield {
            "observations": concatenate(space, seen, stacked),
            "actions": spaces.to_env(played.actions[place][mask]),
            "rewards": played.rewards[place][mask],
            "terminated": bool(played.terminated[place]),
        }


def read_episodes(given: Any, spaces: Spaces) -> list[Logged]:
    if isinstance(given, str | os.PathLike):
        given = _opened(os.fspath(given))
    if not np.iterable(given):
        raise UserError(f"episodes is a {type(given).__name__}. {FORMS}")
    logged, steps = [], 0
    for number, one in enumerate([given] if isinstance(given, Mapping) else given):
        try:
            for episode in _episodes(one, spaces):
                logged.append(episode)
                _refuse_long(steps := steps + len(episode.rewards))
        except (UserError, ValueError, TypeError, LookupError) as error:
            which = "episodes" if isinstance(given, Mapping) else f"episode {number}"
            raise UserError(f"The logged {which} cannot be used. {error}") from None
    if not logged:
        raise UserError(f"episodes holds no episode. {FORMS}")
    return logged


def _opened(name: str) -> Any:
    if (file := Path(name).expanduser()).suffix == ".npz":
        try:
            with np.load(file, allow_pickle=False) as arrays:
                return dict(arrays)
        except Exception as error:
            raise UserError(
                f"{file} cannot be read ({error}). Write plain arrays to it with numpy.savez."
            ) from None
    require_extra("minari", "A Minari dataset", "minari")
    import minari

    try:
        if file.is_dir():
            return minari.MinariDataset(file / "data" if (file / "data").is_dir() else file)
        return minari.load_dataset(name, download=False)
    except (OSError, ValueError):
        raise UserError(
            f"{name} is neither a .npz file nor a Minari dataset on this machine. Check the name."
        ) from None


def _episodes(one: Any, spaces: Spaces) -> Iterator[Logged]:
    """Its arrays are one episode, [episode, time] stacks, or episodes end to end with flags."""
    if isinstance(one, tuple) and len(one) == len(FIELDS):
        one = dict(zip(FIELDS, one, strict=True))
    fields = one if isinstance(one, Mapping) else getattr(one, "__dict__", {})
    if missing := [name for name in FIELDS if name not in fields]:
        raise UserError(f"There are no {missing[0]}. {FORMS}")
    observations, actions, rewards = (fields[name] for name in FIELDS)
    rewards = np.asarray(rewards, np.float32)
    _refuse_long(rewards.size)
    ends = np.zeros(rewards.shape, bool)
    for flags in (np.asarray(fields[name], bool) for name in END_FLAGS if name in fields):
        ends |= flags.reshape(ends.shape) if flags.size == ends.size else False
    if rewards.ndim == 2 and spaces.rows(observations) is None:
        for row, own in enumerate(ends):  # what follows an end is padding
            parts = _at(observations, row), actions[row], rewards[row]
            length = own.argmax() + 1 if own.any() else None
            yield Logged(*(array[:length] for array in _checked(*parts, spaces)))
        return
    whole = _checked(observations, actions, rewards, spaces)
    cuts = np.flatnonzero(ends.ravel()[:-1]) + 1
    yield from map(Logged, *(np.split(array, cuts) for array in whole))


def _at(stacked: Any, row: int) -> Any:
    if isinstance(stacked, Mapping):
        return {name: _at(part, row) for name, part in stacked.items()}
    return tuple(_at(part, row) for part in stacked) if isinstance(stacked, tuple) else stacked[row]


def _checked(observations: Any, actions: Any, rewards: Array, spaces: Spaces) -> Logged:
    rows = observations if isinstance(observations, list) else spaces.rows(observations)
    if rows is None:
        raise UserError(f"Give an observation of {spaces.observation} for each step.")
    space, steps, actions = spaces.action, rewards.size, np.asarray(actions, float)
    if not steps or len(rows) - steps not in (0, 1) or actions.size != steps * spaces.action_size:
        raise UserError(
            f"There are {len(rows)} observations, {steps} rewards and actions of shape "
            f"{actions.shape}. Give each step an observation, a reward and an action of {space}."
        )
    flat = np.array([spaces.flatten(row) for row in rows[:steps]], np.float32)
    actions = actions.reshape(steps, *space.shape or ())
    if not all(np.isfinite(array).all() for array in (flat, actions, rewards)):
        raise UserError("A value is NaN or infinite. Leave that episode out.")
    outputs = spaces.from_env(actions)
    if spaces.choices and (
        (actions % 1).any() or ((outputs < 0) | (outputs >= spaces.choices)).any()
    ):
        raise UserError(f"An action is not in {space}. Give those that the environment took.")
    return Logged(flat, outputs, rewards.ravel())


def _refuse_long(steps: int) -> None:
    if steps > MAX_STEPS:
        raise UserError(f"There are over {MAX_STEPS:,} steps. Give a few episodes of one task.")
