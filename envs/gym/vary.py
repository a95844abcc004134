"""Tasks from `env.vary`: constructor arguments, attributes and the fields of a MuJoCo model."""

import copy
import difflib
import inspect
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import reduce
from typing import Any
from unittest import mock

import numpy as np
from gymnasium.envs.registration import load_env_creator
from gymnasium.spaces import Box, Tuple

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.spreads import Spread, is_number
from metarl_l2f.common.streams import Split
from metarl_l2f.envs.family import Task, task_identity
from metarl_l2f.envs.gym.config import GymOptions
from metarl_l2f.envs.gym.instances import Make
from metarl_l2f.envs.gym.seeding import Env

PLAIN = (int, float, str, list, tuple, np.generic, np.ndarray, type(None))
NOT_OF_A_TASK = ("render_mode", "spec", "metadata", "self")
# Attributes are followed this far, as in world.gravity.
DEPTH = 3
LISTED_NAMES = 30


class VariedTasks:
    """A task is a dictionary with a value for each name."""

    held_out_splits: tuple[Split, ...] = ("validation", "test")

    def __init__(self, env: Env, name: str, settings: GymOptions, make: Make) -> None:
        self._name, self._make, self._spreads = name, make, settings.spreads
        core, arguments = env.unwrapped, _constructor_arguments(env)
        attributes = dict(_attributes(core, DEPTH))
        self._class, self._spaces = type(core), (env.observation_space, env.action_space)
        self._defaults = arguments | attributes
        self._arguments = [name for name in self._spreads if name in arguments]
        self._attributes = [n for n in self._spreads if n in attributes and n not in arguments]
        self._physics = [name for name in self._spreads if name not in self._defaults]
        self._fields: Any = self._model_fields(core) if self._physics else None
        self._needs_new_instances = bool(self._arguments)
        self._try_the_extremes()

    def sample(self, env: Env, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        spreads = self._spreads.items()
        return [{name: self._draw(name, one, rng) for name, one in spreads} for _ in range(count)]

    def instance_for(self, env: Env, task: Task) -> Env:
        """A new one, if the constructor takes or reads any of the task's values."""
        if not self._needs_new_instances:
            return env
        env.close()
        return self._built(task)

    def start(self, env: Env, task: Task, seed: int) -> Any:
        """What `reset` returns, on this task."""
        core = env.unwrapped
        for name in self._attributes:
            *path, last = name.split(".")
            holder, value = reduce(_part, path, core), self._typed(name, task[name])
            if isinstance(holder, dict):
                holder[last] = value
            else:
                setattr(holder, last, value)
        if self._fields:
            own: Any = core
            self._fields.apply(own.model, own.data, {name: task[name] for name in self._physics})
        as_set, result = self._snapshot(core), env.reset(seed=seed)
        for name, value in self._snapshot(core).items():
            if value != as_set[name]:
                raise UserError(
                    f"{self._name} overwrites {name} in reset(), so env.vary cannot hold it. Vary "
                    "what reset computes it from, or keep it fixed there."
                )
        return result

    def _built(self, task: Task) -> Env:
        """The constructor sees the task's attributes, and so derives its others from them."""
        pins = {
            name: _Pin(self._typed(name, task[name]))
            for name in self._attributes
            if "." not in name and not inspect.isdatadescriptor(getattr(self._class, name, None))
        }
        with ExitStack() as stack:
            for name, pin in pins.items():
                stack.enter_context(mock.patch.object(self._class, name, pin, create=True))
            env = self._make(**{name: self._typed(name, task[name]) for name in self._arguments})
        self._needs_new_instances |= any(pin.was_read for pin in pins.values())
        return env

    def _try_the_extremes(self) -> None:
        """Each end of a range and each choice, so that a bad one is found before training."""
        spreads = self._spreads.items()
        for place in range(max(len(one.values) for _, one in spreads)):
            task = {name: one.values[place % len(one.values)] for name, one in spreads}
            for name in self._physics:
                self._fields.check(name, task[name])
            env = self._built(task)
            try:
                if not _same_layout((env.observation_space, env.action_space), self._spaces):
                    raise UserError(
                        f"{self._name} has other observations or actions with {task}, and one "
                        "policy has to serve all tasks. Leave out of env.vary what sizes them."
                    )
                self.start(env, task, seed=0)
            finally:
                env.close()

    def _draw(self, name: str, spread: Spread, rng: np.random.Generator) -> Any:
        """Each entry of an array has its own draw, and whole numbers stay whole."""
        if not spread.is_range:
            return spread.values[rng.integers(len(spread.values))]
        (low, high), default = spread.values, self._defaults.get(name, 0.0)
        example = np.asarray(low if default is None else default)
        if all(isinstance(end, int) for end in spread.values) and example.dtype.kind in "iub":
            return rng.integers(low, high, example.shape, endpoint=True).tolist()
        return rng.uniform(low, high, example.shape).tolist()

    def _typed(self, name: str, value: Any) -> Any:
        """In the form of the value that it replaces."""
        default = self._defaults[name]
        if is_number(default) and not (is_number(value) or isinstance(value, np.number)):
            raise UserError(f"env.vary.{name} has {value!r}, where {self._name} has a number.")
        if isinstance(default, np.ndarray | list | tuple) and is_number(value):
            value = np.full(np.shape(default), value).tolist()
        if isinstance(default, np.ndarray):
            return np.array(value, default.dtype if default.dtype.kind == "f" else None)
        is_tuple = isinstance(default, tuple) and isinstance(value, list)
        return tuple(value) if is_tuple else copy.deepcopy(value)

    def _snapshot(self, core: Env) -> dict[str, Any]:
        values = {name: reduce(_part, name.split("."), core) for name in self._attributes}
        return {name: task_identity(value) for name, value in values.items()}

    def _model_fields(self, core: Any) -> Any:
        """Also refuses any name that the environment does not have."""
        fields, known, unknown = None, list(self._defaults), self._physics
        if type(getattr(core, "model", None)).__name__ == "MjModel":
            from metarl_l2f.envs.gym.mujoco_fields import ModelFields, plain_name

            fields = ModelFields(core.model)
            known += fields.names
            unknown = [name for name in unknown if plain_name(name) not in fields.names]
        for name in unknown:
            near = difflib.get_close_matches(name, known, n=5, cutoff=0.5)
            near += [one for one in known if name in one and "." not in one and one not in near]
            listed = near or [one for one in known if "." not in one and one[0] != "_"]
            raise UserError(
                f"{self._name} has no argument or attribute '{name}' for env.vary. "
                f"{'Did you mean' if near else 'It has'}: {', '.join(listed[:LISTED_NAMES])}"
                f"{'?' if near else '.'}"
            )
        return fields


class _Pin:
    """Stands for an attribute while a constructor runs, and keeps its value whatever is set."""

    def __init__(self, value: Any) -> None:
        self._value, self.was_read = value, False

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        self.was_read = True
        return self._value

    def __set__(self, instance: Any, value: Any) -> None:
        """`VariedTasks.start` sets it once the pin is gone."""


def _part(holder: Any, name: str) -> Any:
    return holder[name] if isinstance(holder, dict) else getattr(holder, name)


def _attributes(holder: Any, depth: int) -> Iterator[tuple[str, Any]]:
    """Plain values under their dotted names."""
    if isinstance(holder, dict):
        members = {name: value for name, value in holder.items() if isinstance(name, str)}
    else:
        members = {}
        for kind in reversed(type(holder).__mro__):
            for name, value in vars(kind).items():
                is_settable = isinstance(value, property) and value.fset and depth == DEPTH
                members[name] = getattr(holder, name) if is_settable else value
        members |= getattr(holder, "__dict__", {})
    for name, value in members.items():
        if name.startswith(("__", "_ezpickle")) or name.endswith("_space") or name in NOT_OF_A_TASK:
            continue
        if isinstance(value, PLAIN):
            yield name, copy.deepcopy(value) if isinstance(value, np.ndarray) else value
        elif depth > 1 and not (callable(value) or inspect.ismodule(value)):
            yield from ((f"{name}.{key}", part) for key, part in _attributes(value, depth - 1))


def _constructor_arguments(env: Env) -> dict[str, Any]:
    """With their defaults. A constructor that takes **kwargs hands them to its base class's."""
    spec, found = env.unwrapped.spec, dict[str, Any]()
    assert spec
    assert spec.entry_point
    entry = load_env_creator(name) if isinstance(name := spec.entry_point, str) else name
    bases = [vars(kind).get("__init__") for kind in type(env.unwrapped).__mro__]
    for constructor in filter(inspect.isfunction, [entry, *bases]):
        parameters = inspect.signature(constructor).parameters.values()
        named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        found = {p.name: None if p.default is p.empty else p.default for p in named} | found
        if all(p.kind != p.VAR_KEYWORD for p in parameters):
            break
    return {
        name: value for name, value in (found | spec.kwargs).items() if name not in NOT_OF_A_TASK
    }


def _same_layout(one: Any, other: Any) -> bool:
    """Bounds may differ with the task, and sizes may not."""
    if isinstance(one, Mapping):
        return one.keys() == other.keys() and all(_same_layout(one[k], other[k]) for k in one)
    if isinstance(one, tuple | Tuple):
        return len(one) == len(other) and all(map(_same_layout, one, other))
    return bool(one.shape == other.shape if isinstance(one, Box) else one == other)
