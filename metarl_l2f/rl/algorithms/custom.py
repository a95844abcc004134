"""A user's own `Algorithm`, whose mistakes end in a message that names them."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Annotated, Any, Literal, NamedTuple, cast

import numpy as np
import torch
from pydantic import Field, JsonValue

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import Natural
from metarl_l2f.common.tensors import flattened, mapped
from metarl_l2f.common.user_code import blamed_on, named_class
from metarl_l2f.envs.family import Array, Task
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.rl.algorithm import (
    Actor,
    Algorithm,
    Context,
    Extras,
    Metrics,
    Rollouts,
    Stage,
    State,
)
from metarl_l2f.rl.algorithm_settings import AlgorithmSettings
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.keys import Key, global_generators_from
from metarl_l2f.rl.trajectories import Memory, Trajectories

COUNTED_FOR_IT = {"iteration", "env_steps", "rollout_s", "update_s", "return_validation"}


class CustomSettings(AlgorithmSettings):
    name: Annotated[str, Field(min_length=1)] = "custom"
    """The method's name in tables and legends."""
    type: Literal["custom"] = "custom"
    module: str = ""
    """Your own metarl_l2f.Algorithm, such as my_module:MyAlgorithm."""
    kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    """Further arguments for its constructor."""
    validation_step: Annotated[Natural, Field(le=1000)] = 1
    """The step of adaptation that validation scores."""

    def trained_steps(self, config: Config) -> int:
        return self.validation_step

    def check(self, config: Config) -> None:
        if not self.module:
            raise ValueError(
                f"algo={self.name} needs your class. Add algo.module=my_module:MyAlgorithm."
            )


class CheckedAlgorithm(Algorithm):
    settings_class = CustomSettings

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        settings = cast(CustomSettings, self.config.algo)
        self._name = f"algo.module={settings.module}"
        own = named_class(self._name, Algorithm, "metarl_l2f.Algorithm, as my_module:MyAlgorithm")  # type: ignore[type-abstract]
        with blamed_on(f"{self._name}, called as (context, **algo.kwargs),"):
            self._own = own(context, **settings.kwargs)

    def initial_state(self, key: Key) -> State:
        with self._calling("initial_state", key):
            return self._checked(self._own.initial_state(key))

    def iterate(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], key: Key
    ) -> tuple[State, Metrics]:
        watched = _CheckedRollouts(rollouts)
        with self._calling("iterate, which must return a state and metrics,", key):
            after, metrics = self._own.iterate(mapped(torch.clone, state), watched, tasks, key)
            metrics = json.loads(json.dumps(dict(metrics), default=float))
        after, layout = self._checked(after), _layout(state)
        if changed := sorted({name for name, *_ in layout ^ _layout(after)}):
            raise self._error(
                f"iterate changed the shape or type of {changed[0]}, or added or dropped it. "
                "Keep those of initial_state."
            )
        if taken := COUNTED_FOR_IT & metrics.keys():
            raise self._error(
                f"iterate returned the metric {taken.pop()}, which is counted for it. Rename it."
            )
        return after, metrics

    def adapt(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], lanes: int, key: Key
    ) -> Iterator[Stage]:
        with self._calling("adapt", key):
            own = mapped(torch.clone, state), _CheckedRollouts(rollouts)
            stages = iter(self._own.adapt(*own, tasks, lanes, key))
        used = -1
        while True:
            with self._calling("adapt", key := key.next_batch()):
                stage = next(stages, None)
            if not (isinstance(stage, Stage) and len(stage.trajectories.mask) == len(tasks)):
                raise self._error(
                    "adapt must yield a Stage of all its tasks, for as long as one is asked for."
                )
            if not (isinstance(stage.episodes_used, Integral) and stage.episodes_used > used):
                raise self._error("stages must have whole, rising numbers of episodes_used.")
            used = int(stage.episodes_used)
            yield Stage(used, _CheckedActor(stage.actor), stage.trajectories)

    @contextmanager
    def _calling(self, what: str, key: Key) -> Iterator[None]:
        """Whatever it draws from the global generators repeats in a resumed run."""
        with (
            blamed_on(f"{self._name}'s {what}"),
            global_generators_from(key.for_algorithm().spawn(1)[0]),
        ):
            yield

    def _checked(self, state: Any) -> State:
        if not (isinstance(state, dict) and all(map(torch.is_tensor, flattened(state).values()))):
            raise self._error("state must be a dictionary of tensors, or of such dictionaries.")
        if not all(value.isfinite().all() for value in flattened(state).values()):
            raise self._error(
                "state has become NaN or infinite. The last checkpoint is from before that."
            )
        # Detached, since a checkpoint keeps no graph, and a resumed run must be an unbroken one.
        return mapped(torch.Tensor.detach, state)

    def _error(self, problem: str) -> UserError:
        return UserError(f"{self._name}'s {problem}")


class _CheckedActor(Actor):
    def __init__(self, own: Actor) -> None:
        if not isinstance(own, Actor):
            raise UserError(f"{type(own).__name__} must be a subclass of metarl_l2f.Actor.")
        self._own, self._name = own, type(own).__name__

    def initial_memory(self, lanes: tuple[int, int], spaces: Spaces) -> Memory:
        with blamed_on(f"{self._name}.initial_carry"):
            return self._own.initial_memory(lanes, spaces)

    def act(self, carry: Array, *inputs: Array) -> tuple[Array, Array, Extras]:
        last_action = inputs[1]
        with blamed_on(f"{self._name}.act, which must return an action, a carry and extras,"):
            action, carry, extras = self._own.act(carry, *inputs)
            action, carry = np.array(action), np.array(carry)
            extras = {name: np.array(value) for name, value in extras.items()}
        is_right_kind = np.can_cast(action.dtype, last_action.dtype, "same_kind")
        if action.shape != last_action.shape or not is_right_kind:
            raise UserError(
                f"{self._name}.act returned {action.dtype} actions of shape {action.shape}. They "
                f"must be {last_action.dtype} of shape {last_action.shape}: [task, lane, action]."
            )
        if any(one.shape[:2] != action.shape[:2] for one in (carry, *extras.values())):
            raise UserError(
                f"{self._name}'s carry and extras must start with the axes [task, lane]."
            )
        if not np.isfinite(action).all():
            raise UserError(f"{self._name}.act returned an action that is NaN or infinite.")
        return action.astype(last_action.dtype), carry, extras

    def of_tasks(self, tasks: slice) -> Actor:
        with blamed_on(f"{self._name}.of_tasks"):
            return _CheckedActor(self._own.of_tasks(tasks))


class _CheckedRollouts(NamedTuple):
    rollouts: Rollouts

    def collect(
        self, actor: Actor, tasks: Sequence[Task], lanes: int, episodes: int, key: Key
    ) -> Trajectories:
        return self.rollouts.collect(_CheckedActor(actor), tasks, lanes, episodes, key)


def _layout(state: State) -> set[tuple[str, torch.Size, torch.dtype]]:
    return {(name, value.shape, value.dtype) for name, value in flattened(state).items()}


ALGORITHM = CheckedAlgorithm
