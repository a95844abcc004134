"""Seeding every generator that a user's environment may draw from."""

import random
import sys
from collections.abc import Iterator
from functools import cache
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np
import torch

from metarl_l2f.common.user_code import is_library

Env = gymnasium.Env[Any, Any]

GENERATORS = (
    np.random.Generator,
    np.random.RandomState,
    random.Random,
    torch.Generator,
    gymnasium.Space,
)
# Attributes are followed this far, as in env.world.rng.
DEPTH = 2


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)


def layers(env: Env) -> Iterator[Env]:
    """The wrappers from the outside in, and then the environment itself."""
    yield env
    if isinstance(env, gymnasium.Wrapper):
        yield from layers(env.env)


def seed_own_generators(env: Env, seed: int) -> None:
    """Those in the attributes, classes and modules of the user's layers, and their spaces."""
    found = {
        id(space): space for space in (env.unwrapped.observation_space, env.unwrapped.action_space)
    }
    for layer in layers(env):
        kinds = [kind for kind in type(layer).__mro__ if _is_users(kind)]
        if kinds or layer is env.unwrapped:
            modules = [
                sys.modules[kind.__module__] for kind in kinds if kind.__module__ in sys.modules
            ]
            for holder, depth in [(layer, DEPTH), *((other, 1) for other in [*kinds, *modules])]:
                found |= {id(one): one for one in _generators(vars(holder), depth)}
    for number, generator in enumerate(found.values(), start=1):
        _seed(generator, int(np.random.SeedSequence([seed, number]).generate_state(1)[0]))


@cache
def _is_users(kind: type) -> bool:
    if kind.__module__.partition(".")[0] in ("builtins", "gymnasium"):
        return False
    return not is_library(getattr(sys.modules.get(kind.__module__), "__file__", None) or "")


def _generators(attributes: Any, depth: int) -> Iterator[Any]:
    for name, value in attributes.items():
        if isinstance(value, GENERATORS):
            if name != "_np_random":  # Gymnasium's own, which the adapter sets
                yield value
        elif depth > 1 and not isinstance(value, type | ModuleType | gymnasium.Env):
            yield from _generators(getattr(value, "__dict__", {}), depth - 1)


def _seed(generator: Any, seed: int) -> None:
    """In place, so that every other reference to it follows."""
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    elif isinstance(generator, torch.Generator):
        generator.manual_seed(seed)
    else:
        generator.seed(seed)
