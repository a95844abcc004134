"""Any task as numbers, for an oracle to observe."""

import zlib
from collections.abc import Mapping

import numpy as np

from metarl_l2f.common.errors import UserError
from metarl_l2f.envs.family import Array, Task

# A word is the bits of its checksum, which need no list of all the words to come.
WORD_BITS = 16


def task_numbers(task: Task) -> list[float]:
    if hasattr(task, "tolist"):
        task = task.tolist()
    if isinstance(task, int | float):
        return [float(task)]
    if isinstance(task, str | None):
        checksum = zlib.crc32(ascii(task).encode())
        return [float(checksum >> bit & 1) for bit in range(WORD_BITS)]
    if isinstance(task, list | tuple):
        return [number for part in task for number in task_numbers(part)]
    if isinstance(task, Mapping):
        return task_numbers([task[name] for name in sorted(task, key=str)])
    if not getattr(task, "__dict__", None) or callable(task):
        raise UserError(
            f"A task holds a {type(task).__name__}, which a policy cannot be told. Make tasks of "
            "numbers, words and arrays, in lists, dictionaries or dataclasses."
        )
    return task_numbers(vars(task))


def as_matrix(rows: list[list[float]], width: int) -> Array:
    """[task, feature]."""
    if other := next((len(row) for row in rows if len(row) != width), None):
        raise UserError(
            f"One task has {width} numbers and another {other}, so a policy cannot be told them. "
            "Give all tasks the same form."
        )
    return np.array(rows, np.float32)
