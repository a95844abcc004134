"""Finding a set's files, and unpacking its archives."""

import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from metarl_l2f.errors import UserError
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
    """Nothing lands outside the folder: tar's data filter refuses, and zip cleans its names."""
    try:
        if archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as opened:
                opened.extractall(folder)
        else:
            shutil.unpack_archive(archive, folder, "tar", filter="data")
    except tarfile.FilterError as error:
        raise UserError(
            f"{archive} would write outside its folder ({error}). Get it from a trusted source."
        ) from None
    except (zipfile.BadZipFile, tarfile.TarError, shutil.ReadError, zlib.error, EOFError) as error:
        raise UserError(f"{archive} is damaged ({error}). Download it again.") from None
