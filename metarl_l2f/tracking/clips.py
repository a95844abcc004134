"""What `video=` names: a video file, a folder of frames, or sequences with their true boxes."""

from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import imageio_ffmpeg
import numpy as np
from PIL import Image

from metarl_l2f.common.errors import UserError
from metarl_l2f.runs.hashing import file_digest
from metarl_l2f.supervised.data.decoding import read_image
from metarl_l2f.tracking.boxes import Boxes, to_corner
from metarl_l2f.tracking.sequences import (
    find_frames,
    find_sequences,
    frames_exposure,
    parse_box,
)

FOLDER_FRAME_RATE = 30.0
BOX_ADVICE = (
    "Give box=x,y,w,h: the target's left, top, width and height in the first frame's pixels."
)


class Clip(NamedTuple):
    name: str
    path: Path
    files: list[Path] | None
    """Its frames, unless it is a video file."""
    box: Boxes
    truth: Boxes | None = None
    """[frame, 4], if it can be scored."""

    def frames(self) -> Iterator[Image.Image]:
        if self.files is None:
            with closing(_decoded(self.path)) as decoded:
                size = next(decoded)["size"]
                yield from (Image.frombytes("RGB", size, pixels) for pixels in decoded)
            return
        size, exposure = None, frames_exposure(self.files)
        for file in self.files:
            frame = read_image(file, exposure)
            if frame.size != (size := size or frame.size):
                raise UserError(
                    f"{file} is {frame.width}×{frame.height}, and the first frame is "
                    f"{size[0]}×{size[1]}. Remove or resize it."
                )
            yield frame

    def identity(self) -> object:
        """All of it that decides a track and its scores, wherever it lies."""
        files = [file_digest(file) for file in self.files or [self.path]]
        return [files, self.box.tolist(), None if self.truth is None else self.truth.tolist()]

    def frame_rate(self) -> float:
        if self.files is not None:
            return FOLDER_FRAME_RATE
        with closing(_decoded(self.path)) as decoded:
            return next(decoded)["fps"] or FOLDER_FRAME_RATE


def find_clips(path: Path, box: str | None) -> list[Clip]:
    """All are checked, as far as their first frames, before any is tracked."""
    if not path.exists():
        raise UserError(f"video={path} does not exist. Give a video file or a folder of frames.")
    given = None if box is None else _typed_box(box)
    sequences = find_sequences(path) if path.is_dir() else []
    if given is not None and len(sequences) > 1:
        raise UserError(
            f"video={path} has {len(sequences)} sequences, each with its own first box. "
            "Leave box out, or name one folder of frames."
        )
    clips = [
        Clip(
            one.name,
            one.box_file.parent,
            one.frames,
            one.boxes[0] if given is None else given,
            one.boxes if one.has_box[1:].any() else None,
        )
        for one in sequences
    ]
    if not clips:
        if given is None:
            raise UserError(f"video={path} has no groundtruth_rect.txt. {BOX_ADVICE}")
        clips = [_unlabelled(path, given)]
    for clip in clips:
        _check_first_frame(clip)
    return clips


def _unlabelled(path: Path, box: Boxes) -> Clip:
    if not path.is_dir():
        return Clip(path.stem, path, None, box)
    folder = path.resolve()
    return Clip(
        (folder.parent if folder.name == "img" else folder).name, path, find_frames(path), box
    )


def _typed_box(text: str) -> Boxes:
    try:
        box = parse_box(text)
    except ValueError as error:
        raise UserError(f"box={text} is not a box ({error}). {BOX_ADVICE}") from None
    if np.isnan(box).any():
        raise UserError(f"box={text} has no area. {BOX_ADVICE}")
    return box


def _check_first_frame(clip: Clip) -> None:
    if np.isnan(clip.box).any():
        raise UserError(f"The first frame of {clip.name} has no box. {BOX_ADVICE}")
    if (frame := next(clip.frames(), None)) is None:
        raise UserError(f"{clip.path} has no frames. Give a video that plays.")
    centre, size = np.split(clip.box, 2)
    if (
        (centre < 0).any()
        or (centre > frame.size).any()
        or (size > 2 * np.array(frame.size)).any()
        or (size < 1).any()
    ):
        box = ",".join(f"{value:g}" for value in to_corner(clip.box))
        raise UserError(
            f"The box {box} does not fit the {frame.width}×{frame.height} frames of {clip.name}, "
            f"or is smaller than a pixel. {BOX_ADVICE}"
        )


def _decoded(file: Path) -> Generator[Any, None, None]:
    """The video's description, and then the bytes of each frame."""
    try:
        # Absolute and limited to files, since a name or a playlist could send ffmpeg elsewhere.
        yield from imageio_ffmpeg.read_frames(
            file.resolve(),
            input_params=["-protocol_whitelist", "file"],
            output_params=["-fps_mode", "passthrough"],  # no frame is repeated or dropped
        )
    except (OSError, RuntimeError, IndexError) as error:
        reason = str(error).strip().splitlines()[-1]
        raise UserError(
            f"{file} cannot be read as a video ({reason}). Save it as MP4, or as numbered images."
        ) from None
