"""Run folders: what they record, resuming, locks and checkpoints."""

import gc
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import safetensors
import safetensors.torch
import torch
import yaml
from helpers import (
    NO_EVALUATION,
    ROOT,
    TINY,
    TINY_WORDS,
    assert_same_run,
    checkpoint_of,
    gym_choices,
    is_gone,
    untimed_metrics,
    wait_until,
    worker_processes,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import metarl_l2f
from metarl_l2f import UserError
from metarl_l2f.runs.checkpoint_files import (
    CheckpointFile,
    read_checkpoint_file,
    write_checkpoint_file,
)
from metarl_l2f.runs.checkpoints import CheckpointWriter

QUICK = TINY | NO_EVALUATION
posix_only = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def logged_in_tensorboard(folder, name):
    return [(event.step, event.value) for event in EventAccumulator(folder).Reload().Scalars(name)]


def test_a_folder_records_settings_software_and_metrics():
    rows, out_of_reach = [], {"env.goal_range": [2, 3]}
    run = metarl_l2f.train(QUICK | {"algo": "maml", "seed": 5} | out_of_reach, callback=rows.append)
    assert rows == run.metrics
    assert [row["iteration"] for row in rows] == [1, 2]
    assert [row["env_steps"] for row in rows] == [2 * 3 * 4 * 8, 2 * 2 * 3 * 4 * 8]
    assert all(row["accepted"] and 0 < row["kl"] <= 0.01 for row in rows)
    settings = yaml.safe_load((run.path / "config.yaml").read_text())
    assert (settings["seed"], settings["algo"]["inner_rate"]) == (5, 0.5)
    software = json.loads((run.path / "provenance.jsonl").read_text())
    assert software["versions"]["torch"] == torch.__version__
    if (ROOT / ".git").exists():
        head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True)
        assert software["commit"].startswith(head.strip())
    expected = [(row["iteration"], pytest.approx(row["return_post"])) for row in rows]
    assert logged_in_tensorboard(str(run.path), "return_post") == expected


def test_runs_without_out_get_their_own_folders_and_a_seed_decides_everything():
    first, again, other = (metarl_l2f.train(QUICK | {"seed": seed}).path for seed in (1, 1, 2))
    assert len({first, again, other}) == 3
    assert_same_run(first, again)
    assert untimed_metrics(first) != untimed_metrics(other)


@pytest.mark.parametrize("env", ["nav2d", "halfcheetah_dir"])
def test_four_iterations_equal_two_and_two_more_on_other_workers(env):
    choices = QUICK | {"env": env, "policy.observations": "running", "train.validate_every": 1}
    metarl_l2f.train(choices | {"out": "whole", "train.iterations": 4})
    metarl_l2f.train(choices | {"out": "parts", "resume": "auto"})
    metarl_l2f.train(
        {"out": "parts", "resume": True, "train.iterations": 4, "workers": 1, "device": "cpu"}
    )
    assert_same_run("whole", "parts", ("last", "best_training", "best_validation"))


def test_a_crash_between_a_row_and_its_checkpoint_leaves_no_duplicate(monkeypatch):
    metarl_l2f.train(QUICK | {"out": "whole", "train.iterations": 4})
    real_save = CheckpointWriter.save

    def failing_save(saver, name, progress, state):
        if (name, progress.iteration) == ("last", 3):
            raise KeyboardInterrupt
        real_save(saver, name, progress, state)

    with monkeypatch.context() as patch:
        patch.setattr(CheckpointWriter, "save", failing_save)
        with pytest.raises(KeyboardInterrupt):
            metarl_l2f.train(QUICK | {"out": "broken", "train.iterations": 4})
    with Path("broken/metrics.jsonl").open("a") as file:
        file.write('{"iteration": 4, "env_st')
    metarl_l2f.train({"out": "broken", "resume": True, "device": "cpu"})
    assert_same_run("whole", "broken")


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_run_stopped_by_a_signal_continues_exactly(name, command):
    metrics, number = Path("stopped/metrics.jsonl"), getattr(signal, name)
    words = ["train-rl", *TINY_WORDS, "eval.after_training=false"]
    process = subprocess.Popen(
        [sys.executable, "-m", "metarl_l2f", *words, "out=stopped", "train.iterations=100000"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs ignore Ctrl-C, and their children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    try:
        wait_until(lambda: metrics.exists() and metrics.read_text().count("\n") >= 3)
        second_writer = command("train-rl", "out=stopped", "resume=true")
        process.send_signal(number)
        _, message = process.communicate(timeout=60)
    finally:
        process.kill()
    assert "Another process is writing to stopped" in second_writer.err
    if name != "SIGKILL":
        assert process.returncode == 128 + number
        assert "out=stopped resume=true" in message
        assert "Traceback" not in message

    total = f"train.iterations={checkpoint_of('stopped').progress.iteration + 2}"
    assert command("train-rl", "out=stopped", "resume=true", "device=cpu", total).status == 0
    assert command(*words, "out=whole", total).status == 0
    assert_same_run("whole", "stopped")


@posix_only
@pytest.mark.slow
def test_workers_end_with_a_trainer_that_is_killed(tmp_path):
    (tmp_path / "trap").touch()
    choices = QUICK | gym_choices("Echo", folder=str(tmp_path)) | {"workers": 1}
    code = f"import metarl_l2f; metarl_l2f.train({choices!r})"
    process = subprocess.Popen(
        [sys.executable, "-c", code],
        env=os.environ | {"PYTHONPATH": str(ROOT / "tests")},
        stderr=subprocess.DEVNULL,
    )
    try:
        wait_until(lambda: list(tmp_path.glob("caught-*")))
        workers = worker_processes(process.pid)
    finally:
        process.kill()
        process.wait()
    assert workers
    wait_until(lambda: all(map(is_gone, workers)))


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({}, "already holds a run"),
        ({"resume": True, "seed": 1}, "seed=1, but the run has 0"),
        ({"resume": "auto", "algo": "maml"}, "algo=maml, but the run has l2f"),
        ({"resume": True, "env": "halfcheetah_vel"}, "env=halfcheetah_vel, but the run has nav2d"),
        ({"resume": True, "preset": "paper"}, "policy.observations=raw, but the run has scaled"),
        ({"resume": True, "train.iterations": 1}, "has done 2"),
    ],
)
def test_an_existing_run_is_never_overwritten(choices, cause):
    metarl_l2f.train(QUICK | {"out": "run"})
    before = contents("run")
    with pytest.raises(UserError, match=cause):
        metarl_l2f.train({"out": "run"} | choices)
    assert contents("run") == before


