import json
from pathlib import Path

import numpy as np
import torch
from helpers import checkpoint_of
from PIL import Image

import metarl_l2f
from metarl_l2f.common.tensors import replaced
from metarl_l2f.config.choices import _draft, training_config
from metarl_l2f.config.kinds import SUPERVISED
from metarl_l2f.supervised.method import Method
from metarl_l2f.supervised.objective import outer_objective
from metarl_l2f.supervised.tasks.episodes import Episodes, Shape

SMALL = {
    "train.iterations": 4,
    "train.tasks": 3,
    "train.validate_every": 2,
    "train.validation_tasks": 3,
    "eval.tasks": 4,
    "eval.steps": 2,
    "log.snapshot_every": 0,
    "device": "cpu",
}
SMALL_IMAGES = SMALL | {
    "task": "folder",
    "task.root": "pictures",
    "task.ways": 3,
    "task.queries": 2,
    "task.image_size": 16,
    "model.channels": 4,
    "algo.inner_steps": 2,
}
REGRESSION, CLASSIFICATION = Shape((1,), 1, False), Shape((2, 16, 16), 3, True)


def words(choices):
    return [f"{key}={value}" for key, value in choices.items()]


def configure(choices):
    return training_config(SUPERVISED, choices)


def beside(defaults, choices):
    """A test's choices, with those of some shared settings that have an effect beside them."""
    _, idle = _draft(SUPERVISED, defaults | choices, None)
    return {key: value for key, value in defaults.items() if key not in idle} | choices


def read_scores(folder):
    return json.loads((Path(folder) / "scores.json").read_text())


def colour_of(label):
    return np.array([label % 3, label // 3 % 3, label // 9 % 3]) * 110


def picture(label, number, size=16):
    """A class is a colour, and its pictures differ by noise."""
    noise = np.random.default_rng([label, number]).integers(30, size=(size, size, 3))
    return (colour_of(label) + noise).astype(np.uint8)


def save_picture(path, pixels, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


def write_classes(root, labels=range(12), count=4, name="class{:02}".format):
    for label in labels:
        for number in range(count):
            save_picture(Path(root, name(label), f"{number}.png"), picture(label, number))


class Toy:
    """A method on a tiny float64 network, away from its initial values, with one batch."""

    def __init__(self, shape=REGRESSION, tasks=2, **choices):
        sizes = {"model.hidden": [5, 4], "algo.inner_steps": 2, "algo.inner_rate": 0.05}
        if shape.is_classification:
            sizes |= {"task": "folder", "model.channels": 3}
        self.method = Method(configure(beside(sizes, choices)), shape)
        fresh = self.method.initial_state(torch.device("cpu"), training_classes=7)
        generator = torch.Generator().manual_seed(1)

        def normal(*size):
            return torch.randn(size, generator=generator, dtype=torch.float64)

        self.meta = {
            name: value + (0.01 if name.startswith("rates.") else 0.1) * normal(*value.shape)
            for name, value in self.method.meta_parameters(fresh).items()
        }
        scale = torch.full_like(fresh["embedding_mean_square"].double(), 0.3)
        self.state = replaced(fresh, self.meta) | {"embedding_mean_square": scale}
        x, query_x = normal(tasks, 6, *shape.inputs), normal(tasks, 9, *shape.inputs)
        if shape.is_classification:
            y, query_y = (torch.arange(count).repeat(tasks, 1) % 3 for count in (6, 9))
        else:
            y, query_y = normal(tasks, 6, 1), normal(tasks, 9, 1)
        self.episodes = Episodes(x, y, query_x, query_y, torch.tensor([[4, 0, 6]] * tasks))


def total_loss(toy, meta, iteration=1, noise=None):
    state = replaced(toy.state, meta)
    return outer_objective(toy.method, state, toy.episodes, iteration, noise).losses.sum()


def meta_gradient(toy, **options):
    meta = {name: value.clone().requires_grad_() for name, value in toy.meta.items()}
    return gradient_of(total_loss(toy, meta, **options), meta)


def gradient_of(loss, meta):
    found = torch.autograd.grad(loss, [*meta.values()], materialize_grads=True)
    return dict(zip(meta, found, strict=True))


def assert_resumes_exactly(choices):
    choices = choices | {"train.decay_iterations": choices["train.iterations"]}
    whole = metarl_l2f.train_supervised(choices | {"out": "whole", "workers": 2})
    shorter = {"out": "parts", "train.iterations": 2, "eval.after_training": False}
    metarl_l2f.train_supervised(choices | shorter | {"workers": 1})
    again = {"resume": True, "train.iterations": choices["train.iterations"]}
    parts = metarl_l2f.train_supervised(shorter | again)
    tensors = [checkpoint_of(run.path, "last").tensors for run in (whole, parts)]
    torch.testing.assert_close(*tensors, rtol=0, atol=0)
