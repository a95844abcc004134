"""Rollouts on a real Dask scheduler with worker processes, all on 127.0.0.1."""

import logging
import os
import socket
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import distributed
import psutil
import pytest
from helpers import (
    NO_EVALUATION,
    TINY,
    TINY_WORDS,
    assert_same_episodes,
    assert_same_run,
    checkpoint_of,
    first_batch,
    gym_choices,
    is_gone,
    listening,
    read_returns,
    tiny_setup,
    wait_until,
    worker_processes,
)

import metarl_l2f

QUICK = TINY | NO_EVALUATION
HOST = "127.0.0.1"
TLS_ALERT = b"\x15\x03"


@pytest.fixture
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host=HOST,
        dashboard_address=f"{HOST}:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    ) as running:
        yield running


def on(cluster):
    return {"rollouts": "dask", "rollouts.address": cluster.scheduler_address}


def assert_closed_to_strangers(address):
    """It speaks TLS alone, and hangs up on a client that has no certificate."""
    anonymous = ssl.create_default_context()
    anonymous.check_hostname, anonymous.verify_mode = False, ssl.CERT_NONE
    for wrap in (anonymous.wrap_socket, lambda plain: plain):
        answer = b""
        with (
            suppress(ssl.SSLError, ConnectionError),
            wrap(socket.create_connection(address, 60)) as link,
        ):
            link.sendall(b"GET / HTTP/1.0\r\n\r\n")
            answer = link.recv(100)
        assert answer == b"" or answer.startswith(TLS_ALERT)


def test_the_default_cluster_is_closed_gives_the_same_episodes_and_ends():
    cheetah = {"env": "halfcheetah_dir", "policy.hidden": [100, 100], "workers": 2}
    with tiny_setup(cheetah | {"workers": 1}) as setup:
        expected = first_batch(setup, tasks=5, episodes=20)
    before = listening()
    with tiny_setup(cheetah | {"rollouts": "dask"}) as setup:
        assert_same_episodes(first_batch(setup, tasks=5, episodes=20), expected)
        assert len(worker_processes()) == 2
        processes = [psutil.Process(), *worker_processes()]
        assert {link.laddr.ip for p in processes for link in p.net_connections()} == {HOST}
        opened = listening(processes) - before
        assert len(opened) == 5  # scheduler, nannies and workers
        for address in opened:
            assert_closed_to_strangers(address)
        scheduler = setup.rollouts._client.scheduler.address
        with pytest.raises(OSError, match=r"Timed out|closed"):
            distributed.Client(scheduler.replace("tls", "tcp"), timeout=1)
    wait_until(lambda: not worker_processes())


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["rl2", "varibad", "pearl"])
def test_a_method_with_a_memory_gives_the_run_of_local_threads(cluster, algo):
    small = {"algo.updates": 2} if algo == "pearl" else {"algo.memory": 7}
    choices = TINY | small | {"algo": algo, "train.tasks": 5, "workers": 1}
    on_dask = {"rollouts": "dask", "rollouts.address": cluster.scheduler_address, "out": "dask"}
    runs = [metarl_l2f.train(choices | own) for own in (on_dask, {"out": "local"})]
    assert_same_run("dask", "local")
    assert read_returns(runs[0].path / "eval")["steps"] == read_returns("local/eval")["steps"]


@pytest.mark.slow
def test_a_worker_killed_in_mid_batch_changes_no_result(cluster, tmp_path):
    choices = QUICK | gym_choices("Echo", folder=str(tmp_path))
    metarl_l2f.train(choices | {"out": "local"})

    def kill_the_caught_worker():
        wait_until(lambda: list(tmp_path.glob("caught-*")))
        (caught,) = tmp_path.glob("caught-*")
        psutil.Process(int(caught.name.removeprefix("caught-"))).kill()

    (tmp_path / "trap").touch()
    with ThreadPoolExecutor(1) as pool:
        killing = pool.submit(kill_the_caught_worker)
        metarl_l2f.train(choices | on(cluster) | {"out": "dask"})
        killing.result()
    assert_same_run("local", "dask")

    with pytest.raises(metarl_l2f.UserError, match="the gearbox broke"):
        metarl_l2f.train(QUICK | gym_choices("Echo", fault="raises") | on(cluster))


