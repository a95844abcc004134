"""Decoding a set once, into a file of pixels that runs map into memory."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import filelock
import numpy as np
import platformdirs
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.machine import allowed_cpus
from metarl_l2f.common.streams import SPLITS, Split
from metarl_l2f.runs.files import move, write_atomically
from metarl_l2f.runs.hashing import digest
from metarl_l2f.supervised.data.classes import ImageClass, Layout, Picture, Rows
from metarl_l2f.supervised.data.decoding import Decoded, Levels, decode, exposure_of
from metarl_l2f.supervised.task_settings import ImageSettings

# Raise it when the same files would give other pixels or classes.
READER_VERSION = 2

Reader = Callable[[Path, Layout], Iterable[ImageClass]]
"""Gets a folder for temporary files, and a layout to fill in."""


class ImageSet(NamedTuple):
    pixels: NDArray[np.uint8]
    """[image, y, x, channel]"""
    classes: dict[Split, list[Rows]]
    digest: str
    """Of the pixels and their classes."""
    fingerprints: NDArray[np.int64]
    """[image]"""
    layout: Layout

    def provenance(self, published_images: int | None) -> dict[str, Any]:
        return {
            "classes": {split: len(found) for split, found in self.classes.items()},
            "images": len(self.pixels),
            "published_images": published_images,
            "sha256": self.digest,
        }


def cached(
    settings: ImageSettings, sources: Sequence[Path], read: Reader, **choices: object
) -> ImageSet:
    """The set, decoded anew if a source has changed. `choices` also decide what `read` reads."""
    recipe = settings.model_dump(include={"name", "root", "splits", "image_size", "channels"})
    recipe |= choices
    parent = Path(settings.cache or platformdirs.user_cache_path("metarl-l2f") / "images")
    folder = parent / f"{settings.name}-{digest(recipe)[:16]}"
    fingerprint = digest([READER_VERSION, *map(_signature, sources)])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / "lock"):
            with suppress(OSError, ValueError, LookupError, TypeError):  # absent or damaged
                index = json.loads((folder / "index.json").read_bytes())
                if index["fingerprint"] == fingerprint:
                    return _open(folder, index, settings)
            index = _build(folder, read, settings) | {"fingerprint": fingerprint}
            write_atomically(folder / "index.json", json.dumps(index))
            return _open(folder, index, settings)
    except OSError as error:
        raise UserError(
            f"Cannot decode {settings.root} into {folder}: {error}. "
            "Check both, or choose a writable folder with room, as task.cache=DIR."
        ) from None


def _build(folder: Path, read: Reader, settings: ImageSettings) -> dict[str, Any]:
    scratch, layout = folder / "scratch", Layout()
    shutil.rmtree(scratch, ignore_errors=True)  # of a killed process
    scratch.mkdir()
    try:
        with (scratch / "pixels").open("w+b") as file:
            found = _with_progress(read(scratch / "unpacked", layout))
            rows, fingerprints = _write_pixels(file, found, settings)
            hashed = _checked_digest(file, rows, settings)
            os.fsync(file.fileno())
        (folder / "index.json").unlink(missing_ok=True)
        write_atomically(folder / "fingerprints", np.array(fingerprints, np.int64).tobytes())
        # Replaced and never rewritten, so a run that has the old pixels mapped keeps them.
        move(scratch / "pixels", folder / "pixels")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    classes = {split: [one for own, one in rows if own == split] for split in SPLITS}
    return {
        "classes": classes,
        "images": len(fingerprints),
        "digest": hashed,
        "layout": asdict(layout),
    }


def _write_pixels(
    file: BinaryIO, classes: Iterable[ImageClass], settings: ImageSettings
) -> tuple[list[tuple[Split | None, Rows]], list[int]]:
    """Gives where each class lies, and each picture's fingerprint."""
    rows: list[tuple[Split | None, Rows]] = []
    fingerprints: list[int] = []
    deep: dict[int, tuple[Picture, Levels]] = {}
    read: Callable[..., Decoded] = partial(
        decode, size=settings.image_size, channels=settings.channels
    )
    with ThreadPoolExecutor(allowed_cpus()) as pool:
        for one in classes:
            rows.append((one.split, Rows(one.name, len(fingerprints), len(one.pictures))))
            decoded = pool.map(partial(read, owner=one.name), one.pictures)
            for picture, (pixels, fingerprint, levels) in zip(one.pictures, decoded, strict=True):
                if levels:
                    deep[len(fingerprints)] = picture, levels
                file.write(pixels.tobytes())
                fingerprints.append(fingerprint)
        # Deep pictures share one scale, which is known only now. Their fingerprints keep each
        # one's own, so that no other picture can change them.
        exposed = partial(read, exposure=exposure_of(levels for _, levels in deep.values()))
        for row, again in zip(deep, pool.map(exposed, [p for p, _ in deep.values()]), strict=True):
            file.seek(row * again.pixels.size)
            file.write(again.pixels.tobytes())
    return rows, fingerprints


def _checked_digest(
    file: BinaryIO, rows: Sequence[tuple[Split | None, Rows]], settings: ImageSettings
) -> str:
    file.seek(0)
    hashed, colours = hashlib.sha256(), set[bytes]()
    for split, one in rows:
        content = file.read(one.images * settings.image_size**2 * settings.channels)
        hashed.update(f"{split} {one.images}".encode() + content)
        if len(colours) < 2:
            pixels = np.frombuffer(content, np.uint8).reshape(-1, settings.channels)
            colours |= {pixels.min(0, initial=255).tobytes(), pixels.max(0, initial=0).tobytes()}
    if len(colours) == 1:
        raise UserError(
            f"Every picture of {settings.root} decodes to the same plain colour, so there is "
            "nothing to learn. Look at one, and save them as 8-bit PNG or JPEG."
        )
    return hashed.hexdigest()


def _with_progress(classes: Iterable[ImageClass]) -> Iterable[ImageClass]:
    """A large set takes minutes, so a terminal shows that something is happening."""
    console = Console(stderr=True)
    is_hidden = not console.is_interactive
    return track(classes, "Decoding images", console=console, transient=True, disable=is_hidden)


def _open(folder: Path, index: dict[str, Any], settings: ImageSettings) -> ImageSet:
    shape = (index["images"], settings.image_size, settings.image_size, settings.channels)
    pixels = np.asarray(np.memmap(folder / "pixels", np.uint8, "r", shape=shape))
    classes = {split: [Rows(*rows) for rows in index["classes"][split]] for split in SPLITS}
    fingerprints = np.fromfile(folder / "fingerprints", np.int64).reshape(len(pixels))
    return ImageSet(pixels, classes, index["digest"], fingerprints, Layout(**index["layout"]))


def _signature(file: Path) -> tuple[str, int, int, int]:
    """With the time of the last change of status, which copying over a file cannot put back."""
    status = file.stat()
    return str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns
