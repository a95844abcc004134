"""Few-shot classification of feature vectors, each scaled to length 1 as in LEO."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from metarl_l2f.streams import Split
from metarl_l2f.supervised.data.classes import Rows
from metarl_l2f.supervised.data.embeddings import load_features
from metarl_l2f.supervised.tasks.classes import ClassTasks
from metarl_l2f.supervised.tasks.config import EmbeddingSettings
from metarl_l2f.supervised.tasks.episodes import Shape


class EmbeddingTasks(ClassTasks):
    def __init__(self, settings: EmbeddingSettings) -> None:
        super().__init__(settings)
        self._set = load_features(settings.root)
        self.shape = Shape(self._set.features.shape[1:], settings.ways, is_classification=True)

    @property
    def classes(self) -> dict[Split, list[Rows]]:
        return self._set.classes

    def provenance(self) -> dict[str, Any]:
        return self._set.provenance()

    def _inputs(self, rows: NDArray[Any], turns: NDArray[Any]) -> NDArray[np.float32]:
        return functional.normalize(torch.from_numpy(self._set.features[rows]), dim=2).numpy()
