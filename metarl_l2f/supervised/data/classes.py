"""What every layout is read into."""

import hashlib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.streams import Split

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


@dataclass
class Layout:
    """How a set's files were understood, which training tells the user."""

    split_by: str = "its files"
    notes: list[str] = field(default_factory=list)


def fingerprint(values: NDArray[Any]) -> int:
    return int.from_bytes(hashlib.sha256(values.tobytes()).digest()[:6])


def some(names: Iterable[str], shown: int = 5) -> str:
    """The first few of many names, for a message."""
    listed = list(names)
    more = f" and {len(listed) - shown:,} more" if len(listed) > shown else ""
    return ", ".join(listed[:shown]) + more


def refuse_case_twins(name: str, spellings: dict[str, str]) -> None:
    """`spellings` collects the names so far. Single letters may differ in case alone."""
    first = spellings.setdefault(
        unicodedata.normalize("NFKC", folded(name)).rstrip("."), normal(name)
    )
    if first != normal(name) and len(first.rpartition("/")[2]) > 1:
        raise UserError(
            f"The classes '{first}' and '{name}' differ only in case or form. If they are one "
            "class, spell it one way. Otherwise rename one."
        )


def normal(name: str) -> str:
    """The same for names that differ only as systems and spreadsheets make them differ."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").strip().strip("/")


def folded(name: str) -> str:
    return normal(name).casefold()
