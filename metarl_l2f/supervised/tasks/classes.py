"""Few-shot classification with the same ways and shots in every episode."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metarl_l2f.errors import UserError
from metarl_l2f.streams import Split
from metarl_l2f.supervised.data.classes import Rows
from metarl_l2f.supervised.tasks.config import ClassSettings
from metarl_l2f.supervised.tasks.episodes import Episodes, Tasks


class ClassTasks(Tasks):
    """Each of a class's `turns` counts as a class of its own."""

    def __init__(self, settings: ClassSettings, turns: int = 1) -> None:
        self._settings, self._turns = settings, turns

    @property
    @abstractmethod
    def classes(self) -> dict[Split, list[Rows]]: ...

    @abstractmethod
    def _inputs(self, rows: NDArray[Any], turns: NDArray[Any]) -> NDArray[np.float32]:
        """[class, example, ...] for [class, example] rows and each class's quarter turns."""

    def sample(self, split: Split, rng: np.random.Generator, tasks: int, queries: int) -> Episodes:
        ways, shots, classes = self._settings.ways, self._settings.shots, self.classes[split]
        available = len(classes) * self._turns
        chosen = np.stack([rng.choice(available, ways, replace=False) for _ in range(tasks)])
        places, turns = np.divmod(chosen.ravel(), self._turns)
        rows = [
            classes[place].first + rng.permutation(classes[place].images)[: shots + queries]
            for place in places
        ]

        arrays: list[NDArray[Any]] = []
        for part in np.split(np.stack(rows), [shots], axis=1):
            labels = np.tile(np.arange(ways).repeat(part.shape[1]), (tasks, 1))
            inputs = self._inputs(part, turns)
            arrays += [inputs.reshape(*labels.shape, *inputs.shape[2:]), labels]
        return Episodes.of_arrays(*arrays, chosen)

    def sizes(self, queries: int) -> tuple[int, int]:
        return self._settings.ways * self._settings.shots, self._settings.ways * queries

    def check(self, split: Split, queries: int) -> None:
        settings, classes = self._settings, self.classes[split]
        if len(classes) * self._turns < settings.ways:
            skip = ", or set train.validate_every=0" if split == "validation" else ""
            counts = ", ".join(f"{len(found)} {one}" for one, found in self.classes.items())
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
        return len(self.classes["train"]) * self._turns
