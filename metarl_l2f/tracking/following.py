"""Running a stored run's tracker over clips."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from metarl_l2f.errors import UserError
from metarl_l2f.supervised.config import Config
from metarl_l2f.supervised.evaluation import states_to_evaluate
from metarl_l2f.supervised.learner import open_learner
from metarl_l2f.supervised.saved import Saved
from metarl_l2f.supervised.tasks.config import VideoSettings
from metarl_l2f.supervised.videos.boxes import Boxes
from metarl_l2f.supervised.videos.tasks import VideoTasks
from metarl_l2f.tracking.clips import Clip
from metarl_l2f.tracking.config import TrackSettings
from metarl_l2f.tracking.crest import Crest
from metarl_l2f.tracking.sdnet import SdNet

Advance = Callable[[int, int | None], object]
"""Gets the frames done, and all of them if that is known."""


class Track(NamedTuple):
    clip: Clip
    boxes: Boxes
    """[frame, 4]"""
    seconds: float
    """With reading the frames and adapting on the first."""
    was_trained_on: bool


@contextmanager
def open_tracker(
    saved: Saved, config: Config, settings: TrackSettings
) -> Iterator[Callable[[Clip, Advance], Track]]:
    if not isinstance(trained := saved.config.task, VideoSettings):
        raise UserError(
            f"This run was trained on task={trained.name}. Give one of task=videos, "
            "such as train-supervised makes with algo=metasdnet_l2f."
        )
    with open_learner(config) as learner:
        assert isinstance(learner.tasks, VideoTasks)
        method, maps = learner.method, learner.tasks.maps
        state = states_to_evaluate(learner, saved)[0]
        state = state if settings.meta_trained else method.initial_state(learner.pool.device)
        kind = Crest if config.model.backbone == "crest" else SdNet

        def follow(clip: Clip, advance: Advance) -> Track:
            start, frames, boxes = time.perf_counter(), clip.frames(), [clip.box]
            tracker = kind(method, state, maps, next(frames), clip.box, settings.update_rate)
            for frame in frames:
                boxes.append(tracker(frame))
                advance(len(boxes), len(clip.files) if clip.files else None)
            is_seen = settings.meta_trained and _is_in_training(clip, trained)
            return Track(clip, np.array(boxes), time.perf_counter() - start, is_seen)

        yield follow


def _is_in_training(clip: Clip, task: VideoSettings) -> bool:
    is_below = clip.path.resolve().is_relative_to(Path(str(task.root)).resolve())
    return is_below and clip.truth is not None and clip.name not in (*task.validation, *task.test)
