"""What all backends share, and the one that runs rollouts in this process."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from functools import cached_property
from operator import methodcaller
from typing import Any

import torch

from metarl_l2f.envs.family import FamilyInfo, Task
from metarl_l2f.rl.algorithm import Actor
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.rollouts.sampler import Clip, Sampler, SamplerSpec
from metarl_l2f.rl.trajectories import TASK, Trajectories

Job = Callable[[Sampler], Any]

# A policy's call costs as much as several steps of a light environment, so tasks share it.
SHARD_LANES = 16


class Backend(ABC):
    """A backend decides only where jobs run and how many shards a batch has."""

    @abstractmethod
    def _run(self, jobs: Sequence[Job]) -> list[Any]:
        """Call each job with some sampler, and give the results in order."""

    def _shards(self, tasks: int, lanes: int) -> int:
        """Global generators are seeded for each shard, so the cut must not follow the workers."""
        return math.ceil(tasks / max(1, SHARD_LANES // lanes)) if self.info.is_batched else tasks

    @abstractmethod
    def close(self) -> None: ...

    @cached_property
    def info(self) -> FamilyInfo:
        return self._run([methodcaller("describe")])[0]

    def examine(self, tasks: int) -> list[str]:
        return self._run([methodcaller("examine", tasks)])[0]

    def sample_tasks(self, count: int, key: Key) -> list[Task]:
        return self._run([methodcaller("sample_tasks", count, key)])[0]

    def collect(
        self, actor: Actor, tasks: Sequence[Task], lanes: int, episodes: int, key: Key
    ) -> Trajectories:
        shards = self._shards(len(tasks), lanes)
        edges = [len(tasks) * shard // shards for shard in range(shards + 1)]
        jobs = [
            methodcaller(
                "collect",
                actor.of_tasks(part),
                tasks[part],
                lanes,
                episodes,
                key.from_task(part.start),
            )
            for part in itertools.starmap(slice, itertools.pairwise(edges))
        ]
        return Trajectories.join(self._run(jobs), TASK)

    def film(self, actor: Actor, task: Task, key: Key, every: int) -> Clip:
        return self._run([methodcaller("film", actor, task, key, every)])[0]


def results_in_order(futures: Sequence[Future[Any]]) -> list[Any]:
    finished, _ = wait(futures, return_when=FIRST_EXCEPTION)
    for future in finished:
        future.result()  # raises the failure without waiting for the jobs before it
    return [future.result() for future in futures]


class InProcess(Backend):
    """For built-in families, whose physics runs outside Python on its own pool of threads.

    With two samplers, one's policy runs beside the other's physics. More would only queue for
    the interpreter's lock. Each has a full pool, which keeps every core busy when one is slower.
    """

    def __init__(self, spec: SamplerSpec, threads: int) -> None:
        overlap = spec.env.has_native_physics and threads > 1
        self._samplers = [Sampler(spec, threads) for _ in range(2 if overlap else 1)]
        self._helper = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,))

    def _run(self, jobs: Sequence[Job]) -> list[Any]:
        # The first job stays on this thread, which owns any OpenGL context.
        others = [self._helper.submit(job, self._samplers[1]) for job in jobs[1:]]
        return [jobs[0](self._samplers[0]), *(future.result() for future in others)]

    def _shards(self, tasks: int, lanes: int) -> int:
        return min(tasks, len(self._samplers))

    def close(self) -> None:
        self._helper.shutdown()
        for sampler in self._samplers:
            sampler.close()
