"""Few-shot classification of feature vectors, each scaled to length 1 as in LEO."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from metarl_l2f.common.streams import Split
from metarl_l2f.runs.labels import Distribution
from metarl_l2f.runs.origin import DataRecord
from metarl_l2f.supervised.data.classes import Layout, Rows, fingerprint
from metarl_l2f.supervised.data.embeddings import load_features
from metarl_l2f.supervised.task_settings import EmbeddingSettings
from metarl_l2f.supervised.tasks.classes import ClassTasks
from metarl_l2f.supervised.tasks.episodes import Data, Shape

SEEN_BY_BACKBONE = "A backbone that was pretrained on ImageNet has learned these very classes."


class EmbeddingTasks(ClassTasks):
    def __init__(self, settings: EmbeddingSettings, trained: DataRecord | None = None) -> None:
        super().__init__(settings, trained)
        self._set = load_features(settings.root)
        self._is_of_imagenet = self._set.origin.get("set") in ("mini_imagenet", "tiered_imagenet")
        self.shape = Shape(self._set.features.shape[1:], settings.ways, is_classification=True)

    def provenance(self) -> dict[str, Any]:
        return self._set._replace(classes=self.classes).provenance()

    def data(self) -> Data:
        data = super().data()
        return (
            data._replace(notes=[*data.notes, SEEN_BY_BACKBONE]) if self._is_of_imagenet else data
        )

    def distribution(self, split: Split) -> Distribution:
        return "unknown" if self._is_of_imagenet else super().distribution(split)

    def _read(self) -> tuple[dict[Split, list[Rows]], NDArray[np.int64], Layout]:
        return self._set.classes, np.array(list(map(fingerprint, self._set.features))), Layout()

    def _inputs(self, rows: NDArray[Any], turns: NDArray[Any]) -> NDArray[np.float32]:
        return functional.normalize(torch.from_numpy(self._set.features[rows]), dim=2).numpy()
