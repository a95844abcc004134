"""What the learner sees of rollouts, and the backend that runs them in this process."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from operator import methodcaller
from typing import Any

from metarl_l2f.envs.family import FamilyInfo, Task
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.rollouts.sampler import Actor, Clip, Sampler, SamplerSpec
from metarl_l2f.rl.trajectories import Trajectories

Job = Callable[[Sampler], Any]


class Rollouts(ABC):
    """A backend decides only where jobs run and how many shards a batch has."""

    @abstractmethod
    def _run(self, jobs: Sequence[Job]) -> list[Any]:
        """Call each job with some sampler, and give the results in order."""

    @abstractmethod
    def _shards(self, tasks: int) -> int: ...

    @abstractmethod
    def close(self) -> None: ...

    @cached_property
    def info(self) -> FamilyInfo:
        return self._run([methodcaller("describe")])[0]

    def sample_tasks(self, count: int, key: Key) -> list[Task]:
        return self._run([methodcaller("sample_tasks", count, key)])[0]

    def collect(self, actor: Actor, tasks: Sequence[Task], episodes: int, key: Key) -> Trajectories:
        shards = self._shards(len(tasks))
        edges = [len(tasks) * shard // shards for shard in range(shards + 1)]
        jobs = [
            methodcaller(
                "collect", actor.of_tasks(part), tasks[part], episodes, key.from_task(part.start)
            )
            for part in itertools.starmap(slice, itertools.pairwise(edges))
        ]
        return Trajectories.join(self._run(jobs))

    def film(self, actor: Actor, task: Task, key: Key, every: int) -> Clip:
        return self._run([methodcaller("film", actor, task, key, every)])[0]


class InProcess(Rollouts):
    """For built-in families, whose physics has its own pool of threads."""

    def __init__(self, spec: SamplerSpec, threads: int) -> None:
        self._sampler = Sampler(spec, threads)

    def _run(self, jobs: Sequence[Job]) -> list[Any]:
        return [job(self._sampler) for job in jobs]

    def _shards(self, tasks: int) -> int:
        return 1

    def close(self) -> None:
        self._sampler.close()
