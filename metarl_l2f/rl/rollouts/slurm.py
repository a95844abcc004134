"""Dask workers in Slurm jobs, and noticing when those jobs will never give any."""

import logging
import math
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
from dask_jobqueue import SLURMCluster
from dask_jobqueue.slurm import SLURMJob
from distributed import Security, Status

from metarl_l2f.common.errors import UserError
from metarl_l2f.rl.rollouts import no_http

log = logging.getLogger(__name__)

DEFAULTS: dict[str, Any] = {"cores": 4, "processes": 4, "memory": "8GB"}
QUERY_SECONDS = 5
# Why Slurm keeps a job pending that asks for more than it can ever be given.
HOPELESS = re.compile(r"Partition(TimeLimit|NodeLimit|Config)|Invalid|BadConstraints|.*PerJob")
ENDED = ("FAILED", "COMPLETED", "OUT_OF_MEMORY", "BOOT_FAIL")


class Jobs:
    """Those that one cluster has submitted."""

    def __init__(self) -> None:
        self.ids: list[str] = []
        self.refusals: list[str] = []
        self._next_query = time.monotonic() + QUERY_SECONDS
        self._announced: set[str] = set()

    def check(self, has_had_workers: bool) -> None:
        """Call it while there are no workers."""
        if self.refusals:
            raise UserError(f"Slurm refused the job: {self.refusals[0]}\nCorrect rollouts.slurm.")
        if not (self.ids and time.monotonic() > self._next_query and shutil.which("squeue")):
            return
        self._next_query = time.monotonic() + QUERY_SECONDS
        query = ["squeue", "--noheader", "--states=all", "--format=%T %r", f"--jobs={self.ids[-1]}"]
        answer = subprocess.run(query, capture_output=True, text=True).stdout
        state, _, reason = answer.strip().partition(" ")
        if state == "PENDING" and HOPELESS.match(reason):
            raise UserError(
                f"Slurm will never start job {self.ids[-1]}: {reason}. Check rollouts.slurm's "
                "queue, walltime, cores and memory against the limits that sinfo shows."
            )
        if state in ENDED and not has_had_workers:
            raise UserError(
                f"Slurm job {self.ids[-1]} ended ({state}) before its workers connected. Its log, "
                f"by default slurm-{self.ids[-1]}.out, says why."
            )
        if state == "PENDING" and reason not in self._announced:
            self._announced.add(reason)
            log.info(f"Waiting for Slurm to start job {self.ids[-1]} ({reason}).")


@contextmanager
def slurm_cluster(chosen: dict[str, Any], workers: int, jobs: Jobs) -> Iterator[Any]:
    if not shutil.which("sbatch"):
        raise UserError("rollouts=slurm needs sbatch on the PATH. Without Slurm use rollouts=dask.")

    class Job(SLURMJob):  # type: ignore[misc]
        async def start(self) -> None:
            try:
                await super().start()
            except RuntimeError as error:  # which Dask would only log, and try again for ever
                jobs.refusals.append(str(error).partition("stderr:")[2].strip() or str(error))
                self.status = Status.running
            else:
                jobs.ids.append(self.job_id)

    # The workers read their key from a folder that only this account can open.
    parent = Path(chosen.get("shared_temp_directory") or Path.cwd()).expanduser().absolute()
    with tempfile.TemporaryDirectory(prefix=".dask-keys-", dir=parent) as keys:
        try:
            options = _closed({**DEFAULTS, **chosen}) | {"security": _new_security(Path(keys))}
            cluster = SLURMCluster(job_cls=Job, **options)
        except (TypeError, ValueError, RuntimeError) as error:
            raise UserError(f"dask-jobqueue refused rollouts.slurm: {error}") from error
        with cluster:
            count = math.ceil(workers / (DEFAULTS | chosen)["processes"])
            # Adaptive scaling between equal bounds replaces the jobs that Slurm ends.
            cluster.adapt(minimum_jobs=count, maximum_jobs=count)
            yield cluster


def _new_security(folder: Path) -> Security:
    """A certificate for one cluster alone, in files that its jobs can read."""
    made, key, certificate = Security.temporary(), folder / "key.pem", folder / "certificate.pem"
    key.write_text(made.tls_worker_key)
    certificate.write_text(made.tls_ca_file)
    files = {"tls_ca_file": str(certificate)}
    for role in ("client", "scheduler", "worker"):
        files |= {f"tls_{role}_key": str(key), f"tls_{role}_cert": str(certificate)}
    return Security(require_encryption=True, **files)


def _closed(options: dict[str, Any]) -> dict[str, Any]:
    """With TLS, and without HTTP."""
    scheduler = dict(options.get("scheduler_options", {}))
    for section in (options, scheduler):
        is_tls = str(section.get("protocol", "tls")).startswith("tls")
        address = str(section.get("dashboard_address", no_http.BRIEF_ADDRESS))
        if not (
            is_tls
            and section.get("security", True) is True
            and address.startswith(no_http.LOOPBACK)
        ):
            raise UserError(
                "rollouts.slurm cannot change security, protocol or dashboard_address: the cluster "
                "always uses mutual TLS and serves no HTTP. For another kind, start it yourself "
                "and give rollouts=dask rollouts.address=ADDRESS."
            )
    scheduler.pop("security", None)
    scheduler |= {"dashboard": False, "dashboard_address": no_http.BRIEF_ADDRESS}
    arguments = (
        options.get("worker_extra_args")
        or dask.config.get("jobqueue.slurm.worker-extra-args")
        or []
    )
    return options | {
        "protocol": "tls://",
        "scheduler_options": scheduler | {"preload": [no_http.__name__]},
        "worker_extra_args": [
            *arguments,
            *("--no-dashboard", "--dashboard-address", no_http.BRIEF_ADDRESS),
            *("--preload", no_http.__name__),
        ],
    }
