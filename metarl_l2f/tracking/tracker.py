"""What the two trackers share: adapting on the first frame, online updates, and the search."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.streams import generator
from metarl_l2f.supervised.losses import task_losses
from metarl_l2f.supervised.method import Method
from metarl_l2f.supervised.state import State
from metarl_l2f.tracking.boxes import Boxes
from metarl_l2f.tracking.maps import SEARCH, FeatureMaps, Region

EXPECTED: Boxes = np.array([0, 0, 2 / SEARCH, 2 / SEARCH])
"""The last frame's box, in the map that is made around it."""
MIN_SIDE = 4.0


class Tracker(ABC):
    """Made on the first frame, and then called with each later one for the target's box."""

    default_rate: ClassVar[float]
    max_gradient_norm: ClassVar[float | None] = None

    def __init__(
        self,
        method: Method,
        state: State,
        maps: FeatureMaps,
        frame: Image.Image,
        box: Boxes,
        update_rate: float | None,
    ) -> None:
        self._maps, self._box, self._frames = maps, box, 0
        self._rng = generator(method.config.eval.seed, "test")
        # A step after the first-frame ones, so that outputs are of the adapted network even at 0.
        self._steps = method.config.eval.steps + 1
        inputs, targets = self._begin(maps(frame, Region(box)))
        self._adaptation = method.adapt(state, inputs[None], targets[None])
        *_, weights = self._adaptation.iterates(method.config.eval.steps)
        # Detached copies, which are this tracker's own to update from here on.
        self._weights = {name: w.detach().clone().requires_grad_() for name, w in weights.items()}
        self._rate = self.default_rate if update_rate is None else update_rate
        self._optimiser = self._make_optimiser([*self._weights.values()])

    def __call__(self, frame: Image.Image) -> Boxes:
        self._frames += 1
        region = Region(self._box)
        found, reported = self._follow(self._maps(frame, region))
        self._box = _within(region.to_frame(found), frame.size)
        return _within(region.to_frame(reported), frame.size)

    @abstractmethod
    def _begin(self, feature_map: Tensor) -> tuple[Tensor, Tensor]:
        """Remember the first frame, and give the inputs and targets to adapt on."""

    @abstractmethod
    def _make_optimiser(self, weights: list[Tensor]) -> torch.optim.Optimizer: ...

    @abstractmethod
    def _follow(self, feature_map: Tensor) -> tuple[Boxes, Boxes]:
        """Find the target and learn from it. Gives the box to search from, and that to report."""

    @torch.no_grad()
    def _outputs(self, inputs: Tensor) -> Tensor:
        outputs = self._adaptation.outputs(self._weights, self._steps, inputs[None])[0]
        if not outputs.isfinite().all():
            raise UserError(
                f"The tracker diverged at frame {self._frames + 1}. "
                "Lower track.update_rate or eval.steps."
            )
        return outputs

    def _learn(self, inputs: Tensor, targets: Tensor) -> None:
        self._optimiser.zero_grad()
        outputs = self._adaptation.outputs(self._weights, self._steps, inputs[None])
        task_losses(outputs, targets[None]).sum().backward()
        if self.max_gradient_norm:
            torch.nn.utils.clip_grad_norm_(self._weights.values(), self.max_gradient_norm)
        self._optimiser.step()


def _within(box: Boxes, size: tuple[int, int]) -> Boxes:
    return box.clip([0, 0, MIN_SIDE, MIN_SIDE], [*size, *size])
