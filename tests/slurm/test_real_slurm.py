"""Rollouts in the jobs of a real Slurm, as start.sh runs it."""

import subprocess
from pathlib import Path

import pytest
from helpers import NO_EVALUATION, TINY, assert_same_run, listening, wait_until

import metarl_l2f

pytestmark = pytest.mark.slurm

HOST = "127.0.0.1"
QUICK = TINY | NO_EVALUATION | {"workers": 2}


def on_slurm(**options):
    loopback = {"scheduler_options": {"host": HOST}, "worker_extra_args": ["--host", HOST]}
    job = {"queue": "short", "cores": 2, "processes": 2, "memory": "4GB"}
    return QUICK | {"rollouts": "slurm", "rollouts.slurm": loopback | job | options}


def queued():
    return subprocess.run(["squeue", "--noheader"], capture_output=True, text=True).stdout


def test_a_run_in_slurm_jobs_is_the_local_run_and_leaves_nothing():
    def check(row):
        assert " R " in queued()
        assert {host for host, _ in listening()} == {HOST}
        assert len(listening()) == 1  # the scheduler, and no HTTP page

    metarl_l2f.train(on_slurm() | {"out": "slurm"}, check)
    metarl_l2f.train(QUICK | {"out": "local"})
    assert_same_run("local", "slurm")
    assert "tls://" in next(Path().glob("slurm-*.out")).read_text()
    assert not list(Path().glob(".dask-keys-*"))
    wait_until(lambda: not queued())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"queue": "shrot"}, "invalid partition"),
        ({"walltime": "09:00:00"}, "never start job .*PartitionTimeLimit"),
        ({"job_script_prologue": ["exit 3"]}, r"ended \(FAILED\) before its workers connected"),
    ],
)
def test_a_job_that_can_give_no_workers_is_not_waited_for(options, message):
    with pytest.raises(metarl_l2f.UserError, match=message):
        metarl_l2f.train(on_slurm(**options))
    wait_until(lambda: not queued())
