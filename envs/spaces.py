"""Translation between an environment's Gymnasium spaces and the policy's flat vectors."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector.utils import batch_space, iterate
from numpy.typing import NDArray

from metarl_l2f.common.errors import UserError

# A bound of this size stands for none, as ±float32's largest value does.
HUGE = 1e9


@dataclass(frozen=True)
class Spaces:
    observation: Space[Any]
    action: Space[Any]

    def __post_init__(self) -> None:
        if parts := list(_unflattenable(self.observation)):
            raise UserError(
                f"Gymnasium cannot flatten {parts[0]} in the observations to a fixed size. Leave "
                "it out with gymnasium.wrappers.FilterObservation, or turn it into a Box with "
                "TransformObservation. For MiniGrid, add "
                "env.wrappers=[minigrid.wrappers:ImgObsWrapper]."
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

    @cached_property
    def policy_outputs(self) -> int:
        """A mean for each part of a continuous action, or as many logits for each as any needs."""
        return self.action_size * max(self.choices, default=1)

    def noise(self, rng: np.random.Generator, *shape: int) -> NDArray[np.float32]:
        """[*shape, output] noise to sample actions with: standard normal, or Gumbel for logits."""
        if self.choices:
            return rng.gumbel(size=(*shape, self.policy_outputs)).astype(np.float32)
        return rng.standard_normal((*shape, self.policy_outputs), np.float32)

    def flatten(self, observation: Any) -> NDArray[Any]:
        space = self.observation
        if isinstance(space, spaces.Box) and getattr(observation, "shape", None) == space.shape:
            return np.asarray(observation, space.dtype).flatten()  # the usual case, thrice as fast
        _check_shapes(space, observation)
        return np.asarray(spaces.flatten(self.observation, observation))

    def rows(self, observations: Any) -> list[Any] | None:
        """A batch's single observations, or None for one that stands alone."""
        space = self.observation
        if isinstance(observations, list) and isinstance(space, spaces.Dict):
            return observations
        leaf, value = space, observations
        while isinstance(leaf, spaces.Dict | spaces.Tuple):
            first: Any = next(iter(leaf.keys())) if isinstance(leaf, spaces.Dict) else 0
            leaf, value = leaf[first], value[first]
        if leaf.shape is None or np.shape(value)[1:] != leaf.shape or not np.ndim(value):
            return None
        return list(iterate(batch_space(space, len(value)), observations))

    def to_env(self, actions: NDArray[Any]) -> NDArray[Any]:
        """Map [..., action] outputs into the action space: ±1 spans a bounded range."""
        space = self.action
        actions = actions.reshape(actions.shape[:-1] + (space.shape or ()))
        if not isinstance(space, spaces.Box):
            return (actions + getattr(space, "start", 0)).astype(space.dtype)
        low, high = self.span
        scaled = np.clip((high + low) / 2 + actions * (high - low) / 2, space.low, space.high)
        is_integer = np.issubdtype(space.dtype, np.integer)
        return (scaled.round() if is_integer else scaled).astype(space.dtype)

    def from_env(self, actions: NDArray[Any]) -> NDArray[Any]:
        """[step, action] outputs that `to_env` maps to these [step, ...] actions."""
        if not isinstance(self.action, spaces.Box):
            numbers = actions - getattr(self.action, "start", 0)
            return numbers.reshape(len(actions), -1).astype(np.int64)
        low, high = self.span
        outputs = (2 * actions - (high + low)) / np.where(high > low, high - low, 1)
        return outputs.reshape(len(actions), -1).astype(np.float32)

    @cached_property
    def span(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """What outputs of ±1 stand for: the bounds, or themselves, or the side of a lone bound."""
        assert isinstance(self.action, spaces.Box)
        low, high = self.action.low, self.action.high
        bounded = (low > -HUGE) & (high < HUGE)
        start = np.where(low >= 1, low, np.where(high <= -1, high - 2.0, -1.0))
        return np.where(bounded, low, start), np.where(bounded, high, start + 2)


def _unflattenable(space: Space[Any]) -> Iterator[Space[Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from _unflattenable(part)
        return
    with suppress(NotImplementedError):  # of a space that Gymnasium does not know
        if space.is_np_flattenable and spaces.flatdim(space) >= 0:
            return
    yield space


def _check_shapes(space: Space[Any], observation: Any) -> None:
    """Flattening would let a wrong size be broadcast, or an image's axes be in another order."""
    if isinstance(space, spaces.Dict):
        for name, part in space.items():
            _check_shapes(part, observation[name])
    elif isinstance(space, spaces.Tuple):
        for part, value in zip(space, observation, strict=True):
            _check_shapes(part, value)
    elif space.shape is not None and (shape := np.shape(observation)) != space.shape:
        axes, declared = ([n for n in one if n != 1] for one in (shape, space.shape))
        is_flat = min(len(axes), len(declared)) < 2
        if math.prod(axes) != math.prod(declared) or not (is_flat or axes == declared):
            raise UserError(
                f"An observation has shape {shape}, and its space {space} has shape "
                f"{space.shape}. Make the environment's observation_space and observations agree."
            )


def vector_spaces(features: int, actions: int) -> Spaces:
    """The spaces of a built-in family: real observations, and actions within ±1."""
    return Spaces(
        spaces.Box(-np.inf, np.inf, (features,), np.float32),
        spaces.Box(-1.0, 1.0, (actions,), np.float32),
    )
