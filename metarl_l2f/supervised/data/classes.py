"""What every layout is read into."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from metarl_l2f.streams import Split

Picture = Path | bytes | NDArray[Any]
"""An image file, its content, or [y, x, channel] bytes."""


class ImageClass(NamedTuple):
    name: str
    pictures: Sequence[Picture]
    split: Split | None = None


class Rows(NamedTuple):
    """Where a class lies in an array of a whole set."""

    name: str
    first: int
    images: int


def normal(name: str) -> str:
    """The same for names that differ only as systems and spreadsheets make them differ."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").strip().strip("/")


def folded(name: str) -> str:
    return normal(name).casefold()
