"""Naming new pictures after adapting to a folder of labelled ones."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.common.errors import UserError
from metarl_l2f.runs.checkpoints import Checkpoint
from metarl_l2f.supervised.config import Config
from metarl_l2f.supervised.data.classes import Layout, folded, normal, refuse_case_twins
from metarl_l2f.supervised.data.decoding import Exposure, decode, measure_exposure
from metarl_l2f.supervised.data.files import is_image, visible_files
from metarl_l2f.supervised.data.folders import class_folders
from metarl_l2f.supervised.evaluation import states_to_evaluate
from metarl_l2f.supervised.memory_use import check_prediction_fits
from metarl_l2f.supervised.predicting import NearestMean, for_prediction
from metarl_l2f.supervised.setup import open_setup
from metarl_l2f.supervised.task_settings import ImageSettings, PixelSettings
from metarl_l2f.supervised.tasks.images import as_inputs

log = logging.getLogger(__name__)

QUERY_BATCH = 64


class Labelled(NamedTuple):
    image: Path
    label: str
    probability: float
    truth: str | None
    """The class whose folder it lies in, unless it is one of the support's own pictures."""


def label_pictures(
    checkpoint: Checkpoint[Config], config: Config, support: Path, images: Path
) -> tuple[list[Labelled], object]:
    """Also gives the identity of the pictures: their names, labels and contents."""
    if not isinstance(config.task, PixelSettings):
        raise UserError(f"This run was trained on task={config.task.name}. Give one of images.")
    classes, queries = _support_classes(support), _pictures(images, "images")
    settings = config.task
    if isinstance(settings, ImageSettings):
        settings = settings.model_copy(update={"ways": len(classes)})
    with open_setup(for_prediction(config.model_copy(update={"task": settings}))) as setup:
        # Smaller classes repeat their pictures, so that each weighs the same, as in training.
        shots = max(map(len, classes.values()))
        check_prediction_fits(setup, shots * len(classes), QUERY_BATCH)
        exposure = measure_exposure(picture for own in classes.values() for picture in own)
        # In the order of their contents, so that no name has a say in an answer.
        examples = {name: _inputs(own, settings, exposure) for name, own in classes.items()}
        names = sorted(examples, key=lambda name: sorted(examples[name][1]))
        inputs = [
            pixels[:, np.argsort(marks)[np.arange(shots) % len(marks)]]
            for pixels, marks in map(examples.__getitem__, names)
        ]
        targets = torch.arange(len(names)).repeat_interleave(shots)[None]
        states = states_to_evaluate(setup, checkpoint)
        predictor = NearestMean(setup, states, torch.cat(inputs, dim=1), targets)

    known = {name: marks for name, (_, marks) in examples.items()}
    in_support = {mark for marks in known.values() for mark in marks}
    spellings = {folded(name): name for name in names} | {normal(name): name for name in names}
    labelled, asked = [], []
    for first in range(0, len(queries), QUERY_BATCH):
        batch = queries[first : first + QUERY_BATCH]
        pixels, marks = _inputs(batch, settings, exposure)
        probabilities, chosen = predictor(pixels).softmax(1).max(1)
        if not probabilities.isfinite().all():
            raise UserError("Adaptation diverged. Lower algo.inner_rate or eval.steps.")
        for image, mark, best, chance in zip(batch, marks, chosen, probabilities, strict=True):
            truth = None if mark in in_support else _class_of(image, images, spellings)
            labelled.append(Labelled(image, names[best], float(chance), truth))
            asked.append((str(image), mark))
    return labelled, [known, asked]


def _support_classes(support: Path) -> dict[str, list[Path]]:
    """Each of the support's own folders is a class, with the folders below it."""
    classes: dict[str, list[Path]] = {}
    for one in class_folders(_pictures(support, "support"), Layout()):
        for picture in one.pictures:
            if isinstance(picture, Path) and len(parts := picture.relative_to(support).parts) > 1:
                classes.setdefault(parts[0], []).append(picture)
    if len(classes) < 2:
        raise UserError(
            f"support={support} needs a folder of pictures for each class, and at least two "
            f"classes. It has {len(classes)}."
        )
    spellings: dict[str, str] = {}
    for name, pictures in classes.items():
        refuse_case_twins(name, spellings)
        if len(folders := {picture.parent for picture in pictures}) > 1:
            log.info(f"The {len(folders)} folders of pictures in {support / name} are one class.")
    return classes


def _class_of(image: Path, images: Path, spellings: Mapping[str, str]) -> str | None:
    """By the folders that it lies in, from `images` itself down."""
    folders = image.absolute().parent.parts[len(images.absolute().parts) - 1 :]
    names = (spellings.get(normal(folder)) or spellings.get(folded(folder)) for folder in folders)
    return next(filter(None, names), None)


def _pictures(path: Path, key: str) -> list[Path]:
    """One file, whatever its name, or the images below a folder."""
    if not path.exists():
        raise UserError(f"{key}={path} does not exist. Check the path.")
    if not (pictures := list(filter(is_image, visible_files(path))) if path.is_dir() else [path]):
        raise UserError(f"{key}={path} holds no image. Give PNG or JPEG files, for example.")
    return pictures


def _inputs(
    pictures: Sequence[Path], settings: PixelSettings, exposure: Exposure
) -> tuple[Tensor, list[int]]:
    """As a batch of one task, and their fingerprints."""
    decoded = [decode(one, settings.image_size, settings.channels, exposure) for one in pictures]
    pixels = np.stack([one.pixels for one in decoded])
    return torch.from_numpy(as_inputs(pixels[None], settings)), [one.fingerprint for one in decoded]
