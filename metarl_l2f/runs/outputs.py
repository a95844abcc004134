"""The one rule for what commands write.

An output is replaced only by the same request, or at an `out=` that the user typed. The newest
always has the usual place, and whatever else it displaces moves to `earlier/` beside it.
"""

import logging
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import filelock
from pydantic import BaseModel, ValidationError

from metarl_l2f.common.settings import differences
from metarl_l2f.runs import shipped
from metarl_l2f.runs.checkpoints import Checkpoint
from metarl_l2f.runs.config import RunConfig, is_among
from metarl_l2f.runs.files import held_open, move, slug
from metarl_l2f.runs.folder import DEFAULT_PARENT
from metarl_l2f.runs.hashing import digest, file_digest

log = logging.getLogger(__name__)

EARLIER = "earlier"


class Place(NamedTuple):
    folder: Path
    kind: str
    """Tells apart the outputs that share a folder."""
    is_typed: bool = False
    """Whether the user named exactly this place."""


class _Receipt(BaseModel):
    """Lies hidden beside an output, and says which request made which files."""

    request: str
    files: list[str]


def chosen_place(out: str | None, default: Path, kind: str) -> Place:
    return Place(Path(out).expanduser(), kind, is_typed=True) if out else Place(default, kind)


def run_home(checkpoint: Checkpoint[Any]) -> Path:
    """Where a stored run's outputs go. An installed package is not written to."""
    folder = checkpoint.folder.path
    return DEFAULT_PARENT / "shipped" / checkpoint.path.stem if folder == shipped.FOLDER else folder


def run_place(
    checkpoint: Checkpoint[Any], config: RunConfig, name: str, apart: Sequence[str] = ()
) -> Place:
    """`name` in the run's folder, or a subfolder for other tasks and changed keys in `apart`."""
    keys = (config.subject, "algo", "model", "eval.split", *apart)
    words = [
        f"{key.removeprefix(f'{config.subject}.')}-{_short(new)}"
        for key, (_, new) in differences(checkpoint.config.plain(), config.plain()).items()
        if is_among(key, keys) and not is_among(key, config.machine_keys) and new is not None
    ]
    return chosen_place(config.out, run_home(checkpoint) / name / slug("_".join(words)), name)


@contextmanager
def publishing(place: Place, request: object) -> Iterator[Path]:
    """An empty folder to write an output's files in. They take their place if all goes well.

    `request` is plain data that holds everything that decides the output.
    """
    staging = place.folder / f".{uuid.uuid4().hex[:8]}.partial"
    is_new = not place.folder.exists()
    staging.mkdir(parents=True)
    try:
        yield staging
        names = sorted(file.name for file in staging.iterdir())
        receipt = _Receipt(request=digest(request), files=names)
        (staging / _receipt_name(place)).write_text(receipt.model_dump_json(), encoding="utf-8")
        with filelock.FileLock(place.folder / ".outputs.lock"):
            _install(place, staging, receipt)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        if is_new and not any(place.folder.iterdir()):
            place.folder.rmdir()


def _install(place: Place, staging: Path, new: _Receipt) -> None:
    folder, receipt = place.folder, _receipt_name(place)
    old = _read_receipt(folder / receipt)
    displaced = _displaced(place, old, new)
    is_replaced = place.is_typed or (old and old.request == new.request and _covers(old, displaced))
    if is_replaced or not displaced:
        aside = staging / EARLIER
    else:
        mark = digest([(file.name, file_digest(file)) for file in displaced])
        aside = folder / EARLIER / f"{slug(place.kind)}-{mark[:8]}"
    aside.mkdir(parents=True, exist_ok=True)

    moves = [(file, aside / file.name) for file in displaced]
    moves += [(staging / name, folder / name) for name in (*new.files, receipt)]
    done: list[tuple[Path, Path]] = []
    try:
        for source, target in moves:
            move(source, target)
            done.append((source, target))
    except BaseException as error:
        for came_from, went_to in reversed(done):
            move(went_to, came_from)
        if not isinstance(error, PermissionError):
            raise
        kept = folder / f"new-{slug(place.kind)}-{new.request[:8]}"
        shutil.copytree(staging, kept, ignore=shutil.ignore_patterns(EARLIER), dirs_exist_ok=True)
        raise held_open(folder / source.name, kept) from None
    if displaced and not is_replaced:
        log.info(f"The earlier {', '.join(file.name for file in displaced)} moved to {aside}")


def _displaced(place: Place, old: _Receipt | None, new: _Receipt) -> list[Path]:
    """All of the output that is there, so that the files of two are never mixed."""
    names = {*new.files, *(old.files if old else ())}
    # Without a receipt, task_3.mp4 is taken to belong with task_1.gif.
    series = set() if old or place.is_typed else set(map(_series, new.files))
    present = sorted(file for file in place.folder.iterdir() if file.is_file())
    return [file for file in present if file.name in names or _series(file.name) in series]


def _covers(receipt: _Receipt, files: list[Path]) -> bool:
    return all(file.name in receipt.files for file in files)


def _series(name: str) -> str:
    return re.sub(r"_\d+\.\w+$", "_", name)


def _receipt_name(place: Place) -> str:
    return f".{slug(place.kind)}.receipt"


def _read_receipt(file: Path) -> _Receipt | None:
    try:
        return _Receipt.model_validate_json(file.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def _short(value: object) -> object:
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
