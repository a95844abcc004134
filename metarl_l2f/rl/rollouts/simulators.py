"""Rollouts on simulators that may hang or crash, each in a worker that can be replaced alone."""

import logging
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from metarl_l2f.common.errors import UserError
from metarl_l2f.envs.family import SimulatorError
from metarl_l2f.rl.rollouts.backend import Backend, Job, results_in_order
from metarl_l2f.rl.rollouts.config import RolloutSettings
from metarl_l2f.rl.rollouts.processes import how_it_ended, start_workers, work
from metarl_l2f.rl.rollouts.sampler import SamplerSpec

log = logging.getLogger(__name__)


class _Worker:
    """A process that starts at its first job, and a thread that feeds it one job at a time."""

    def __init__(self, settings: RolloutSettings) -> None:
        self._restarts, self._timeout = settings.simulator_restarts, settings.simulator_timeout
        self._process: ProcessPoolExecutor = None
        self._closed, self._lock = False, threading.Lock()
        self.feeder = ThreadPoolExecutor(1)

    def run(self, spec: SamplerSpec, job: Job) -> Any:
        """A job takes its random numbers from its key, so a repeat plays the same episodes."""
        for restart in range(self._restarts + 1):
            try:
                return self._started().submit(work, spec, job, self._timeout).result()
            except SimulatorError as error:
                cause = str(error)
            except BrokenProcessPool as error:
                cause = f"It crashed, or was silent for {self._timeout:g} s. {how_it_ended(error)}"
            self._stop()
            if restart < self._restarts and not self._closed:
                log.warning(f"Restarting a simulator ({restart + 1} of {self._restarts}). {cause}")
        raise UserError(
            f"A simulator still fails after {self._restarts} restart(s). {cause}\n"
            "`metarl-l2f check-rlbench` checks the set-up, such as the display that CoppeliaSim "
            "needs. On a slow machine, raise rollouts.simulator_timeout or lower workers."
        )

    def close(self) -> None:
        self._closed = True
        self._stop()
        self.feeder.shutdown(cancel_futures=True)

    def _started(self) -> ProcessPoolExecutor:
        with self._lock:
            if self._closed:
                raise UserError("The run has ended.")
            self._process = self._process or start_workers(1)
            return self._process

    def _stop(self) -> None:
        with self._lock:
            if self._process:
                self._process.shutdown(kill_workers=True)
                self._process = None


class Simulators(Backend):
    def __init__(self, spec: SamplerSpec, settings: RolloutSettings, workers: int) -> None:
        self._spec = spec
        self._workers = [_Worker(settings) for _ in range(workers)]
        try:
            # The first worker measures the tasks, so that the others need not load them all.
            self._spec = replace(spec, env=spec.env.measured(self.info))
        except BaseException:
            self.close()
            raise

    def _run(self, jobs: Sequence[Job]) -> list[Any]:
        # Equal tasks stand together, and a place in the batch always has the same worker.
        workers = [self._workers[i * len(self._workers) // len(jobs)] for i in range(len(jobs))]
        return results_in_order(
            [
                worker.feeder.submit(worker.run, self._spec, job)
                for worker, job in zip(workers, jobs, strict=True)
            ]
        )

    def _shards(self, tasks: int, lanes: int) -> int:
        return tasks  # a restart then repeats one task's episodes and no more

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
