import json
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import torch

from metarl_l2f.cli.configure import for_training
from metarl_l2f.rl.adapting import Adaptation
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.learner import open_learner
from metarl_l2f.rl.saved import Saved

ROOT = Path(__file__).resolve().parents[1]
TINY = {
    "env.horizon": 8,
    "policy.hidden": [8],
    "train.iterations": 2,
    "train.tasks": 3,
    "train.episodes": 4,
    "eval.tasks": 4,
    "eval.episodes": 4,
    "eval.steps": 1,
    "device": "cpu",
}
TINY_WORDS = [f"{key}={value}" for key, value in TINY.items()]
WITHOUT_MLP = {key: value for key, value in TINY.items() if key != "policy.hidden"}
NO_EVALUATION = {"eval.after_training": False}


def gym_choices(name, **kwargs):
    return {"env": "gym", "env.id": f"user_code:{name}-v0", "env.kwargs": kwargs, "workers": 2}


def line(name="Line", **kwargs):
    return {"env": "gym", "env.id": f"faulty_code:{name}-v0", "env.kwargs": kwargs, "workers": 1}


@contextmanager
def tiny_learner(choices=None):
    with open_learner(for_training(TINY | (choices or {}))) as learner:
        yield learner


def first_batch(learner, tasks=3, episodes=4):
    key = Key(0, "train")
    if isinstance(tasks, int):
        tasks = learner.rollouts.sample_tasks(tasks, key)
    return Adaptation(learner, learner.initial_state(), tasks, episodes, key).rollout()


def assert_same_episodes(one, other):
    np.testing.assert_array_equal(one.mask, other.mask)
    for name in ("inputs", "actions", "log_probs", "rewards"):
        np.testing.assert_array_equal(getattr(one, name)[one.mask], getattr(other, name)[one.mask])


def untimed_metrics(folder):
    rows = map(json.loads, (Path(folder) / "metrics.jsonl").read_text().splitlines())
    return [{key: value for key, value in row.items() if not key.endswith("_s")} for row in rows]


def assert_same_run(one, other, checkpoints=("last", "best_training")):
    assert untimed_metrics(one) == untimed_metrics(other)
    for name in checkpoints:
        first, second = Saved.load(one, name), Saved.load(other, name)
        assert first.progress == second.progress
        torch.testing.assert_close(first.tensors, second.tensors, rtol=0, atol=0)


def read_returns(folder):
    return json.loads((Path(folder) / "returns.json").read_text())


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.02)


def listening(processes=None):
    """The addresses that these processes listen on; by default this one."""
    links = [link for one in processes or [psutil.Process()] for link in one.net_connections()]
    return {tuple(link.laddr) for link in links if link.status == psutil.CONN_LISTEN}


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def worker_processes(parent=None):
    """Living children, apart from the resource trackers that last as long as their parent."""
    workers = []
    for child in psutil.Process(parent).children(recursive=True):
        try:
            if not is_gone(child) and "resource_tracker" not in " ".join(child.cmdline()):
                workers.append(child)
        except psutil.NoSuchProcess:
            continue
    return workers
