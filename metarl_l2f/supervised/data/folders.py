"""Finding the classes among folders of images."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from metarl_l2f.supervised.data.classes import ImageClass, Layout, some
from metarl_l2f.supervised.data.splits import note_left_out

PREVIEWS = re.compile(r"[\W_]*(thumb(nail)?s?|previews?)[\W_]*", re.IGNORECASE)

Parts = tuple[str, ...]


def class_folders(images: Sequence[Path], layout: Layout) -> list[ImageClass]:
    """A class is a folder of images, at any depth, and is named by its path.

    A folder below a class belongs to it, unless it holds thumbnails. A few images above several
    classes, such as a cover, are stray.
    """
    if not (by_folder := _by_folder(images)):
        return []
    top = Path(os.path.commonpath([Path(*folder) for folder in by_folder])).parts
    previews = [
        folder
        for folder in by_folder
        if PREVIEWS.fullmatch(folder[-1]) and folder[:-1] in by_folder and folder[:-1] != top
    ]
    for folder in previews:
        del by_folder[folder]
    covers = _folders_of_classes(by_folder, top)

    classes: dict[Parts, list[Path]] = defaultdict(list)
    for folder, files in by_folder.items():
        if folder not in covers:
            above = (folder[:end] for end in range(len(top), len(folder) + 1))
            classes[next(one for one in above if one in by_folder and one not in covers)] += files
    shared = len(Path(os.path.commonpath([Path(*folder).parent for folder in classes])).parts)
    names = {folder: "/".join(folder[shared:]) for folder in classes}

    note_left_out(
        layout, ["/".join(one[len(top) :]) for one in previews], "folder(s) of thumbnails"
    )
    strays = [file.name for folder in covers for file in by_folder[folder]]
    note_left_out(layout, strays, "image(s) above the classes")
    least = min(map(len, classes))
    if deeper := [name for folder, name in names.items() if len(folder) > least]:
        layout.notes.append(
            f"The classes lie at mixed depths, and each of these counts as one: {some(deeper)}. "
            "If several are parts of one class, move their images into its folder."
        )
    return [ImageClass(names[folder], files) for folder, files in classes.items()]


def leaf_folders(images: Sequence[Path]) -> list[ImageClass]:
    """The folders without others of images below them, at any depth and under their full paths."""
    by_folder = _by_folder(images)
    parents = {folder[:end] for folder in by_folder for end in range(len(folder))}
    return [ImageClass("/".join(one), by_folder[one]) for one in by_folder if one not in parents]


def _folders_of_classes(by_folder: dict[Parts, list[Path]], top: Parts) -> list[Parts]:
    """Those that have images of their own, but are no class."""
    below: dict[Parts, list[int]] = defaultdict(list)
    for folder, files in by_folder.items():
        for end in range(len(top), len(folder)):
            below[folder[:end]].append(len(files))
    return [
        folder
        for folder, sizes in below.items()
        if (own := len(by_folder.get(folder, ())))
        and (folder == top or (len(sizes) > 1 and (own < len(sizes) or 2 * own <= median(sizes))))
    ]


def _by_folder(images: Sequence[Path]) -> dict[Parts, list[Path]]:
    by_folder = defaultdict(list)
    for image in images:
        by_folder[image.parts[:-1]].append(image)
    return dict(by_folder)
