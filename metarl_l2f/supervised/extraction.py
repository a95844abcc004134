"""The features that a pretrained backbone gives an image set, for task=embeddings."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from metarl_l2f.common.machine import check_memory, choose_device
from metarl_l2f.common.pool import open_pool
from metarl_l2f.common.settings import Count, Settings
from metarl_l2f.supervised.config import Config
from metarl_l2f.supervised.data.cache import ImageSet
from metarl_l2f.supervised.data.embeddings import FeatureSet
from metarl_l2f.supervised.data.loading import published_size
from metarl_l2f.supervised.networks.pretrained import Pretrained
from metarl_l2f.supervised.task_settings import DEFAULT_BACKBONE, BackboneName

BATCH = {"cpu": 8, "cuda": 128}
# The array, and its copy as the bytes of a file.
BYTES_PER_FEATURE = 8


class ExtractionSettings(Settings):
    backbone: BackboneName = DEFAULT_BACKBONE
    """A model of images: its name on the Hugging Face Hub, or a folder."""
    size: Annotated[Count, Field(ge=32, le=1024)] = 224
    """The side that the set's images are resized to for it."""


def extract(
    config: Config,
    images: ImageSet,
    settings: ExtractionSettings,
    advance: Callable[[int, int], object],
) -> FeatureSet:
    """`advance` gets the images done, and all."""
    device, task = choose_device(config.device), config.task
    backbone, count, size = Pretrained(settings.backbone, device), len(images.pixels), settings.size

    def features_from(first: int) -> Tensor:
        pixels = torch.tensor(images.pixels[first : first + BATCH[device.type]], device=device)
        values = (pixels.movedim(-1, 1) / 255).expand(-1, 3, -1, -1)
        resized = functional.interpolate(values, size, mode="bicubic", antialias=True).clamp(0, 1)
        return backbone.pooled(resized).cpu()

    with open_pool(config.device, config.workers) as pool:
        width = features_from(0).shape[1]
        needed = BYTES_PER_FEATURE * count * width
        check_memory(torch.device("cpu"), needed, 0, "Keeping the features", "the set's size")
        features, firsts = np.empty((count, width), np.float32), range(0, count, BATCH[device.type])
        for start in range(0, len(firsts), pool.threads):
            block = torch.cat(pool.map(features_from, firsts[start : start + pool.threads]))
            done = firsts[start] + len(block)
            features[firsts[start] : done] = block.numpy()
            advance(done, count)

    origin = {
        "set": task.name,
        "published_images": published_size(task.name),
        # A folder's place says nothing about what was measured.
        "backbone": Path(settings.backbone).name
        if Path(settings.backbone).is_absolute()
        else settings.backbone,
        "size": size,
    }
    return FeatureSet(features, images.classes, origin)
