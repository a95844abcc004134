"""Spreading work on a batch of tasks over the device."""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits

from metarl_l2f.common.arithmetic import repeatable_cuda
from metarl_l2f.common.errors import UserError
from metarl_l2f.common.machine import (
    choose_device,
    free_gpu_memory,
    reuse_freed_memory,
    usable_threads,
)

Item = TypeVar("Item")
Result = TypeVar("Result")


class TaskPool:
    """A GPU takes all the tasks that fit at once. A CPU takes a few at a time on each thread.

    The cuts do not depend on the number of threads, so neither does any result.
    """

    def __init__(self, device: torch.device, threads: int, gpu_tasks: int | None = None) -> None:
        self.device, self.threads, self._is_cpu = device, threads, device.type == "cpu"
        self.gpu_tasks, self._largest_chunk = gpu_tasks or sys.maxsize, 0
        self.executor = ThreadPoolExecutor(
            threads, initializer=torch.set_num_threads, initargs=(1,)
        )

    def chunk(self, tasks: int, on_cpu: int) -> int:
        return min(tasks, max(1, on_cpu) if self._is_cpu else self.gpu_tasks)

    def at_once(self, tasks: int, on_cpu: int) -> int:
        """The tasks in all the chunks that are worked on together."""
        return min(tasks, self.chunk(tasks, on_cpu) * (self.threads if self._is_cpu else 1))

    def slices(self, tasks: int, on_cpu: int) -> list[slice]:
        size = self.chunk(tasks, on_cpu)
        self._largest_chunk = max(self._largest_chunk, size)
        return [slice(start, start + size) for start in range(0, tasks, size)]

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        items = list(items)
        is_shared = self._is_cpu and len(items) > 1
        return list((self.executor.map if is_shared else map)(function, items))

    def fit(self, tasks: int, needs: Callable[[], tuple[int, int]]) -> None:
        """Halve a GPU's chunk of these tasks until the bytes that the work then needs are free."""
        if not self._is_cpu:
            while (size := self.chunk(tasks, 1)) > 1 and sum(needs()) > free_gpu_memory(
                self.device
            ):
                self.gpu_tasks = size // 2

    def out_of_memory(self) -> UserError:
        if fewer := self._largest_chunk // 2:
            remedy = f"Add gpu_tasks={fewer}, so that it takes fewer tasks at once"
        else:
            remedy = "Go on with device=cpu, or start a run with a lower train.tasks"
        return UserError(f"The GPU ran out of memory. {remedy}.")


@contextmanager
def open_pool(
    device: str, workers: int | None, gpu_tasks: int | None = None, keeps_large_blocks: bool = False
) -> Iterator[TaskPool]:
    """torch and NumPy keep to one thread meanwhile: idle ones spin, and halve MuJoCo's speed."""
    pool = TaskPool(choose_device(device), usable_threads(workers), gpu_tasks)
    before = torch.get_num_threads()
    reuse_freed_memory(keeps_large_blocks)
    torch.set_num_threads(1)
    try:
        with (
            threadpool_limits(1, "blas"),
            nullcontext() if pool.device.type == "cpu" else repeatable_cuda(),
        ):
            yield pool
    except torch.OutOfMemoryError as error:
        refusal = pool.out_of_memory()
        refusal.__notes__ = getattr(error, "__notes__", [])
        raise refusal from error
    finally:
        pool.executor.shutdown(cancel_futures=True)
        torch.set_num_threads(before)