@pytest.mark.parametrize(("lost", "cause"), [("workers", "no workers"), ("all", "was lost")])
@pytest.mark.slow
def test_losing_the_cluster_ends_the_run_with_a_checkpoint(cluster, lost, cause):
    def lose(row):
        cluster.scale(0) if lost == "workers" else cluster.close()
        wait_until(lambda: not worker_processes())

    choices = QUICK | {"out": "dask", "rollouts.timeout": 2}
    with pytest.raises(metarl_l2f.UserError, match=cause):
        metarl_l2f.train(choices | on(cluster), callback=lose)
    assert checkpoint_of("dask").progress.iteration == 1
    metarl_l2f.train({"out": "dask", "resume": True, "device": "cpu"})
    metarl_l2f.train(QUICK | {"out": "local"})
    assert_same_run("local", "dask")


def test_an_address_without_a_scheduler_is_explained(command):
    with socket.socket() as unanswered:
        unanswered.bind((HOST, 0))
        address = f"rollouts.address=tcp://{HOST}:{unanswered.getsockname()[1]}"
        refused = command("train-rl", *TINY_WORDS, "rollouts=dask", address, "rollouts.timeout=1")
    assert "No Dask scheduler answers" in refused.err


@pytest.mark.skipif(sys.platform != "linux", reason="Slurm runs on Linux")
@pytest.mark.slow
def test_slurm_jobs_are_submitted_used_and_cancelled(tmp_path, monkeypatch, command):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        assert "needs sbatch" in command("train-rl", "rollouts=slurm").err

    # Stand-ins for Slurm, which run the job's script on this machine.
    scripts = {
        "sbatch": 'cp "$1" job.sh\nsetsid bash job.sh >job.log 2>&1 &\necho $! | tee job.id\n',
        "scancel": 'kill -KILL -- "-$1"\n',
    }
    for name, text in scripts.items():
        (tmp_path / name).write_text("#!/bin/bash\n" + text)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    slurm = {
        "queue": "short",
        "cores": 1,
        "processes": 1,
        "scheduler_options": {"host": HOST, "dashboard_address": f"{HOST}:0"},
        "worker_extra_args": ["--host", HOST],
    }
    on_slurm = {"rollouts": "slurm", "rollouts.slurm": slurm, "rollouts.timeout": 100}
    before = listening()

    def check(row):
        job = psutil.Process(int(Path("job.id").read_text()))
        opened = listening([psutil.Process(), job, *job.children(recursive=True)]) - before
        assert len(opened) == 3  # scheduler, nanny and worker
        for address in opened:
            assert_closed_to_strangers(address)

    metarl_l2f.train(QUICK | on_slurm | {"workers": 1, "out": "slurm"}, check)
    metarl_l2f.train(QUICK | {"out": "local"})
    assert_same_run("local", "slurm")
    assert "#SBATCH -p short" in Path("job.sh").read_text()
    job = int(Path("job.id").read_text())
    wait_until(lambda: not psutil.pid_exists(job) or is_gone(psutil.Process(job)))

    (tmp_path / "sbatch").write_text("#!/bin/bash\necho invalid partition specified >&2\nexit 1\n")
    with pytest.raises(metarl_l2f.UserError, match="Slurm refused the job: invalid partition"):
        metarl_l2f.train(QUICK | on_slurm)
    with pytest.raises(metarl_l2f.UserError, match="always uses mutual TLS"):
        metarl_l2f.train(QUICK | on_slurm | {"rollouts.slurm.protocol": "tcp://"})
