"""What the benchmarks share: bare physics, timed iterations and peak memory."""

import itertools
import sys
import time
from collections.abc import Callable, Generator
from importlib.resources import files
from typing import Any, TypeVar

import mujoco
import numpy as np
import psutil
import torch
from loky import ProcessPoolExecutor
from mujoco.batch import Batch

from metarl_l2f.common.machine import allowed_cpus, cpu_name
from metarl_l2f.rl.algorithm import Metrics
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.iteration import run_iteration
from metarl_l2f.rl.setup import open_setup

Result = TypeVar("Result")

CHEETAH_FILE = str(files("gymnasium") / "envs/mujoco/assets/half_cheetah.xml")
PAPER_CHEETAH: dict[str, object] = {
    "env": "halfcheetah_vel",
    "tuned": "none",
    "train.tasks": 40,
    "train.episodes": 20,
}


class BarePhysics:
    """The time for 2 × 800 cheetahs × 200 steps of random torques, on all cores.

    That is a MAML iteration's physics at the paper's size, without policy, reward or learning.
    """

    def __init__(self) -> None:
        mujoco.set_mju_user_warning(lambda message: None)  # the file has a deprecated attribute
        self._batch = Batch(mujoco.MjModel.from_xml_path(CHEETAH_FILE), 800, allowed_cpus())
        self._torques = np.random.default_rng(0).standard_normal((200, 800, 6)).clip(-1, 1)

    def seconds(self) -> float:
        control = self._batch.ctrl
        self._batch.reset()
        start = time.perf_counter()
        for torques in self._torques:
            control[:] = torques
            self._batch.step()
        return 2 * (time.perf_counter() - start)


def iterations(config: Config) -> Generator[Metrics, None, None]:
    """The metrics of a run's iterations, after a first one that pays for imports and caches."""
    with open_setup(config) as setup:
        state, _ = run_iteration(setup, setup.initial_state(), 1)
        for iteration in itertools.count(2):
            state, metrics = run_iteration(setup, state, iteration)
            yield metrics | {"total_s": metrics["rollout_s"] + metrics["update_s"]}


def beside_physics(config: Config, repeats: int) -> list[Metrics]:
    """Iterations, each with the `physics` on its two sides, so that a machine's drift cancels."""
    physics, rows = BarePhysics(), []
    before = physics.seconds()
    for metrics in itertools.islice(iterations(config), repeats):
        after = physics.seconds()
        rows.append(metrics | {"physics": (before + after) / 2})
        before = after
    return rows


def in_new_process(function: Callable[..., Result], *arguments: Any) -> Result:
    """So that its peak memory is its own."""
    with ProcessPoolExecutor(1) as process:
        return process.submit(function, *arguments).result()


def median(rows: list[dict[str, Any]], key: str) -> float:
    return float(np.median([row[key] for row in rows]))


def spread(values: list[float]) -> str:
    return f"{np.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def peak_gigabytes() -> float:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 1e9
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def hardware() -> str:
    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    versions = f"torch {torch.__version__}, MuJoCo {mujoco.__version__}"
    return f"{allowed_cpus()} cores of {cpu_name()}{gpu}; {versions}"
