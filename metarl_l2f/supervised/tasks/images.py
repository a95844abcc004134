"""Few-shot classification: episodes drawn from the classes of an image set."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from metarl_l2f.errors import UserError
from metarl_l2f.streams import Split
from metarl_l2f.supervised.data.cache import ImageSet
from metarl_l2f.supervised.data.loading import load_images, published_size
from metarl_l2f.supervised.tasks.config import ImageSettings
from metarl_l2f.supervised.tasks.episodes import Episodes, Shape, Tasks

PIXEL_MEAN, PIXEL_STD = 0.5, 0.25


class ImageTasks(Tasks):
    def __init__(self, settings: ImageSettings) -> None:
        self._settings = settings
        self._turns = 4 if settings.rotations else 1
        size = settings.image_size
        self.shape = Shape((settings.channels, size, size), settings.ways, is_classification=True)

    @cached_property
    def images(self) -> ImageSet:
        """Read on first use, so that other mistakes are found before a long decoding."""
        return load_images(self._settings)

    def sample(self, split: Split, rng: np.random.Generator, tasks: int, queries: int) -> Episodes:
        ways, shots = self._settings.ways, self._settings.shots
        classes = self.images.classes[split]
        available = len(classes) * self._turns
        chosen = np.stack([rng.choice(available, ways, replace=False) for _ in range(tasks)])
        places, turns = np.divmod(chosen.ravel(), self._turns)
        rows = [
            classes[place].first + rng.permutation(classes[place].images)[: shots + queries]
            for place in places
        ]
        pixels = self.images.pixels[np.stack(rows)]  # [task × way, example, y, x, channel]
        for turn in range(1, self._turns):
            pixels[turns == turn] = np.rot90(pixels[turns == turn], turn, axes=(2, 3))

        arrays: list[NDArray[Any]] = []
        for part in np.split(pixels, [shots], axis=1):
            labels = np.tile(np.arange(ways).repeat(part.shape[1]), (tasks, 1))
            by_task = part.reshape(*labels.shape, *part.shape[2:])
            arrays += [as_inputs(by_task, self._settings), labels]
        return Episodes.of_arrays(*arrays, chosen)

    def sizes(self, queries: int) -> tuple[int, int]:
        return self._settings.ways * self._settings.shots, self._settings.ways * queries

    def check(self, split: Split, queries: int) -> None:
        settings, classes = self._settings, self.images.classes[split]
        if len(classes) * self._turns < settings.ways:
            skip = ", or set train.validate_every=0" if split == "validation" else ""
            counts = ", ".join(f"{len(found)} {one}" for one, found in self.images.classes.items())
            raise UserError(
                f"task.ways={settings.ways}, but the {split} split of {settings.root} has too few "
                f"classes (there are {counts}). Add classes or lower task.ways{skip}."
            )
        needed = settings.shots + queries
        if small := [f"'{one.name}' has {one.images}" for one in classes if one.images < needed]:
            more = f" (and {len(small) - 5} more classes)" if len(small) > 5 else ""
            raise UserError(
                f"An episode takes {needed} images of a class ({settings.shots} shots and "
                f"{queries} queries), but in the {split} split {', '.join(small[:5])}{more}. "
                "Add images, remove the class, or lower task.shots, task.queries or eval.queries."
            )

    def training_classes(self) -> int:
        return len(self.images.classes["train"]) * self._turns

    def provenance(self) -> dict[str, Any]:
        return {
            "classes": {split: len(found) for split, found in self.images.classes.items()},
            "images": len(self.images.pixels),
            "published_images": published_size(self._settings.name),
            "sha256": self.images.digest,
        }


def as_inputs(pixels: NDArray[np.uint8], settings: ImageSettings) -> NDArray[np.float32]:
    """[..., channel, y, x] network inputs from [..., y, x, channel] bytes."""
    values = torch.from_numpy(pixels).movedim(-1, -3) / 255
    # Inverted, paper is 0, which is what a convolution pads with.
    return (1 - values if settings.invert else (values - PIXEL_MEAN) / PIXEL_STD).numpy()
