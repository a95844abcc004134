"""Laying clips side by side, and writing them as MP4 or GIF."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import imageio.v2 as imageio
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Frame = NDArray[np.uint8]

PANEL_WIDTH = 320
COLUMNS = 4
LINE_HEIGHT = 26
GAP = 4
LETTER_WIDTH = 8
# H.264 works in blocks of this size, and would otherwise rescale the picture.
BLOCK = 16


class Panel(NamedTuple):
    frames: Sequence[Frame]
    labels: Sequence[str]
    """One for each frame."""


def side_by_side(title: str, panels: Sequence[Panel]) -> Iterator[Frame]:
    """A panel that ends early holds its last frame."""
    height, width = panels[0].frames[0].shape[:2]
    size = (PANEL_WIDTH, max(1, round(height * PANEL_WIDTH / width)))
    cell_width, cell_height = size[0] + GAP, size[1] + LINE_HEIGHT
    columns, rows = min(COLUMNS, len(panels)), math.ceil(len(panels) / COLUMNS)
    letters = columns * cell_width // LETTER_WIDTH
    lines = [part for line in title.splitlines() for part in textwrap.wrap(line, letters)]
    heading = len(lines) * LINE_HEIGHT
    extent = (columns * cell_width, heading + rows * cell_height)
    canvas_width, canvas_height = (math.ceil(length / BLOCK) * BLOCK for length in extent)
    font = ImageFont.load_default(16)
    for time in range(max(len(panel.frames) for panel in panels)):
        canvas = Image.new("RGB", (canvas_width, canvas_height), "white")
        draw = ImageDraw.Draw(canvas)
        for number, line in enumerate(lines):
            draw.text((GAP, GAP + number * LINE_HEIGHT), line, "black", font)
        for index, panel in enumerate(panels):
            row, column = divmod(index, COLUMNS)
            left, top = GAP + column * cell_width, heading + row * cell_height
            shown = min(time, len(panel.frames) - 1)
            draw.text((left, top + GAP), panel.labels[shown], "black", font)
            picture = Image.fromarray(panel.frames[shown]).resize(size)
            canvas.paste(picture, (left, top + LINE_HEIGHT))
        yield np.asarray(canvas)


def write_video(
    path: Path, frames: Iterable[Frame], frames_per_second: float, block: int = BLOCK
) -> None:
    """The frames' sides are multiples of `block`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    timing: dict[str, Any] = {"fps": frames_per_second, "macro_block_size": block}
    if path.suffix == ".gif":
        timing = {"duration": 1000 / frames_per_second, "loop": 0}
    # Absolute, since ffmpeg reads a leading dash as an option and a colon as a protocol.
    with imageio.get_writer(path.resolve(), mode="I", **timing) as writer:
        for frame in frames:
            writer.append_data(frame)
