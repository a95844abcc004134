"""A frame's one feature map: the frozen backbone's view of the region around the target.

The region is stretched to a square, so every target has the same size in its map. Within a map,
boxes are in units that run from −1 to 1 across it.
"""

import functools
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from metarl_l2f.supervised.networks.pretrained import Pretrained
from metarl_l2f.tracking.boxes import Boxes

# The region's side: in sides of the target, in pixels, and in cells of the map.
SEARCH, PIXELS, CELLS = 5, 224, 28
# Of a ResNet's stages the second has those cells, and the third is enlarged to them.
STAGES = 3
BEYOND_FRAME = (124, 116, 104)  # ImageNet's mean colour


class Region(NamedTuple):
    around: Boxes
    """In pixels of the frame."""
    is_mirrored: bool = False

    def to_map(self, boxes: Boxes) -> Boxes:
        return (boxes - self._origin) / self._unit

    def to_frame(self, boxes: Boxes) -> Boxes:
        return boxes * self._unit + self._origin

    def cut_from(self, frame: Image.Image) -> Image.Image:
        # The transform does not smooth, so a large region is first shrunk by whole factors.
        factors = np.maximum(1, SEARCH * self.around[2:] // PIXELS).astype(int)
        centre, half = self.around[:2] / factors, self._unit[:2] / factors
        return frame.reduce(tuple(factors.tolist())).transform(
            (PIXELS, PIXELS),
            Image.Transform.EXTENT,
            (*(centre - half), *(centre + half)),
            Image.Resampling.BILINEAR,
            fillcolor=BEYOND_FRAME,
        )

    @property
    def _origin(self) -> Boxes:
        return self.around * (1, 1, 0, 0)

    @property
    def _unit(self) -> Boxes:
        return np.tile(SEARCH / 2 * self.around[2:], 2) * (-1 if self.is_mirrored else 1, 1, 1, 1)


class FeatureMaps:
    def __init__(self, backbone: str, device: torch.device) -> None:
        self._backbone = Pretrained(backbone, device)
        self.channels = sum(self._backbone.stage_widths(STAGES)[1:])

    def __call__(self, frame: Image.Image, region: Region) -> Tensor:
        """[channel, y, x] on the device. Channels have mean 0, and stages root mean square 1."""
        pixels = torch.from_numpy(np.array(region.cut_from(frame))).movedim(-1, 0)[None] / 255
        stages = []
        for output in self._backbone.stage_outputs(pixels, STAGES)[1:]:
            cells = functional.interpolate(output, CELLS, mode="bilinear")[0]
            centred = cells - cells.mean((1, 2), keepdim=True)
            stages.append(centred * (centred.square().mean() + 1e-12).rsqrt())
        return torch.cat(stages)


@functools.lru_cache(maxsize=1)
def shared_maps(backbone: str, device: torch.device) -> FeatureMaps:
    """The runs of a sweep share one, and with it the maps that it has made."""
    return FeatureMaps(backbone, device)
