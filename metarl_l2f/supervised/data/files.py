"""Finding a set's files, and unpacking its archives."""

import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from metarl_l2f.common.errors import UserError
from metarl_l2f.supervised.data.classes import folded

# Pillow cannot read HEIC. It is listed so that such a photo is named in an error, not passed over.
IMAGE_SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".heic", ".jfif", ".jpeg", ".jpg"),
    *(".pbm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
)
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
HIDDEN_PREFIXES = (".", "__MACOSX", "@eaDir")


def is_image(file: Path) -> bool:
    return file.name.lower().endswith(IMAGE_SUFFIXES)


def is_archive(file: Path) -> bool:
    return file.name.lower().endswith(ARCHIVE_SUFFIXES)


def visible_files(path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """A file, or those below a folder, in an order that is the same on every system."""
    if not path.is_dir():
        yield path
        return
    if (real := path.resolve()) in above:  # a link back up the tree
        return
    with os.scandir(path) as listing:
        entries = sorted(listing, key=lambda entry: (folded(entry.name), entry.name))
    for entry in entries:
        if entry.name.startswith(HIDDEN_PREFIXES):
            continue
        if entry.is_dir():
            yield from visible_files(path / entry.name, (*above, real))
        else:
            yield path / entry.name


def unpack(archive: Path, folder: Path) -> None:
    """Nothing lands outside the folder: zip cleans its names, and of a tar only content is read."""
    try:
        if archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as opened:
                opened.extractall(folder)
        else:
            _untar(archive, folder)
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, KeyError) as error:
        raise UserError(f"{archive} is damaged ({error}). Download it again.") from None


def _untar(archive: Path, folder: Path) -> None:
    """tarfile's own filters need Python 3.11.4. A link to another member becomes a copy of it."""
    inside = folder.resolve()
    with tarfile.open(archive) as opened:
        for member in opened:
            target = (inside / member.name.lstrip("/")).resolve()
            linked = (target.parent / member.linkname).resolve() if member.issym() else target
            if not (target.is_relative_to(inside) and linked.is_relative_to(inside)):
                raise UserError(
                    f"{archive} would write outside its folder, or link there ({member.name}). "
                    "Get it from a trusted source."
                )
            if content := opened.extractfile(member):
                target.parent.mkdir(parents=True, exist_ok=True)
                with content, target.open("wb") as file:
                    shutil.copyfileobj(content, file)
