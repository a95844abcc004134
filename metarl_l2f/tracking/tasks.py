"""Meta-training's episodes: a frame to adapt on, and a later one of the same video to score on."""

import functools
import zlib
from abc import abstractmethod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from metarl_l2f.common.errors import UserError, suggestion
from metarl_l2f.common.streams import SPLITS, Split
from metarl_l2f.runs.origin import DataRecord
from metarl_l2f.supervised.data.classes import some
from metarl_l2f.supervised.data.decoding import Exposure, Levels, read_image
from metarl_l2f.supervised.data.holding_out import divide, seen_class
from metarl_l2f.supervised.task_settings import VideoSettings
from metarl_l2f.supervised.tasks.episodes import Data, Episodes, Shape, Tasks
from metarl_l2f.tracking import examples
from metarl_l2f.tracking.boxes import Boxes, scattered
from metarl_l2f.tracking.maps import CELLS, FeatureMaps, Region, shared_maps
from metarl_l2f.tracking.sequences import (
    Sequence,
    find_sequences,
    frame_fingerprints,
    frames_exposure,
)

# Of ResNet-18, these take 1.2 GB.
KEPT_MAPS = 2000

View = tuple[Tensor, Boxes]
"""A feature map, and the target's box in it."""


class _Video(NamedTuple):
    sequence: Sequence
    boxed: NDArray[np.int64]
    """The frames that have a box."""
    starts: NDArray[np.int64]
    """The places among those that another follows closely enough."""
    exposure: Exposure


class VideoTasks(Tasks):
    def __init__(
        self, settings: VideoSettings, device: torch.device, trained: DataRecord | None = None
    ) -> None:
        self._settings, self._trained = settings, trained
        self.maps = shared_maps(settings.backbone, device)
        self.shape = self._shape()

    @abstractmethod
    def _shape(self) -> Shape: ...

    @abstractmethod
    def _examples(self, support: View, query: View, rng: np.random.Generator) -> list[Tensor]:
        """Inputs and targets of each."""

    def sample(self, split: Split, rng: np.random.Generator, tasks: int, queries: int) -> Episodes:
        drawn = [self._examples(*self._views(split, rng), rng) for _ in range(tasks)]
        return Episodes.of_arrays(*map(np.stack, zip(*drawn, strict=True)))

    def check(self, split: Split, queries: int) -> None:
        if not self._videos[split]:
            fix = f"Name some, as task.{split}=[a,b]."
            fix = "Hold fewer out." if split == "train" else fix
            raise UserError(
                f"No sequence of {self._settings.root} is in the {split} split. "
                + " ".join([fix, *self.data().notes])
            )

    def provenance(self) -> dict[str, Any]:
        names = {split: [one.sequence.name for one in own] for split, own in self._videos.items()}
        return {"sequences": names}

    def data(self) -> Data:
        return self._divided[1]

    @property
    def _videos(self) -> dict[Split, list[_Video]]:
        return self._divided[0]

    @functools.cached_property
    def _divided(self) -> tuple[dict[Split, list[_Video]], Data]:
        """Read on first use, since tracking needs none of them."""
        listed = [(split, one) for split, own in self._read().items() for one in own]
        found = [
            seen_class(
                one.sequence.name, split, frame_fingerprints(one.sequence.frames, one.exposure)
            )
            for split, one in listed
        ]
        places, record, notes = divide(found, self._trained)
        videos = {split: [listed[place][1] for place in own] for split, own in places.items()}
        summary = [
            f"{len(own):,} {split} sequence(s): {some(one.sequence.name for one in own)}"
            for split, own in videos.items()
            if own
        ]
        return videos, Data(record, notes, [*summary, *notes])

    def _read(self) -> dict[Split, list[_Video]]:
        settings, found = self._settings, {one.name: one for one in self._find()}
        held_out: dict[str, Split] = dict.fromkeys(settings.validation, "validation")
        held_out |= dict.fromkeys(settings.test, "test")
        for name in held_out.keys() - found.keys():
            raise UserError(f"{settings.root} has no sequence '{name}'. {suggestion(name, found)}")
        videos: dict[Split, list[_Video]] = {split: [] for split in SPLITS}
        for name, sequence in found.items():
            boxed = np.flatnonzero(sequence.has_box)
            if not len(starts := np.flatnonzero(np.diff(boxed) <= settings.max_gap)):
                raise UserError(
                    f"{sequence.box_file} has no two boxes within task.max_gap={settings.max_gap} "
                    "frames. Add boxes, raise that key, or remove the sequence."
                )
            videos[held_out.get(name, "train")].append(
                _Video(sequence, boxed, starts, frames_exposure(sequence.frames))
            )
        return videos

    def _find(self) -> list[Sequence]:
        advice = "Give a folder of sequences, each with its frames and a groundtruth_rect.txt."
        if (root := self._settings.root) is None:
            raise UserError(f"task=videos needs task.root=DIR. {advice}")
        if not (found := find_sequences(Path(root)) if Path(root).is_dir() else []):
            problem = "holds no sequence" if Path(root).is_dir() else "is not a folder"
            raise UserError(f"task.root={root} {problem}. {advice}")
        return found

    def _views(self, split: Split, rng: np.random.Generator) -> tuple[View, View]:
        video = self._videos[split][rng.integers(len(self._videos[split]))]
        boxed = video.boxed
        first = boxed[rng.choice(video.starts)]
        later = rng.choice(boxed[(boxed > first) & (boxed <= first + self._settings.max_gap)])
        is_mirrored = bool(rng.integers(2))
        return self._view(video, first, is_mirrored), self._view(video, later, is_mirrored)

    def _view(self, video: _Video, frame: int, is_mirrored: bool) -> View:
        """A tracker looks where the target was, so the region is off by an amount of its own."""
        sequence, levels = video.sequence, tuple(video.exposure.values())
        rng = np.random.default_rng([zlib.crc32(ascii(sequence.name).encode()), frame, is_mirrored])
        box, file = sequence.boxes[frame], sequence.frames[frame]
        around = scattered(box, examples.bell(1, rng), shift=0.6, scale=1.1)[0]
        kept = _kept_map(
            self.maps, file, file.stat().st_mtime_ns, levels, tuple(around), is_mirrored
        )
        return kept.float(), Region(around, is_mirrored).to_map(box)


