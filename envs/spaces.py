"""Translation between an environment's Gymnasium spaces and the policy's flat vectors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from metarl_l2f.errors import UserError


@dataclass(frozen=True)
class Spaces:
    observation: Space[Any]
    action: Space[Any]

    def __post_init__(self) -> None:
        if not self.observation.is_np_flattenable:
            raise UserError(
                f"The observation space {self.observation} has no fixed size, so Gymnasium cannot "
                "flatten it. Pad the observations to a Box."
            )
        supported = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
        if not isinstance(self.action, supported):
            raise UserError(
                f"The action space {self.action} is not supported. "
                "Wrap it as a Box, Discrete, MultiDiscrete or MultiBinary space."
            )

    @cached_property
    def observation_shape(self) -> tuple[int, ...]:
        """The shape that a user's network sees: a Box keeps its own, and the rest are flat."""
        if isinstance(self.observation, spaces.Box) and self.observation.shape:
            return self.observation.shape
        return (spaces.flatdim(self.observation),)

    @cached_property
    def features(self) -> int:
        return int(np.prod(self.observation_shape))

    @cached_property
    def action_size(self) -> int:
        return int(np.prod(self.action.shape or ()))

    @cached_property
    def choices(self) -> tuple[int, ...]:
        """The number of options in each part of a discrete action; empty if continuous."""
        if isinstance(self.action, spaces.Discrete):
            return (int(self.action.n),)
        if isinstance(self.action, spaces.MultiDiscrete):
            return tuple(self.action.nvec.ravel().tolist())
        return (2,) * self.action_size if isinstance(self.action, spaces.MultiBinary) else ()

    def flatten(self, observation: Any) -> NDArray[Any]:
        return np.asarray(spaces.flatten(self.observation, observation))

    def to_env(self, actions: NDArray[Any]) -> NDArray[Any]:
        """Map [..., action] outputs into the action space: ±1 spans a bounded range."""
        space = self.action
        actions = actions.reshape(actions.shape[:-1] + (space.shape or ()))
        if not isinstance(space, spaces.Box):
            return (actions + getattr(space, "start", 0)).astype(space.dtype)
        bounded = space.bounded_below & space.bounded_above
        low, high = np.where(bounded, space.low, -1.0), np.where(bounded, space.high, 1.0)
        scaled = np.clip((high + low) / 2 + actions * (high - low) / 2, space.low, space.high)
        is_integer = np.issubdtype(space.dtype, np.integer)
        return (scaled.round() if is_integer else scaled).astype(space.dtype)


def vector_spaces(features: int, actions: int) -> Spaces:
    """The spaces of a built-in family: real observations, and actions within ±1."""
    return Spaces(
        spaces.Box(-np.inf, np.inf, (features,), np.float32),
        spaces.Box(-1.0, 1.0, (actions,), np.float32),
    )
