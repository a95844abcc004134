"""Few-shot classification with the same ways and shots in every episode."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.streams import SPLITS, Split
from metarl_l2f.runs.origin import DataRecord, SeenClass
from metarl_l2f.supervised.data.classes import Layout, Rows, some
from metarl_l2f.supervised.data.holding_out import divide, seen_class
from metarl_l2f.supervised.data.splits import FIXED_RULE
from metarl_l2f.supervised.task_settings import ClassSettings
from metarl_l2f.supervised.tasks.episodes import Data, Episodes, Tasks


class ClassTasks(Tasks):
    """Each of a class's `turns` counts as a class of its own."""

    def __init__(self, settings: ClassSettings, trained: DataRecord | None, turns: int = 1) -> None:
        self._settings, self._trained, self._turns = settings, trained, turns

    @property
    def classes(self) -> dict[Split, list[Rows]]:
        return self._divided[0]

    def data(self) -> Data:
        return self._divided[1]

    @cached_property
    def _divided(self) -> tuple[dict[Split, list[Rows]], Data]:
        found, fingerprints, layout = self._read()
        rows = [one for split in SPLITS for one in found[split]]
        places, record, notes = divide(
            fingerprinted(found, fingerprints), self._trained, layout.split_by == FIXED_RULE
        )
        classes = {split: [rows[place] for place in places[split]] for split in SPLITS}
        return classes, Data(record, notes, [*describe_split(classes, layout), *notes])

    @abstractmethod
    def _read(self) -> tuple[dict[Split, list[Rows]], NDArray[np.int64], Layout]:
        """The classes as their files split them, and each example's fingerprint."""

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
                + "".join(f"\n{note}" for note in (*self._read()[2].notes, *self.data().notes))
            )
        needed = settings.shots + queries
        if small := [f"'{one.name}' has {one.images}" for one in classes if one.images < needed]:
            raise UserError(
                f"An episode takes {needed} images of a class ({settings.shots} shots and "
                f"{queries} queries), but in the {split} split {some(small)}. "
                "Add images, remove the class, or lower task.shots, task.queries or eval.queries."
            )

    def training_classes(self) -> int:
        return len(self.classes["train"]) * self._turns


def fingerprinted(
    classes: Mapping[Split, Sequence[Rows]], fingerprints: NDArray[np.int64], prefix: str = ""
) -> list[SeenClass]:
    return [
        seen_class(prefix + name, split, fingerprints[first : first + count].tolist())
        for split in SPLITS
        for name, first, count in classes[split]
    ]


def describe_split(classes: Mapping[Split, Sequence[Rows]], layout: Layout) -> list[str]:
    lines = [
        f"  {split}: {len(own):,} classes" + (f" ({some(one.name for one in own)})" if own else "")
        for split, own in classes.items()
    ]
    return [f"Split by {layout.split_by}:", *lines, *layout.notes]
