"""Spreading work on a batch of tasks over the device."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

from metarl_l2f.common.machine import choose_device, reuse_freed_memory, usable_threads

Item = TypeVar("Item")
Result = TypeVar("Result")


class TaskPool:
    """A GPU takes all tasks at once. A CPU takes a few at a time on each of its threads.

    The cuts do not depend on the number of threads, so neither does any result.
    """

    def __init__(self, device: torch.device, threads: int) -> None:
        self.device, self.threads = device, threads
        self.executor = ThreadPoolExecutor(
            threads, initializer=torch.set_num_threads, initargs=(1,)
        )

    def slices(self, tasks: int, on_cpu: int) -> list[slice]:
        size = max(1, on_cpu) if self.device.type == "cpu" else tasks
        return [slice(start, start + size) for start in range(0, tasks, size)]

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        items = list(items)
        is_shared = self.device.type == "cpu" and len(items) > 1
        return list((self.executor.map if is_shared else map)(function, items))


@contextmanager
def open_pool(device: str, workers: int | None) -> Iterator[TaskPool]:
    """torch keeps to one thread meanwhile: its idle ones spin, which halves MuJoCo's speed."""
    pool, before = TaskPool(choose_device(device), usable_threads(workers)), torch.get_num_threads()
    reuse_freed_memory()
    torch.set_num_threads(1)
    try:
        yield pool
    finally:
        pool.executor.shutdown(cancel_futures=True)
        torch.set_num_threads(before)
