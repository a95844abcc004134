"""The interface of an algorithm. Training, evaluation, video and rollouts know nothing else of one.

A *lane* is one copy of a task's environment. Lanes run side by side, and each plays its episodes in
a row, keeping its actor's *carry*. MAML plays many lanes of one episode, and RL² one of several.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import numpy as np
from torch import Tensor

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.pool import TaskPool
from metarl_l2f.common.tensors import Tree
from metarl_l2f.envs.family import Array, FamilyInfo, Task
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.policies.distributions import Distribution, Squashed
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.trajectories import Memory, Trajectories

if TYPE_CHECKING:
    from metarl_l2f.rl.algorithm_settings import AlgorithmSettings
    from metarl_l2f.rl.config import Config

State = Tree
"""All that an algorithm has learned, and all that a checkpoint holds."""
REPLAY = "replay buffer"
"""A state's entry, if it has one, for what only training needs: a tree of tensors for each of the
latest iterations, under its number. Those never change, so each is saved once."""
Metrics = dict[str, Any]
Extras = dict[str, Array]
InTorch = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], tuple[Distribution | Squashed, Tensor]]
"""From the arguments of `Actor.act` but its noise, the action's distribution and the next carry."""


class Actor(ABC):
    """What rollouts run: adapted weights, a recurrent state or a belief.

    It may be pickled and sent to a worker. Every array starts with [task, lane].
    """

    def initial_carry(self, lanes: tuple[int, int]) -> Array:
        """What it remembers at the start of these (tasks, lanes): by default, nothing."""
        return np.zeros((*lanes, 0), np.float32)

    @abstractmethod
    def act(
        self,
        carry: Array,
        observation: Array,
        last_action: Array,
        last_reward: Array,
        starts: Array,
        noise: Array,
    ) -> tuple[Array, Array, Extras]:
        """The action, the next carry, and anything else to record of this step.

        `starts` marks an episode's first step, whose last action and reward are those that ended
        the lane's previous episode, or zeros. All randomness comes from `noise`.
        """

    @abstractmethod
    def of_tasks(self, tasks: slice) -> "Actor":
        """The actor for one shard of the tasks."""

    def in_torch(self) -> InTorch:
        """For export, of an actor with one task."""
        raise UserError("Only the built-in algorithms can be exported. Use Run.adapt from Python.")

    def initial_memory(self, lanes: tuple[int, int], spaces: Spaces) -> Memory:
        action = np.zeros((*lanes, spaces.action_size), np.int64 if spaces.choices else np.float32)
        return Memory(self.initial_carry(lanes), action, np.zeros(lanes))


class Continued(Actor):
    """An actor whose lanes go on from where those of earlier trajectories ended."""

    def __init__(self, actor: Actor, memory: Memory) -> None:
        self._actor, self._memory = actor, memory

    def act(self, *inputs: Array) -> tuple[Array, Array, Extras]:
        return self._actor.act(*inputs)

    def of_tasks(self, tasks: slice) -> Actor:
        return Continued(self._actor.of_tasks(tasks), self._memory.at(tasks))

    def in_torch(self) -> InTorch:
        return self._actor.in_torch()

    def initial_memory(self, lanes: tuple[int, int], spaces: Spaces) -> Memory:
        """Any further lanes start from the same memories again."""
        return self._memory.at(np.s_[:, np.arange(lanes[1]) % self._memory.reward.shape[1]])


class Deterministic(Actor):
    """An actor without its noise, which takes the mean action or the likeliest option."""

    def __init__(self, actor: Actor) -> None:
        self._actor = actor

    def act(self, *inputs: Array) -> tuple[Array, Array, Extras]:
        quiet = [*inputs[:-1], np.zeros_like(inputs[-1])]
        return self._actor.act(*quiet)

    def of_tasks(self, tasks: slice) -> Actor:
        return Deterministic(self._actor.of_tasks(tasks))

    def initial_memory(self, lanes: tuple[int, int], spaces: Spaces) -> Memory:
        return self._actor.initial_memory(lanes, spaces)


class Rollouts(Protocol):
    def collect(
        self, actor: Actor, tasks: Sequence[Task], lanes: int, episodes: int, key: Key
    ) -> Trajectories:
        """The same key gives the same resets and noise, on any number of workers."""


class Stage(NamedTuple):
    """One point of an adaptation curve."""

    episodes_used: int
    """The episodes of each task that the actor has learned from."""
    actor: Actor
    trajectories: Trajectories
    """What it then played. Their mean return is the point's."""


class Context(NamedTuple):
    """What an algorithm is built from."""

    config: "Config"
    env: FamilyInfo
    pool: TaskPool
    sample_tasks: Callable[[int, Key], list[Task]]


class Algorithm(ABC):
    """Holds nothing that is learned: that is the state, which no method changes in place."""

    settings_class: ClassVar[type["AlgorithmSettings"]]

    def __init__(self, context: Context) -> None:
        self.config, self.env, self.pool = context.config, context.env, context.pool
        self.spaces, self.device = self.env.spaces, self.pool.device

    @abstractmethod
    def initial_state(self, key: Key) -> State:
        """Called with torch's global generator seeded by the run's seed."""

    @abstractmethod
    def iterate(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], key: Key
    ) -> tuple[State, Metrics]:
        """One iteration of meta-training. Its steps, times and returns are logged for it."""

    @abstractmethod
    def adapt(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], lanes: int, key: Key
    ) -> Iterator[Stage]:
        """Stages from step 0, for as long as they are asked for."""

    def rehearse(self, state: State, rollouts: Rollouts) -> None:
        """Meet any mistake in a user's pieces before the run has a folder."""
        return

    def control_actors(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], first: Stage
    ) -> dict[str, Actor]:
        """Parts of its first step, by name, which an evaluation scores beside the whole."""
        return {}

    def expected_rewards(self, state: State, carries: Array, places: Array) -> Array | None:
        """[carry, place] rewards that it believes in at these observations, if it has a belief."""
        return None

    def lanes_and_steps(self, logged: int, steps: int | None) -> tuple[int, int]:
        """With which `adapt` learns from this many logged episodes, handed out in turn."""
        raise UserError(
            f"algo={self.config.algo.name} cannot adapt to logged episodes. Give it a task."
        )

    def state_that_sampled(self, before: State, after: State) -> State:
        """The state behind the training returns of the iteration between these two."""
        return before

    def update_bytes(self, tasks: int, steps: int, is_training: bool) -> int:
        """The peak of learning from `steps` steps of each task, beside one batch of them."""
        return 0
