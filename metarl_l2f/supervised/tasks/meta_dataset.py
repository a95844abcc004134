"""Meta-Dataset's episodes: each from one of several sources, with its own ways and shots."""

import zlib
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.streams import SPLITS, Split, generator
from metarl_l2f.runs.origin import DataRecord, SeenClass
from metarl_l2f.supervised.data.holding_out import divide
from metarl_l2f.supervised.data.sources import Source, load_sources
from metarl_l2f.supervised.data.variable_episodes import ClassGroups, choose_classes, choose_counts
from metarl_l2f.supervised.task_settings import MIN_WAYS, MetaDatasetSettings
from metarl_l2f.supervised.tasks.classes import describe_split, fingerprinted
from metarl_l2f.supervised.tasks.episodes import Data, Episodes, Shape, Tasks
from metarl_l2f.supervised.tasks.images import as_inputs


class MetaDatasetTasks(Tasks):
    is_ragged = True

    def __init__(self, settings: MetaDatasetSettings, trained: DataRecord | None = None) -> None:
        self._settings, self._trained, size = settings, trained, settings.image_size
        self.shape = Shape(
            (settings.channels, size, size), settings.max_ways, is_classification=True
        )

    @cached_property
    def _sources(self) -> dict[str, Source]:
        """Read on first use, so that other mistakes are found before a long decoding."""
        return load_sources(self._settings)

    @cached_property
    def _divided(self) -> tuple[dict[tuple[str, Split], ClassGroups], Data]:
        """Each source's groups, without the held-out classes that training has used."""
        found: list[SeenClass] = []
        owners: list[tuple[str, Split, int]] = []
        summary: list[str] = []
        for name, (images, *_) in self._sources.items():
            used = {
                split: images.classes[split] * (name in self.sources(split)) for split in SPLITS
            }
            # Sources share names by chance, as a sketched and a photographed bicycle do.
            found += fingerprinted(used, images.fingerprints, prefix=f"{name}/")
            owners += [
                (name, split, place) for split in SPLITS for place in range(len(used[split]))
            ]
            summary += [f"The source {name}.", *describe_split(used, images.layout)]
        places, record, notes = divide(found, self._trained)
        kept = {owners[place] for own in places.values() for place in own}
        groups = {
            (name, split): own._replace(
                members=[[p for p in group if (name, split, p) in kept] for group in own.members]
            )
            for name, source in self._sources.items()
            for split, own in source.groups.items()
        }
        return groups, Data(record, notes, [*summary, *notes])

    def data(self) -> Data:
        return self._divided[1]

    def sources(self, split: Split) -> list[str]:
        """Validation keeps to the sources of training, so that the others stay unseen."""
        names = list(self._sources)
        if split != "test":
            chosen = self._settings.train_sources or names
            names = [name for name in chosen if name in self._sources and self._has(name, "train")]
        return [name for name in names if self._has(name, split)]

    def sample(self, split: Split, rng: np.random.Generator, tasks: int, queries: int) -> Episodes:
        assert tasks == 1
        names = self.sources(split)
        return self._episode(names[rng.integers(len(names))], split, rng, queries)

    def held_out(self, seed: int, split: Split, number: int, queries: int) -> Episodes:
        """A source's tasks do not depend on which other sources there are."""
        names = self.sources(split)
        own_number, place = divmod(number, len(names))
        key = zlib.crc32(ascii(names[place]).encode())
        return self._episode(
            names[place], split, generator(seed, split, 0, key, own_number), queries
        )

    def sizes(self, queries: int) -> tuple[int, int]:
        return self._settings.max_support, self._settings.max_ways * queries

    def check(self, split: Split, queries: int) -> None:
        unknown = [name for name in self._settings.train_sources if name not in self._sources]
        if unknown and split != "test":
            raise UserError(
                f"task.train_sources has {unknown[0]}, and the sources are "
                f"{', '.join(self._sources)}. Correct the list."
            )
        if not (names := self.sources(split)):
            skip = ", or set train.validate_every=0" if split == "validation" else ""
            raise UserError(f"No source has {split} classes. Add some{skip}.")
        for name in names:
            classes = self._sources[name].images.classes[split]
            if small := [one.name for one in classes if one.images < 2]:
                raise UserError(
                    f"The class '{small[0]}' of {name} has too few images for a shot and a query. "
                    "Add images, or remove it."
                )
            if not self._divided[0][name, split].usable():
                raise UserError(
                    f"An episode has at least {MIN_WAYS} classes of one group, which the "
                    f"{len(classes)} {split} classes of {name} cannot give. Add classes, or leave "
                    "it out with task.sources=[a,b]."
                    + "".join(f"\n{note}" for note in self.data().notes)
                )

    def training_classes(self) -> int:
        return sum(self._training_counts().values())

    def provenance(self) -> dict[str, Any]:
        each = {
            name: one.images.provenance(one.published_images) for name, one in self._sources.items()
        }
        return {
            "sources": each,
            "images": sum(one["images"] for one in each.values()),
            "published_images": sum(
                one["published_images"] or one["images"] for one in each.values()
            ),
        }

    def _has(self, name: str, split: Split) -> bool:
        return bool(self._sources[name].images.classes[split])

    def _training_counts(self) -> dict[str, int]:
        return {
            name: len(self._sources[name].images.classes["train"]) for name in self.sources("train")
        }

    def _episode(self, name: str, split: Split, rng: np.random.Generator, queries: int) -> Episodes:
        settings, source = self._settings, self._sources[name]
        places = choose_classes(self._divided[0][name, split], settings.max_ways, rng)
        classes = [source.images.classes[split][place] for place in places]
        sizes = [one.images for one in classes]
        shots, queries = choose_counts(sizes, settings.max_support, queries, rng)
        rows = [
            one.first + rng.choice(one.images, queries + count, replace=False)
            for one, count in zip(classes, shots, strict=True)
        ]

        arrays: list[NDArray[Any]] = []
        for part in ([own[queries:] for own in rows], [own[:queries] for own in rows]):
            labels = np.arange(len(part)).repeat([len(own) for own in part])
            pixels = source.images.pixels[np.concatenate(part)]
            arrays += [as_inputs(pixels[None], settings), labels[None]]
        if split == "train":  # a baseline's classifier has the sources' classes one after another
            places += sum(n for other, n in self._training_counts().items() if other < name)
        return Episodes.of_arrays(*arrays, places[None])
