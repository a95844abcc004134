"""What an evaluation plays beside its steps, to show where a gain comes from."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from metarl_l2f.envs.family import Array, Task, task_identity
from metarl_l2f.rl.algorithm import Actor, Stage, State
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.scoring import play
from metarl_l2f.rl.setup import Setup

# Past the batches of the longest evaluation, so that the controls have noise of their own.
CONTROL_BATCH = 10_000


class Controls:
    def __init__(
        self, setup: Setup, state: State, tasks: Sequence[Task], lanes: int, key: Key
    ) -> None:
        self._setup, self._state, self._tasks, self._lanes = setup, state, tasks, lanes
        self._key = replace(key, batch=CONTROL_BATCH)
        self._kinds = [setup.config.env.group(task) or task_identity(task) for task in tasks]
        self._partners = partners(self._kinds)
        self.returns: dict[str, Array] = defaultdict(lambda: np.full(len(tasks), np.nan))
        """By the task that was played."""

    def see(self, block: slice, step: int, stage: Stage) -> None:
        own, setup = np.arange(len(self._tasks))[block], self._setup
        if step == 0:
            arguments = self._state, setup.rollouts, self._tasks[block], stage
            for name, actor in setup.algorithm.control_actors(*arguments).items():
                self.returns[name][own] = self._play(actor, own, block)
        elif step == 1 and stage.episodes_used:
            others = self._partners[block]
            differs = [self._kinds[i] != self._kinds[j] for i, j in zip(own, others, strict=True)]
            if any(differs):
                played = self._play(stage.actor, others, block)
                self.returns["wrong_task"][others[differs]] = played[differs]

    def _play(self, actor: Actor, numbers: Array, block: slice) -> Array:
        tasks, key = [self._tasks[number] for number in numbers], self._key.from_task(block.start)
        return play(self._setup, actor, tasks, self._lanes, key).returns().mean((1, 2))


def partners(kinds: Sequence[Hashable]) -> Array:
    """A permutation that gives as many tasks as it can a partner of another kind."""
    numbers: dict[Hashable, int] = {}
    labels = [numbers.setdefault(kind, len(numbers)) for kind in kinds]
    order, found = np.argsort(labels, kind="stable"), np.empty(len(kinds), int)
    found[order] = np.roll(order, len(kinds) // 2)
    return found
