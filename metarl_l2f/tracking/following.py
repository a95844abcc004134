"""Running a stored run's tracker over clips."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from PIL import Image

from metarl_l2f.common.errors import UserError
from metarl_l2f.runs.checkpoints import Checkpoint
from metarl_l2f.runs.origin import Origin
from metarl_l2f.supervised.config import Config
from metarl_l2f.supervised.data.classes import fingerprint
from metarl_l2f.supervised.evaluation import states_to_evaluate
from metarl_l2f.supervised.setup import open_setup
from metarl_l2f.supervised.task_settings import VideoSettings
from metarl_l2f.tracking.boxes import Boxes
from metarl_l2f.tracking.clips import Clip
from metarl_l2f.tracking.config import TrackSettings
from metarl_l2f.tracking.crest import Crest
from metarl_l2f.tracking.sdnet import SdNet
from metarl_l2f.tracking.tasks import VideoTasks

Advance = Callable[[int, int | None], object]
"""Gets the frames done, and all of them if that is known."""


class Track(NamedTuple):
    clip: Clip
    boxes: Boxes
    """[frame, 4]"""
    seconds: float
    """With reading the frames and adapting on the first."""
    was_trained_on: bool | None
    """None if the run has no record of its data."""


@contextmanager
def open_tracker(
    checkpoint: Checkpoint[Config], config: Config, settings: TrackSettings
) -> Iterator[Callable[[Clip, Advance], Track]]:
    if not isinstance(checkpoint.config.task, VideoSettings):
        raise UserError(
            f"This run was trained on task={checkpoint.config.task.name}. Give one of task=videos, "
            "such as train-supervised makes with algo=metasdnet_l2f."
        )
    with open_setup(config) as setup:
        assert isinstance(setup.tasks, VideoTasks)
        method, maps = setup.method, setup.tasks.maps
        state = states_to_evaluate(setup, checkpoint)[0]
        state = state if settings.meta_trained else method.initial_state(setup.pool.device)
        kind = Crest if config.model.backbone == "crest" else SdNet

        def follow(clip: Clip, advance: Advance) -> Track:
            shown: set[int] = set()
            start, frames, boxes = time.perf_counter(), _noted(clip.frames(), shown), [clip.box]
            tracker = kind(method, state, maps, next(frames), clip.box, settings.update_rate)
            for frame in frames:
                boxes.append(tracker(frame))
                advance(len(boxes), len(clip.files) if clip.files else None)
            is_seen = settings.meta_trained and _is_in_training(shown, checkpoint.origin)
            return Track(clip, np.array(boxes), time.perf_counter() - start, is_seen)

        yield follow


def _noted(frames: Iterator[Image.Image], fingerprints: set[int]) -> Iterator[Image.Image]:
    for frame in frames:
        fingerprints.add(fingerprint(np.asarray(frame)))
        yield frame


def _is_in_training(frames: set[int], origin: Origin) -> bool | None:
    """By content: whether it has one of the frames that the run knows its sequences by."""
    known = (*origin.data.classes, *origin.data.inherited) if origin.data else ()
    if any(one.split == "train" and not frames.isdisjoint(one.sketch) for one in known):
        return True
    return False if origin.is_whole else None
