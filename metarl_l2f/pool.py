"""Spreading work on a batch of tasks over the device."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


class TaskPool:
    """A GPU takes all tasks at once. A CPU takes a few at a time on each of its threads.

    The cuts do not depend on the number of threads, so neither does any result.
    """

    def __init__(self, device: torch.device, threads: int) -> None:
        self.device, self.threads = device, threads
        self._pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))

    def slices(self, tasks: int, on_cpu: int) -> list[slice]:
        size = max(1, on_cpu) if self.device.type == "cpu" else tasks
        return [slice(start, start + size) for start in range(0, tasks, size)]

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        items = list(items)
        is_shared = self.device.type == "cpu" and len(items) > 1
        return list((self._pool.map if is_shared else map)(function, items))

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