def test_a_folder_with_someone_elses_config_is_left_alone():
    Path("config.yaml").write_text("mine: true\n")
    for resume in (False, "auto"):
        with pytest.raises(UserError):
            metarl_l2f.train(QUICK | {"out": ".", "resume": resume})
    assert contents(".") == {Path("config.yaml"): b"mine: true\n"}


def test_damaged_foreign_and_newer_checkpoints_are_refused(command):
    metarl_l2f.train(QUICK | {"out": "run"})
    path = Path("run/checkpoints/last.safetensors")
    good, tensors = path.read_bytes(), checkpoint_of(path).tensors
    with safetensors.safe_open(path, "pt") as file:
        newer = file.metadata() | {"format_version": "99"}

    class Trap:
        def __reduce__(self):
            return Path("ran").touch, ()

    torch.save(Trap(), "pickle.pt")
    cases = [
        (b"", "is damaged"),
        (good[: len(good) // 2], "is damaged"),
        (good[:-1] + bytes([good[-1] ^ 1]), "checksum"),
        (Path("pickle.pt").read_bytes(), "is damaged"),
        (safetensors.torch.save(tensors), "no format version"),
        (safetensors.torch.save({"w": torch.ones(1, dtype=torch.bfloat16)}), "no format version"),
        (safetensors.torch.save(tensors, newer), "format version 99"),
    ]
    for content, cause in cases:
        path.write_bytes(content)
        for words in (["eval-rl", "run=run"], ["train-rl", "out=run", "resume=auto"]):
            refused = command(*words)
            assert refused.status == 1
            assert cause in refused.err
        assert path.read_bytes() == content
    assert not Path("ran").exists()
    assert command("eval-rl", "run=run", "eval.checkpoint=best_training").status == 0


def test_a_checkpoint_is_read_whole_while_training_replaces_it():
    path = Path("last.safetensors")

    def write(numbers):
        for number in numbers:
            write_checkpoint_file(
                path, CheckpointFile({"number": number}, {"w": torch.tensor([number])})
            )

    write([0])
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write, range(1, 301))
        while not writing.done():
            header, tensors = read_checkpoint_file(path)
            assert tensors["w"].tolist() == [header["number"]]
    assert read_checkpoint_file(path).header == {"number": 300}


@pytest.mark.slow
def test_memory_is_flat_over_iterations_and_evaluation_steps():
    def live_tensors():
        gc.collect()
        return sum(type(item) is torch.Tensor for item in gc.get_objects())

    def resident():
        return psutil.Process().memory_info().rss

    sizes = {"train.iterations": 50, "train.episodes": 20, "env.horizon": 50, "policy.hidden": [32]}
    seen = {}

    def watch(row):
        if row["iteration"] in (5, 50):
            seen[row["iteration"]] = live_tensors(), resident()

    run = metarl_l2f.train(QUICK | sizes, callback=watch)
    assert seen[50][0] == seen[5][0]
    assert seen[50][1] < seen[5][1] + 20e6
    many = {"eval.tasks": 20, "eval.episodes": 40}
    run.evaluate(many | {"eval.steps": 2})
    before = resident()
    run.evaluate(many | {"eval.steps": 40})  # keeping each step's batch would take over 50 MB
    assert resident() < before + 20e6


@pytest.mark.slow
def test_wandb_logs_offline(tmp_path):
    environment = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    environment |= {f"WANDB_{name}_DIR": str(tmp_path) for name in ("CONFIG", "CACHE", "DATA")}
    words = ["train-rl", *TINY_WORDS, "log.wandb=true", "out=run", "eval.after_training=false"]
    subprocess.run(
        [sys.executable, "-m", "metarl_l2f", *words], env=os.environ | environment, check=True
    )
    (log,) = Path("run/wandb").glob("offline-run-*/*.wandb")
    for row in untimed_metrics("run"):
        assert repr(row["return_post"]).encode() in log.read_bytes()
