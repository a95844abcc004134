"""Naming new pictures after adapting to a folder of labelled ones."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.errors import UserError
from metarl_l2f.supervised.config import Config
from metarl_l2f.supervised.data.decoding import decode
from metarl_l2f.supervised.data.files import is_image, visible_files
from metarl_l2f.supervised.evaluation import states_to_evaluate
from metarl_l2f.supervised.learner import open_learner
from metarl_l2f.supervised.memory import check_prediction_fits
from metarl_l2f.supervised.predicting import Predictor, for_prediction
from metarl_l2f.supervised.saved import Saved
from metarl_l2f.supervised.tasks.config import ImageSettings, PixelSettings
from metarl_l2f.supervised.tasks.images import as_inputs

QUERY_BATCH = 64


class Labelled(NamedTuple):
    image: Path
    label: str
    probability: float


def label_pictures(saved: Saved, config: Config, support: Path, images: Path) -> Iterator[Labelled]:
    if not isinstance(config.task, PixelSettings):
        raise UserError(f"This run was trained on task={config.task.name}. Give one of images.")
    classes, queries = _support_classes(support), _pictures(images, "images")
    settings = config.task
    if isinstance(settings, ImageSettings):
        settings = settings.model_copy(update={"ways": len(classes)})
    with open_learner(for_prediction(config.model_copy(update={"task": settings}))) as learner:
        # Smaller classes repeat their pictures, so that each weighs the same, as in training.
        shots = max(map(len, classes.values()))
        check_prediction_fits(learner, shots * len(classes), QUERY_BATCH)
        inputs = [
            _inputs(own, settings)[:, torch.arange(shots) % len(own)] for own in classes.values()
        ]
        targets = torch.arange(len(classes)).repeat_interleave(shots)[None]
        states = states_to_evaluate(learner, saved)
        predictor = Predictor(learner, states, torch.cat(inputs, dim=1), targets)

    names = list(classes)
    for first in range(0, len(queries), QUERY_BATCH):
        batch = queries[first : first + QUERY_BATCH]
        probabilities, chosen = predictor(_inputs(batch, settings)).softmax(1).max(1)
        if not probabilities.isfinite().all():
            raise UserError("Adaptation diverged. Lower algo.inner_rate or eval.steps.")
        labels = [names[index] for index in chosen.tolist()]
        yield from map(Labelled, batch, labels, probabilities.tolist())


def _support_classes(support: Path) -> dict[str, list[Path]]:
    classes: dict[str, list[Path]] = {}
    for picture in _pictures(support, "support"):
        if len(parts := picture.relative_to(support).parts) > 1:
            classes.setdefault(parts[0], []).append(picture)
    if len(classes) < 2:
        raise UserError(
            f"support={support} needs a folder of pictures for each class, and at least two "
            f"classes. It has {len(classes)}."
        )
    return classes


def _pictures(path: Path, key: str) -> list[Path]:
    """One file, whatever its name, or the images below a folder."""
    if not path.exists():
        raise UserError(f"{key}={path} does not exist. Check the path.")
    if not (pictures := list(filter(is_image, visible_files(path))) if path.is_dir() else [path]):
        raise UserError(f"{key}={path} holds no image. Give PNG or JPEG files, for example.")
    return pictures


def _inputs(pictures: Sequence[Path], settings: PixelSettings) -> Tensor:
    pixels = np.stack([decode(one, settings.image_size, settings.channels) for one in pictures])
    return torch.from_numpy(as_inputs(pixels[None], settings))
