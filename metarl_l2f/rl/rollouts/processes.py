"""Rollouts in spawned worker processes, for environments that are stepped in Python."""

import os
import signal
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psutil
import torch
from loky import BrokenProcessPool, ProcessPoolExecutor

from metarl_l2f.common.errors import UserError
from metarl_l2f.envs import watchdog
from metarl_l2f.rl.rollouts.backend import Backend, Job, results_in_order
from metarl_l2f.rl.rollouts.sampler import Sampler, SamplerSpec

# Each worker has a core to itself, so numerical libraries must not start threads of their own.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
# loky replaces a worker that grows by 300 MB, which ML10's fifteen simulators do without leaking.
ROOM_TO_GROW = {"LOKY_MAX_MEMORY_LEAK_SIZE": "2e9"}

_sampler: Sampler | None = None
"""A worker's sampler. Its first job builds it, so that a failure reaches the trainer."""


class Processes(Backend):
    def __init__(self, spec: SamplerSpec, workers: int, timeout: float) -> None:
        self._spec, self._timeout = spec, timeout
        self._pool = start_workers(workers)

    def _run(self, jobs: Sequence[Job]) -> list[Any]:
        start = time.monotonic()
        try:
            futures = [self._pool.submit(work, self._spec, job, self._timeout) for job in jobs]
            return results_in_order(futures)
        except BrokenProcessPool as error:
            # The watchdog exits with 1, and cannot have done so any sooner.
            if "EXIT(1)" in str(error) and time.monotonic() - start > self._timeout:
                raise UserError(
                    f"The environment did not answer for {self._timeout:g} s, and was stopped at "
                    "the line shown above. If it is only slow, raise rollouts.simulator_timeout."
                ) from error
            raise UserError(
                f"A worker process died while running the environment. {how_it_ended(error)}\n"
                "Look for a crash or an exit in its code, or for a lack of memory."
            ) from error

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)


def start_workers(count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(
        count, initializer=_start_worker, initargs=(os.getpid(),), env=ONE_THREAD | ROOM_TO_GROW
    )


def how_it_ended(error: BrokenProcessPool) -> str:
    return " ".join(line for line in str(error).splitlines() if "exit code" in line) or str(error)


def _start_worker(trainer: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the trainer's to handle
    torch.set_num_threads(1)
    threading.Thread(target=_exit_with, args=(trainer,), daemon=True).start()


def _exit_with(trainer: int) -> None:
    """A trainer that is killed outright cannot stop its workers, so they watch it."""
    pause = threading.Event()
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(trainer)
        while process.status() != psutil.STATUS_ZOMBIE:
            pause.wait(0.5)
    os._exit(1)


def work(spec: SamplerSpec, job: Job, timeout: float) -> Any:
    global _sampler
    with watchdog.watching(timeout):
        _sampler = _sampler or Sampler(spec)
        return job(_sampler)
