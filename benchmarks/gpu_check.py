"""Run every algorithm briefly on CUDA and on the CPU, compare the two, and time the update.

    make gpu-check

It needs no data and no network. Its exit status is 1 if any algorithm fails or disagrees.
"""

import itertools
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from made_up_videos import write_videos
from measuring import PAPER_CHEETAH, hardware, iterations, median
from PIL import Image

import metarl_l2f
from metarl_l2f.common.streams import SPLITS
from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL, SUPERVISED
from metarl_l2f.reporting.tables import Table
from metarl_l2f.supervised.data.classes import Rows
from metarl_l2f.supervised.data.embeddings import FILE_NAME, FeatureSet

Choices = dict[str, Any]

# Devices round differently, and conjugate gradient and Adam's first steps magnify that.
TOLERANCE = 0.02
CLASSES, PICTURES = 15, 6
SHORT = {"train.iterations": 2, "train.tasks": 2, "eval.tasks": 2, "eval.after_training": False}
NAVIGATION = {"env.horizon": 8, "policy.hidden": [8], "train.episodes": 4, "eval.episodes": 4}
WITHOUT_UPDATE = "custom", "bayes_optimal", "thompson", "psrl"
IMAGES = {"task": "folder", "task.image_size": 16, "task.queries": 2, "model.channels": 4}


def write_data(folder: Path) -> None:
    """Noise: pictures, their features, videos of them, and a tiny ResNet for the trackers."""
    from transformers import ResNetConfig, ResNetModel

    rng = np.random.default_rng(0)
    for label, number in np.ndindex(CLASSES, PICTURES):
        (own := folder / "pictures" / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(16, 16, 3), dtype=np.uint8)).save(
            own / f"{number}.png"
        )
    write_videos(folder / "videos", sorted(folder.glob("pictures/*/*")), 2)
    rows = [Rows(str(label), label * PICTURES, PICTURES) for label in range(CLASSES)]
    classes = {split: rows[place::3] for place, split in enumerate(SPLITS)}
    FeatureSet(rng.random((CLASSES * PICTURES, 8), np.float32), classes, {}).write(
        folder / FILE_NAME
    )
    sizes: Choices = {"embedding_size": 8, "hidden_sizes": [8, 16, 16], "depths": [1, 1, 1]}
    ResNetModel(ResNetConfig(layer_type="basic", **sizes)).save_pretrained(folder / "resnet")
    (folder / "resnet/preprocessor_config.json").write_text(
        '{"image_mean": [0.5, 0.5, 0.5], "image_std": [0.2, 0.2, 0.2]}'
    )


def cases(folder: Path) -> dict[str, Choices]:
    found = {
        f"RL {algo}": NAVIGATION | {"algo": algo}
        for algo in RL.groups.options("algo")
        if algo not in WITHOUT_UPDATE
    }
    found["RL pearl"]["algo.updates"] = 4
    found["RL rl2, with associations"] = found["RL rl2"] | {"algo.associations": 3}
    found["RL varibad"] |= {"algo.belief_steps": 2, "algo.transition_weight": 1, "algo.epochs": 1}
    found["RL l2f, steps sized by KL"] = NAVIGATION | {"algo": "l2f", "algo.inner_rate": None}
    for algo in SUPERVISED.groups.options("algo"):
        task: Choices = IMAGES | {"task.root": folder / "pictures", "task.cache": folder / "cache"}
        if algo.startswith("leo"):
            task = {"task": "embeddings", "task.root": folder / FILE_NAME, "task.queries": 2}
        elif algo.startswith(("metasdnet", "metacrest")):
            task = {"task": "videos", "task.root": folder / "videos", "task.test": ["made_up1"]}
            task["task.backbone"] = str(folder / "resnet")
        elif not algo.startswith("nearest"):
            task |= {"algo.inner_steps": 2, "eval.steps": 3}
        found[f"supervised {algo}"] = task | {"algo": algo}
    return found


def run(choices: Choices, device: str) -> tuple[list[float], float]:
    """Each iteration's return or loss, and then the last update's seconds. It also evaluates."""
    is_rl = "task" not in choices
    with tempfile.TemporaryDirectory() as out:
        train = metarl_l2f.train if is_rl else metarl_l2f.train_supervised
        trained = train(SHORT | choices | {"device": device, "out": out})
        steps, rows = trained.evaluate()["steps"], trained.metrics
    scores = [row["return_post" if is_rl else "loss"] for row in rows]
    # Not accuracies, which jump when two logits tie.
    return scores + [step["mean"] for step in steps[:2] if is_rl], rows[-1]["update_s"]


def difference(gpu: list[float], cpu: list[float]) -> float:
    return float(np.abs(np.subtract(gpu, cpu)).max() / np.abs(cpu).max())


def check(choices: Choices) -> dict[str, str]:
    cpu, cpu_seconds = run(choices, "cpu")
    try:
        (first, _), (second, seconds) = run(choices, "cuda"), run(choices, "cuda")
    except Exception as error:  # the report goes on to the other algorithms
        return {"result": f"FAILS: {error!r:.200}"}
    return {
        "result": "agrees" if difference(first, cpu) <= TOLERANCE else "DIFFERS",
        "relative difference": f"{difference(first, cpu):.1e}",
        "repeats exactly": "yes" if first == second else "no",
        "update on CUDA, s": f"{seconds:.3f}",
        "on the CPU, s": f"{cpu_seconds:.3f}",
    }


def main() -> int:
    if not torch.cuda.is_available():
        print(f"There is no GPU to check: torch {torch.__version__} finds no CUDA device.")
        return 0
    with tempfile.TemporaryDirectory() as name:
        write_data(Path(name))
        rows = [{"algorithm": case} | check(one) for case, one in cases(Path(name)).items()]
    print(f"{hardware()}\n\n{Table(rows).markdown()}")
    for algo, device in itertools.product(("maml", "l2f"), ("cuda", "cpu")):
        config = training_config(RL, PAPER_CHEETAH | {"algo": algo, "device": device})
        seconds = median(list(itertools.islice(iterations(config), 5)), "update_s")
        print(f"A cheetah update of 40 tasks × 20 episodes, {algo} on {device}: {seconds:.3f} s")
    return int(any(row["result"] != "agrees" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
