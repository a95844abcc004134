"""Rollouts on Dask workers. Dask schedules the shards, moves them, and reruns a lost one."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import cloudpickle
import dask
import distributed
import torch

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.user_code import import_from
from metarl_l2f.envs import watchdog
from metarl_l2f.rl.rollouts import no_http, slurm
from metarl_l2f.rl.rollouts.backend import Backend, Job
from metarl_l2f.rl.rollouts.config import RolloutSettings
from metarl_l2f.rl.rollouts.sampler import Sampler, SamplerSpec

POLL_SECONDS = 0.5
DASK_SETTINGS = {
    "distributed.worker.daemon": False,  # lets a user's environment start processes
    "distributed.admin.large-graph-warning-threshold": "1GB",  # jobs carry weights on purpose
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}

# A worker's sampler under its pickled spec. Families hold state, so its threads take turns.
_samplers: dict[bytes, Sampler] = {}
_turn = threading.Lock()


class Cluster(Backend):
    def __init__(self, spec: SamplerSpec, settings: RolloutSettings, workers: int) -> None:
        self._spec, self._timeout = spec, settings.timeout
        self._directory, self._simulator_timeout = str(Path.cwd()), settings.simulator_timeout
        self._jobs, self._has_had_workers = slurm.Jobs(), False
        with ExitStack() as stack:
            stack.enter_context(dask.config.set(DASK_SETTINGS))
            target: Any = settings.address
            if settings.name == "slurm":
                target = stack.enter_context(
                    slurm.slurm_cluster(settings.slurm, workers, self._jobs)
                )
            elif not target:
                target = stack.enter_context(local_cluster(workers))
            try:
                client = distributed.Client(target, timeout=self._timeout, set_as_default=False)
            except (OSError, ValueError) as error:
                raise UserError(
                    f"No Dask scheduler answers at rollouts.address={settings.address} ({error}). "
                    "Check the address, such as tcp://127.0.0.1:8786, and that it is running."
                ) from error
            stack.callback(client.close, timeout=5)
            self._client, self._resources = client, stack.pop_all()

    def _run(self, jobs: Sequence[Job]) -> list[Any]:
        # As bytes, so that a worker unpickles a user's classes only once it can import them.
        spec, pickled = cloudpickle.dumps(self._spec), [cloudpickle.dumps(job) for job in jobs]
        try:
            futures = self._client.map(
                _work,
                pickled,
                spec=spec,
                directory=self._directory,
                timeout=self._simulator_timeout,
                pure=False,
            )
            return self._gather(futures)
        except distributed.KilledWorker as error:
            raise UserError(
                "Several Dask workers in turn died while running the environment. Look for a crash "
                "or an exit in its code, a step longer than rollouts.simulator_timeout, or a lack "
                "of memory."
            ) from error
        except (OSError, distributed.CancelledError, distributed.client.ClosedClientError) as error:
            raise UserError(f"The Dask scheduler was lost ({error}). Restart it.") from error

    def _gather(self, futures: list[Any]) -> list[Any]:
        """Dask would wait for ever for new workers, so every wait here is short and checked."""
        results: dict[int, Any] = {}
        last_seen = time.monotonic()
        while len(results) < len(futures):
            for future in futures:
                if future.status == "error":
                    future.result()  # raises the failure without waiting for the jobs before it
            with suppress(TimeoutError):
                while len(results) < len(futures):
                    results[len(results)] = futures[len(results)].result(POLL_SECONDS)
                break
            if self._workers():
                last_seen, self._has_had_workers = time.monotonic(), True
                continue
            self._jobs.check(self._has_had_workers)
            if time.monotonic() - last_seen > self._timeout:
                raise UserError(
                    f"The Dask cluster has had no workers for {self._timeout:g} s. "
                    "Start some, or raise rollouts.timeout."
                )
        self._has_had_workers = True
        return list(results.values())

    def _workers(self) -> int:
        if self._client.status != "running":
            raise OSError(f"the client is {self._client.status}")
        return len(self._client.nthreads())

    def _shards(self, tasks: int, lanes: int) -> int:
        if self._spec.env.needs_workers:
            return super()._shards(tasks, lanes)  # as in local workers, for the same episodes
        with suppress(OSError):  # a lost scheduler is reported by the run that follows
            return min(tasks, max(1, self._workers()))
        return 1

    def close(self) -> None:
        self._resources.close()


def local_cluster(workers: int) -> Any:
    """Dask runs what it is sent, and loopback is open to a machine's other users."""
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host=no_http.LOOPBACK,
        security=distributed.Security.temporary(),
        dashboard_address=no_http.BRIEF_ADDRESS,
        worker_dashboard_address=no_http.BRIEF_ADDRESS,
        scheduler_kwargs={"dashboard": False, "preload": [no_http.__name__]},
        preload=[no_http.__name__],
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    )


def _work(job: bytes, spec: bytes, directory: str, timeout: float) -> Any:
    with _turn, watchdog.watching(timeout):
        torch.set_num_threads(1)
        import_from(directory)
        if spec not in _samplers:
            while _samplers:
                _samplers.popitem()[1].close()
            threads = distributed.get_worker().state.nthreads
            _samplers[spec] = Sampler(cloudpickle.loads(spec), threads)
        return cloudpickle.loads(job)(_samplers[spec])
