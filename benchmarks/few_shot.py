"""Time supervised MAML iterations against a plain loop over tasks.

    python benchmarks/few_shot.py [--device cuda]

Both sides sample the same episodes, take second-order steps and update with Adam. The images are
noise in a temporary folder, which takes the same time as real ones.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from measuring import hardware, spread
from PIL import Image
from torch import Tensor
from torch.nn import functional

from metarl_l2f.common.machine import allowed_cpus
from metarl_l2f.common.streams import generator
from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import SUPERVISED
from metarl_l2f.reporting.tables import Table
from metarl_l2f.supervised.iteration import first_state, meta_iteration
from metarl_l2f.supervised.setup import Setup, open_setup

ROUNDS = 5
# Each case's settings, and the iterations in one of its rounds.
CASES: dict[str, tuple[dict[str, Any], int]] = {
    "sinusoid, 25 tasks": ({"task": "sinusoid", "preset": "paper"}, 100),
    "sinusoid, 25 tasks, 25 queries": ({"task": "sinusoid"}, 100),
    "strided Conv4, 28 pixels": ({"task": "omniglot"}, 5),
    "Conv4, 32 pixels": ({"task": "cifar_fs"}, 3),
    "Conv4, 84 pixels": ({"task": "cifar_fs", "task.image_size": 84}, 1),
}


class PlainLoop:
    """MAML as it is usually written: a task at a time, on torch's own threads and Adam."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._config = setup, setup.config
        meta = setup.method.meta_parameters(first_state(setup))
        self.parameters = {name: value.clone().requires_grad_() for name, value in meta.items()}
        self._adam = torch.optim.Adam(self.parameters.values(), self._config.train.rate)

    def iterate(self, iteration: int) -> None:
        config, setup = self._config, self._setup
        rng = generator(config.seed, "train", iteration)
        episodes = setup.tasks.sample("train", rng, config.train.tasks, config.task.query_count)
        self._adam.zero_grad()
        for x, y, query_x, query_y in zip(*episodes.to(setup.pool.device)[:4], strict=True):
            weights = [w for name, w in self.parameters.items() if name.startswith("initial.")]
            for _ in range(config.algo.inner_steps):
                slopes = torch.autograd.grad(self._loss(weights, x, y), weights, create_graph=True)
                rate = config.algo.inner_rate
                weights = [w - rate * slope for w, slope in zip(weights, slopes, strict=True)]
            (self._loss(weights, query_x, query_y) / config.train.tasks).backward()
        if config.train.clip_value:
            torch.nn.utils.clip_grad_value_(self.parameters.values(), config.train.clip_value)
        if config.train.clip_norm:
            torch.nn.utils.clip_grad_norm_(self.parameters.values(), config.train.clip_norm)
        self._adam.step()

    def _loss(self, weights: list[Tensor], x: Tensor, y: Tensor) -> Tensor:
        *body, head, bias = weights
        if self._config.model.backbone == "mlp":
            for weight, hidden_bias in zip(body[::2], body[1::2], strict=True):
                x = functional.linear(x, weight, hidden_bias).relu()
            return functional.mse_loss(functional.linear(x, head, bias), y)
        is_strided = self._config.model.backbone == "conv4_strided"
        for block, weight in enumerate(body, start=1):
            x = functional.conv2d(x, weight, stride=2 if is_strided else 1, padding=1)
            norm = [self.parameters[f"fixed.norm{block}.{name}"] for name in ("scale", "shift")]
            x = functional.batch_norm(x, None, None, norm[0], norm[1], training=True)
            x = x.relu() if is_strided else functional.max_pool2d(functional.leaky_relu(x), 2)
        features = x.mean((2, 3)) if is_strided else x.flatten(1)
        return functional.cross_entropy(functional.linear(features, head, bias), y)


def compare(choices: dict[str, Any], iterations: int) -> dict[str, str]:
    with open_setup(training_config(SUPERVISED, choices)) as setup:
        plain, state = PlainLoop(setup), first_state(setup)
        loading = []

        def ours(iteration: int) -> None:
            nonlocal state
            state, row = meta_iteration(setup, state, iteration)
            loading.append(row["data_s"] / (row["data_s"] + row["update_s"]))

        timed = partial(_milliseconds, iterations, setup.pool.device)
        # In turns, so that a shared machine's drift cancels. The first round warms up.
        rounds = [
            (timed(ours, 1), timed(plain.iterate, 1), timed(plain.iterate, allowed_cpus()))
            for _ in range(ROUNDS + 1)
        ][1:]
    own, single, threaded = map(list, zip(*rounds, strict=True))
    usual = min(single, threaded, key=np.median)  # the plain loop gets its better thread count
    ratios = [theirs / mine for theirs, mine in zip(usual, own, strict=True)]
    return {
        "ours, ms": spread(own),
        "plain loop, ms": spread(usual),
        "times faster": spread(ratios),
        "loading": f"{np.median(loading):.1%}",
    }


def compare_cases(word: str = "", device: str = "cpu") -> list[dict[str, str]]:
    """Those with this word in their name."""
    with tempfile.TemporaryDirectory() as temporary:
        _noise_set(Path(temporary, "noise"))
        noise = {"task.name": "folder", "task.root": f"{temporary}/noise", "task.cache": temporary}
        rows = []
        for case, (chosen, count) in CASES.items():
            data = {} if chosen["task"] == "sinusoid" else noise
            if word in case:
                choices = chosen | data | {"algo": "maml", "device": device}
                rows.append({"case": case} | compare(choices, count))
    return rows


def _milliseconds(
    iterations: int, device: torch.device, iterate: Callable[[int], None], threads: int
) -> float:
    torch.set_num_threads(threads)
    start = time.perf_counter()
    for iteration in range(1, iterations + 1):
        iterate(iteration)
    if device.type == "cuda":
        torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start) / iterations


def _noise_set(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for label in range(15):
        (folder / str(label)).mkdir(parents=True)
        for number in range(20):
            pixels = rng.integers(256, size=(32, 32, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(folder / str(label) / f"{number}.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", default="", help="a word of the cases to run")
    flags = parser.parse_args()
    print(f"{hardware()}\nMedian (range) of {ROUNDS} rounds\n")
    print(Table(compare_cases(flags.only, flags.device)).markdown())
