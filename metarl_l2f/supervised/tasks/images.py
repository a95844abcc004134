"""Few-shot classification: episodes drawn from the classes of an image set."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from metarl_l2f.common.streams import Split
from metarl_l2f.runs.origin import DataRecord
from metarl_l2f.supervised.data.cache import ImageSet
from metarl_l2f.supervised.data.classes import Layout, Rows
from metarl_l2f.supervised.data.loading import load_images, published_size
from metarl_l2f.supervised.task_settings import ImageSettings, PixelSettings
from metarl_l2f.supervised.tasks.classes import ClassTasks
from metarl_l2f.supervised.tasks.episodes import Shape

PIXEL_MEAN, PIXEL_STD = 0.5, 0.25


class ImageTasks(ClassTasks):
    _settings: ImageSettings

    def __init__(self, settings: ImageSettings, trained: DataRecord | None = None) -> None:
        super().__init__(settings, trained, turns=4 if settings.rotations else 1)
        size = settings.image_size
        self.shape = Shape((settings.channels, size, size), settings.ways, is_classification=True)

    @cached_property
    def images(self) -> ImageSet:
        """Read on first use, so that other mistakes are found before a long decoding."""
        return load_images(self._settings)

    def provenance(self) -> dict[str, Any]:
        used = self.images._replace(classes=self.classes)
        return used.provenance(published_size(self._settings.name))

    def _read(self) -> tuple[dict[Split, list[Rows]], NDArray[np.int64], Layout]:
        return self.images.classes, self.images.fingerprints, self.images.layout

    def _inputs(self, rows: NDArray[Any], turns: NDArray[Any]) -> NDArray[np.float32]:
        pixels = self.images.pixels[rows]  # [class, example, y, x, channel]
        for turn in range(1, self._turns):
            pixels[turns == turn] = np.rot90(pixels[turns == turn], turn, axes=(2, 3))
        return as_inputs(pixels, self._settings)


def as_inputs(pixels: NDArray[np.uint8], settings: PixelSettings) -> NDArray[np.float32]:
    """[..., channel, y, x] network inputs from [..., y, x, channel] bytes."""
    values = torch.from_numpy(pixels).movedim(-1, -3) / 255
    # Inverted, paper is 0, which is what a convolution pads with.
    return (1 - values if settings.invert else (values - PIXEL_MEAN) / PIXEL_STD).numpy()
