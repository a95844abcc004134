"""A family's scripted solver, as an actor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from metarl_l2f.envs.family import Array, Task
from metarl_l2f.envs.settings import FamilySettings
from metarl_l2f.rl.algorithm import Actor, Extras


@dataclass
class Demonstrator(Actor):
    env: FamilySettings
    tasks: Sequence[Task]

    def act(
        self,
        carry: Array,
        observation: Array,
        last_action: Array,
        last_reward: Array,
        starts: Array,
        noise: Array,
    ) -> tuple[Array, Array, Extras]:
        if starts.all():
            self._solvers = [self.env.solver(task, starts.shape[1]) for task in self.tasks]
        actions = [solver(seen) for solver, seen in zip(self._solvers, observation, strict=True)]
        return np.array(actions, np.float32), carry, {"log_probs": np.zeros_like(noise[..., 0])}

    def of_tasks(self, tasks: slice) -> Actor:
        return replace(self, tasks=self.tasks[tasks])
