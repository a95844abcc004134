"""Few-shot regression of A sin(ωx + φ), for x in [−5, 5]."""

import numpy as np

from metarl_l2f.common.streams import SPLITS, Split
from metarl_l2f.supervised.task_settings import SinusoidSettings
from metarl_l2f.supervised.tasks.episodes import Episodes, Shape, Tasks

X_LIMIT = 5.0


class Sinusoids(Tasks):
    shape = Shape((1,), 1, is_classification=False)

    def __init__(self, settings: SinusoidSettings) -> None:
        self._shots, self._ranges = settings.shots, {}
        for split in SPLITS:
            waves = (settings.test_waves if split == "test" else None) or settings.waves
            low, high = np.array([waves.amplitude, waves.frequency, waves.phase]).T
            self._ranges[split] = low.reshape(3, 1, 1, 1), (high - low).reshape(3, 1, 1, 1)

    def sample(self, split: Split, rng: np.random.Generator, tasks: int, queries: int) -> Episodes:
        low, width = self._ranges[split]
        amplitude, frequency, phase = (low + width * rng.random((3, tasks, 1, 1))).astype(
            np.float32
        )
        arrays = []
        for count in self.sizes(queries):
            x = rng.uniform(-X_LIMIT, X_LIMIT, (tasks, count, 1)).astype(np.float32)
            arrays += [x, amplitude * np.sin(frequency * x + phase)]
        return Episodes.of_arrays(*arrays)

    def sizes(self, queries: int) -> tuple[int, int]:
        return self._shots, queries
