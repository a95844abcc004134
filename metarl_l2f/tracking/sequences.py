"""Folders of frames with a box for each, as OTB has them and as VOT and GOT-10k do."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from metarl_l2f.common.errors import UserError
from metarl_l2f.supervised.data.classes import fingerprint, folded, normal
from metarl_l2f.supervised.data.decoding import Exposure, measure_exposure, read_image
from metarl_l2f.supervised.data.files import is_image, visible_files
from metarl_l2f.tracking.boxes import Boxes, from_corner

BOX_FILE = re.compile(r"groundtruth(_rect)?(\.(?P<target>\d+))?\.(txt|csv)", re.IGNORECASE)
SEPARATORS = r'[\s,;"]+'
HEADERS = (["x", "y", "w", "h"], ["x", "y", "width", "height"], ["left", "top", "width", "height"])
COLUMN = re.compile(
    r"(\w+_|c)?([xywh](_?(\d|min|max|cent(er|re)))?|width|height|left|top|right|bottom)"
)
WORD = re.compile(r"(?<![\w.])(?!(nan|inf)\b)[^\W\d]", re.IGNORECASE)
SAMPLED_FRAMES = 8
# The OTB sequences that have more frames than boxes, and the first and last frame with one.
BOXED_FRAMES = {
    "david": (300, 770),
    "diving": (1, 215),
    "football1": (1, 74),
    "freeman3": (1, 460),
    "freeman4": (1, 283),
}


class Sequence(NamedTuple):
    name: str
    frames: list[Path]
    boxes: Boxes
    """[frame, 4], and not a number where the target is absent."""
    box_file: Path

    @property
    def has_box(self) -> np.ndarray[tuple[int], np.dtype[np.bool_]]:
        return ~np.isnan(self.boxes[:, 0])


def find_sequences(root: Path) -> list[Sequence]:
    """One for each file of boxes at any depth. A folder with several has a target for each."""
    found = [
        one
        for file in visible_files(root)
        if (match := BOX_FILE.fullmatch(file.name))
        for one in _sequence(file, match["target"])
    ]
    for name, count in Counter(folded(one.name) for one in found).most_common(1):
        if count > 1:
            files = " and ".join(str(one.box_file) for one in found if folded(one.name) == name)
            raise UserError(f"{files} give two sequences the same name. Rename or remove one.")
    return found


def find_frames(folder: Path) -> list[Path]:
    """In the order of their numbers: those in img/, or else in the folder that has the most."""
    by_folder: dict[Path, list[Path]] = defaultdict(list)
    for image in filter(is_image, visible_files(folder)):
        by_folder[image.parent].append(image)
    if not by_folder:
        raise UserError(f"{folder} holds no frames. Give PNG or JPEG files, for example.")
    frames = by_folder.get(folder / "img") or max(by_folder.values(), key=len)
    return sorted(frames, key=lambda file: _natural(file.name))


def frames_exposure(frames: list[Path]) -> Exposure:
    """One scale for all of a video's frames, if they have more than eight bits."""
    return measure_exposure(_sampled(frames))


def frame_fingerprints(frames: list[Path], exposure: Exposure) -> list[int]:
    return [fingerprint(np.asarray(read_image(file, exposure))) for file in _sampled(frames)]


def parse_box(text: str) -> Boxes:
    """From x, y, width and height, or from VOT's four corners. Raises ValueError."""
    text = text.strip().strip('[](),;" \t')
    # Four numbers with decimal commas would otherwise pass for corners.
    if len({gap.strip() for gap in re.findall(SEPARATORS, text)}) > 1:
        raise ValueError("it mixes separators, or has a decimal comma or an empty cell")
    values = np.array(re.split(SEPARATORS, text), float)
    if len(values) == 8:
        corners = values.reshape(4, 2)
        values = np.concatenate([corners.min(0), np.ptp(corners, axis=0)])
    if len(values) != 4:
        raise ValueError(f"it has {len(values)} numbers")
    is_present = np.isfinite(values).all() and (values[2:] > 0).all()
    return from_corner(values) if is_present else np.full(4, np.nan)


def _sampled(frames: list[Path]) -> list[Path]:
    return frames[:: -(-len(frames) // SAMPLED_FRAMES)]


def _sequence(file: Path, target: str | None) -> Iterator[Sequence]:
    """None for an empty file of a numbered target, as Human4's first is."""
    boxes, folder = np.array(list(_read_boxes(file))), file.parent
    if target and not len(boxes):
        return
    name, frames = normal(folder.resolve().name), find_frames(folder)
    first, last = BOXED_FRAMES.get(folded(name), (1, len(frames)))
    if len(frames) > len(boxes) == last - first + 1:
        frames = frames[first - 1 : last]
    if len(boxes) == 1:  # as in a benchmark that keeps the other boxes to itself
        boxes = np.concatenate([boxes, np.full((len(frames) - 1, 4), np.nan)])
    if len(boxes) != len(frames):
        raise UserError(
            f"{file} has {len(boxes)} boxes for {len(frames)} frames. Give a line for each frame, "
            "with 0,0,0,0 where the target is absent."
        )
    yield Sequence(f"{name}-{target}" if target else name, frames, boxes, file)


def _read_boxes(file: Path) -> Iterable[Boxes]:
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise UserError(f"{file} cannot be read ({error}). Save it as UTF-8 text.") from None
    has_begun = False
    for number, line in enumerate(lines, start=1):
        cells = [cell for cell in re.split(SEPARATORS, line.lower()) if cell]
        # Columns in another order, or of corners, must not pass for a title.
        is_header = len(cells) >= 4 and all(map(COLUMN.fullmatch, cells[:4]))
        has_words = WORD.search(line) and len(re.findall(r"\b\d+\b", line)) < 3
        is_title = line.startswith("#") or (cells in HEADERS if is_header else has_words)
        if not cells or (is_title and not has_begun):
            continue
        has_begun = True
        try:
            yield parse_box(line)
        except ValueError as error:
            raise UserError(
                f"Line {number} of {file} is not a box ({error}). Write x,y,width,height."
            ) from None


def _natural(name: str) -> list[str | int]:
    """Under which frame2 comes before frame10."""
    parts = re.split("([0-9]+)", folded(name))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
