"""Compare the memory estimates behind the refusals with real peaks.

    python benchmarks/memory.py

Each case trains for one iteration in a process of its own. Its peak is the growth of that
process's resident memory from just before training. Linux only.
"""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from measuring import hardware, in_new_process
from PIL import Image

from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL, SUPERVISED
from metarl_l2f.experiments.studies.plan import words
from metarl_l2f.reporting.tables import Table
from metarl_l2f.rl import training as rl_training
from metarl_l2f.runs.training import Training
from metarl_l2f.supervised import memory_use as supervised_memory
from metarl_l2f.supervised import training as supervised_training

SHARED = {"train.iterations": 1, "eval.after_training": False, "device": "cpu", "workers": 2}
CLASSES, PICTURES = 30, 20
CASES: list[dict[str, Any]] = [
    {
        "env": "nav2d",
        "algo": "maml",
        "tuned": "none",
        "train.tasks": 200,
        "train.episodes": 100,
        "policy.hidden": [16],
    },
    {"env": "nav2d", "algo": "rl2", "train.tasks": 1000},
    {"env": "tabular_mdp", "algo": "rl2", "train.tasks": 1000},
    {"env": "nav2d", "algo": "varibad", "train.tasks": 1000},
    {"env": "nav2d", "algo": "l2f_resample", "train.tasks": 4, "train.episodes": 1000},
    {"env": "nav2d", "algo": "maml", "tuned": "none", "trpo.fisher_fraction": 1, "train.tasks": 40},
    {
        "env": "nav2d",
        "algo": "l2f_resample",
        "policy.hidden": [1000, 1000],
        "train.episodes": 2,
        "train.tasks": 10,
    },
    {
        "env": "nav2d",
        "algo": "maml",
        "tuned": "none",
        "algo.inner_steps": 3,
        "train.tasks": 2,
        "train.episodes": 300,
    },
    {"env": "halfcheetah_vel", "algo": "l2f_resample", "train.tasks": 40, "train.episodes": 40},
    {"task": "sinusoid", "model.hidden": [3000, 3000], "train.tasks": 4},
    {"task": "folder", "algo": "l2f"},
    {"task": "folder", "algo": "mamlpp", "task.shots": 5, "task.image_size": 48},
    {"task": "folder", "algo": "fomaml", "task.shots": 5},
    {"task": "folder", "algo": "warp", "task.image_size": 48},
]


def resident(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return 1024 * int(found[1])


def measure(case: dict[str, Any], folder: Path) -> tuple[int, int]:
    """The estimate and the peak, in bytes."""
    import torch.utils.tensorboard  # noqa: F401 (training imports it, and it is no part of a batch)

    choices = SHARED | case | {"out": tempfile.mkdtemp(dir=folder)}
    if case.get("task") == "folder":
        choices |= {"task.root": folder / "pictures", "task.cache": folder / "cache"}
    if "env" in case:
        with rl_training.open_training(training_config(RL, choices)) as run:
            return sum(run.setup.training_bytes()), growth(run)
    with supervised_training.open_training(training_config(SUPERVISED, choices)) as few_shot:
        return sum(supervised_memory.training_bytes(few_shot.setup)), growth(few_shot)


def growth(training: Training[Any]) -> int:
    before = resident("VmRSS")
    training.run()
    return resident("VmHWM") - before


def write_pictures(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for label, number in np.ndindex(CLASSES, PICTURES):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(256, size=(8, 8, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / str(label) / f"{number}.png")


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        write_pictures(Path(name, "pictures"))
        for case in CASES:
            estimate, peak = in_new_process(measure, case, Path(name))
            sizes = {"estimate, MB": estimate // 10**6, "peak, MB": peak // 10**6}
            rows.append({"case": " ".join(words(case)), **sizes, "ratio": f"{estimate / peak:.2f}"})
            print(*rows[-1].values(), flush=True)
    print(f"\n{Table(rows).markdown()}\n{hardware()}")


if __name__ == "__main__":
    main()
