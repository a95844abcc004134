"""MetaSDNet online: score boxes around the last one, and keep learning from confident frames."""

from collections import deque
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.tracking import examples
from metarl_l2f.tracking.boxes import Boxes, moved, offsets, overlaps, scattered
from metarl_l2f.tracking.tracker import EXPECTED, Tracker

PROPOSALS, AVERAGED = 256, 5
SHIFT, SHIFT_WHEN_LOST, SCALE = 0.6, 1.5, 1.05
KEPT_POSITIVES, KEPT_NEGATIVES = 50, 200
LONG_MEMORY, SHORT_MEMORY = 100, 20
UPDATE_EVERY, UPDATE_STEPS, MINED = 10, 15, 1024
REGRESSION_BOXES, REGRESSION_PENALTY = 1000, 1000.0


class SdNet(Tracker):
    default_rate = 0.03
    # MDNet's. Without it, momentum on the hardest negatives can make the weights overflow.
    max_gradient_norm = 10.0

    def _begin(self, feature_map: Tensor) -> tuple[Tensor, Tensor]:
        self._positives: deque[Tensor] = deque(maxlen=LONG_MEMORY)
        self._negatives: deque[Tensor] = deque(maxlen=SHORT_MEMORY)
        self._is_lost = False
        self._remember(feature_map, EXPECTED)
        self._refine = BoxRegression(feature_map, EXPECTED, self._rng)
        return examples.labelled_boxes(feature_map, EXPECTED, self._rng)

    def _make_optimiser(self, weights: list[Tensor]) -> torch.optim.Optimizer:
        """The head, which is the last two tensors, learns ten times as fast."""
        optimiser = torch.optim.SGD(weights[:-2], self._rate, momentum=0.9, weight_decay=5e-4)
        optimiser.add_param_group({"params": weights[-2:], "lr": 10 * self._rate})
        return optimiser

    def _follow(self, feature_map: Tensor) -> tuple[Boxes, Boxes]:
        shift = SHIFT_WHEN_LOST if self._is_lost else SHIFT
        boxes = scattered(EXPECTED, examples.bell(PROPOSALS, self._rng), shift, SCALE)
        features = examples.box_features(feature_map, boxes)
        scores, best = self._scores(features).topk(AVERAGED)
        self._is_lost = bool(scores.mean() <= 0)
        if self._is_lost:
            self._update(list(self._positives)[-SHORT_MEMORY:])
            return EXPECTED, EXPECTED
        chosen = boxes[best.tolist()]
        self._remember(feature_map, chosen.mean(0))
        if self._frames % UPDATE_EVERY == 0:
            self._update(self._positives)
        return chosen.mean(0), self._refine(features[best], chosen).mean(0)

    def _scores(self, features: Tensor) -> Tensor:
        """The log-odds that each box is on the target."""
        return self._outputs(features).diff(dim=1)[:, 0]

    def _remember(self, feature_map: Tensor, target: Boxes) -> None:
        on = examples.positive_boxes(target, KEPT_POSITIVES, self._rng)
        off = examples.negative_boxes(target, KEPT_NEGATIVES, 0.3, self._rng)
        self._positives.append(examples.box_features(feature_map, on))
        self._negatives.append(examples.box_features(feature_map, off))

    def _update(self, remembered: Iterable[Tensor]) -> None:
        if not self._rate:
            return
        positives, negatives = torch.cat([*remembered]), torch.cat([*self._negatives])
        for _ in range(UPDATE_STEPS):
            candidates = self._some(negatives, MINED)
            hardest = candidates[self._scores(candidates).topk(examples.NEGATIVES).indices]
            batch = torch.cat([self._some(positives, examples.POSITIVES), hardest])
            self._learn(batch, examples.box_labels(batch.device))

    def _some(self, rows: Tensor, count: int) -> Tensor:
        return rows[torch.from_numpy(self._rng.permutation(len(rows))[:count])]


class BoxRegression:
    """A ridge regression from a box's features to the way to the target, fitted on one frame."""

    def __init__(self, feature_map: Tensor, target: Boxes, rng: np.random.Generator) -> None:
        spread = rng.uniform(-1, 1, (examples.SPARE_DRAWS * REGRESSION_BOXES, 4))
        boxes = scattered(target, spread, shift=0.3, scale=1.6, aspect=1.1)
        boxes = boxes[overlaps(boxes, target) >= 0.6][:REGRESSION_BOXES]
        x = examples.box_features(feature_map, boxes)
        y = torch.from_numpy(offsets(boxes, target)).to(x)
        self._mean_x, self._mean_y = x.mean(0), y.mean(0)
        x = x - self._mean_x
        # In the dual form, since there are fewer boxes than features.
        gram = x @ x.T + REGRESSION_PENALTY * torch.eye(len(x), device=x.device)
        self._weights = x.T @ torch.linalg.solve(gram, y - self._mean_y)

    def __call__(self, features: Tensor, boxes: Boxes) -> Boxes:
        return moved(
            boxes, ((features - self._mean_x) @ self._weights + self._mean_y).cpu().numpy()
        )
