"""Decoding a set once, into a file of pixels that runs map into memory."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np
import platformdirs
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from metarl_l2f.errors import UserError
from metarl_l2f.machine import allowed_cpus
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.streams import SPLITS, Split
from metarl_l2f.supervised.data.classes import ImageClass, Rows
from metarl_l2f.supervised.data.decoding import decode
from metarl_l2f.supervised.tasks.config import ImageSettings

# Raise it when the same files would give other pixels or classes.
READER_VERSION = 1


class ImageSet(NamedTuple):
    pixels: NDArray[np.uint8]
    """[image, y, x, channel]"""
    classes: dict[Split, list[Rows]]
    digest: str
    """Of the pixels and their classes."""

    def provenance(self, published_images: int | None) -> dict[str, Any]:
        return {
            "classes": {split: len(found) for split, found in self.classes.items()},
            "images": len(self.pixels),
            "published_images": published_images,
            "sha256": self.digest,
        }


def cached(
    settings: ImageSettings,
    sources: Sequence[Path],
    read: Callable[[Path], Iterable[ImageClass]],
    **choices: object,
) -> ImageSet:
    """The set, decoded anew if a source has changed.

    `read` gets a folder for temporary files. `choices` are whatever else decides what it reads.
    """
    recipe = settings.model_dump(include={"name", "root", "splits", "image_size", "channels"})
    recipe |= choices
    parent = Path(settings.cache or platformdirs.user_cache_path("metarl-l2f") / "images")
    folder = parent / f"{settings.name}-{_hash(recipe)[:16]}"
    fingerprint = _hash([READER_VERSION, *map(_signature, sources)])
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


def _build(
    folder: Path, read: Callable[[Path], Iterable[ImageClass]], settings: ImageSettings
) -> dict[str, Any]:
    scratch = folder / "scratch"
    shutil.rmtree(scratch, ignore_errors=True)  # of a killed process
    scratch.mkdir()
    classes: dict[Any, list[Rows]] = {split: [] for split in SPLITS}
    digest, images = hashlib.sha256(), 0
    try:
        with (scratch / "pixels").open("wb") as file, ThreadPoolExecutor(allowed_cpus()) as pool:
            for one in _with_progress(read(scratch / "unpacked")):
                to_pixels = partial(
                    decode, size=settings.image_size, channels=settings.channels, owner=one.name
                )
                content = b"".join(pixels.tobytes() for pixels in pool.map(to_pixels, one.pictures))
                file.write(content)
                digest.update(f"{one.split} {len(one.pictures)}".encode() + content)
                classes[one.split].append(Rows(one.name, images, len(one.pictures)))
                images += len(one.pictures)
            file.flush()
            os.fsync(file.fileno())
        (folder / "index.json").unlink(missing_ok=True)
        # Replaced and never rewritten, so a run that has the old pixels mapped keeps them.
        (scratch / "pixels").replace(folder / "pixels")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return {"classes": classes, "images": images, "digest": digest.hexdigest()}


def _with_progress(classes: Iterable[ImageClass]) -> Iterable[ImageClass]:
    """A large set takes minutes, so a terminal shows that something is happening."""
    console = Console(stderr=True)
    is_hidden = not console.is_interactive
    return track(classes, "Decoding images", console=console, transient=True, disable=is_hidden)


def _open(folder: Path, index: dict[str, Any], settings: ImageSettings) -> ImageSet:
    shape = (index["images"], settings.image_size, settings.image_size, settings.channels)
    pixels = np.asarray(np.memmap(folder / "pixels", np.uint8, "r", shape=shape))
    classes = {split: [Rows(*rows) for rows in index["classes"][split]] for split in SPLITS}
    return ImageSet(pixels, classes, index["digest"])


def _signature(file: Path) -> tuple[str, int, int, int]:
    """With the time of the last change of status, which copying over a file cannot put back."""
    status = file.stat()
    return str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _hash(values: Any) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()
