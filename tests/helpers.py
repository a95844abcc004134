import csv
import json
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
import torch

from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL, kind_of
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.setup import open_setup
from metarl_l2f.runs.checkpoints import load_checkpoint

ROOT = Path(__file__).resolve().parents[1]
TINY = {
    "tuned": "none",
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
TRAINING_KEY = Key(0, "train")


def for_training(choices, directory=None):
    return training_config(RL, choices, directory)


def checkpoint_of(run, name=None):
    return load_checkpoint(kind_of(run).config, run, name)


def gym_choices(name, **kwargs):
    return {"env": "gym", "env.id": f"user_code:{name}-v0", "env.kwargs": kwargs, "workers": 2}


def bandit(arms=5):
    """One pull an episode."""
    keys = {"env.kwargs.arms": arms, "env.vary.chances": [0, 1], "workers": 1, "device": "cpu"}
    return {"env": "gym", "env.id": "examples.bandit:Bandit-v0"} | keys


def read_csv(file):
    return list(csv.DictReader(Path(file).read_text(encoding="utf-8").splitlines()))


def line(name="Line", **kwargs):
    return {"env": "gym", "env.id": f"faulty_code:{name}-v0", "env.kwargs": kwargs, "workers": 1}


@contextmanager
def tiny_setup(choices=None):
    with open_setup(for_training(TINY | (choices or {}))) as setup:
        yield setup


def stages(setup, tasks, lanes, steps, key=TRAINING_KEY, state=None):
    """From step 0; by default of the untrained state."""
    if isinstance(tasks, int):
        tasks = setup.rollouts.sample_tasks(tasks, key)
    found = setup.algorithm.adapt(state or setup.initial_state(), setup.rollouts, tasks, lanes, key)
    return list(islice(found, steps + 1))


def first_batch(setup, tasks=3, episodes=4):
    """A whole batch of the unadapted policy, of which L2F's own first stage plays only a part."""
    if isinstance(tasks, int):
        tasks = setup.rollouts.sample_tasks(tasks, TRAINING_KEY)
    actor = stages(setup, tasks, 1, 0)[0].actor
    return setup.rollouts.collect(actor, tasks, episodes, 1, TRAINING_KEY)


def assert_same_episodes(one, other):
    np.testing.assert_array_equal(one.mask, other.mask)
    for name in ("observations", "actions", "rewards"):
        np.testing.assert_array_equal(getattr(one, name)[one.mask], getattr(other, name)[one.mask])
    for name, values in one.extras.items():
        np.testing.assert_array_equal(values[one.mask], other.extras[name][one.mask])


def untimed_metrics(folder):
    rows = map(json.loads, (Path(folder) / "metrics.jsonl").read_text().splitlines())
    return [{key: value for key, value in row.items() if not key.endswith("_s")} for row in rows]


def assert_same_run(one, other, checkpoints=("last", "best_training")):
    assert untimed_metrics(one) == untimed_metrics(other)
    for name in checkpoints:
        first, second = checkpoint_of(one, name), checkpoint_of(other, name)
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