class BoxTasks(VideoTasks):
    """MetaSDNet's: which boxes are on the target."""

    def _shape(self) -> Shape:
        return Shape((self.maps.channels * examples.POINTS**2,), 2, is_classification=True)

    def sizes(self, queries: int) -> tuple[int, int]:
        count = examples.POSITIVES + examples.NEGATIVES
        return count, count

    def _examples(self, support: View, query: View, rng: np.random.Generator) -> list[Tensor]:
        """Half of the tasks swap the labels, so that the network cannot learn targets by heart."""
        x, y = examples.labelled_boxes(*support, rng)
        query_x, query_y = examples.labelled_boxes(*query, rng)
        swap = int(rng.integers(2))
        return [x, y ^ swap, query_x, query_y ^ swap]


class ResponseTasks(VideoTasks):
    """MetaCREST's: where in the map the target is."""

    def _shape(self) -> Shape:
        return Shape((self.maps.channels, CELLS, CELLS), 1, is_classification=False, is_map=True)

    def sizes(self, queries: int) -> tuple[int, int]:
        return 1, 1

    def _examples(self, support: View, query: View, rng: np.random.Generator) -> list[Tensor]:
        return [*examples.labelled_map(*support), *examples.labelled_map(*query)]


@functools.lru_cache(maxsize=KEPT_MAPS)
def _kept_map(
    maps: FeatureMaps,
    file: Path,
    modified: int,
    levels: tuple[Levels, ...],
    around: tuple[float, ...],
    is_mirrored: bool,
) -> Tensor:
    frame = read_image(file, {one.is_float: one for one in levels})
    return maps(frame, Region(np.array(around), is_mirrored)).half().cpu()
