"""From `task.*` to an image set: finding its files and recognising their layout."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.streams import SPLITS, Split
from metarl_l2f.supervised.data import arrays, folders, splits, tables
from metarl_l2f.supervised.data.cache import ImageSet, cached
from metarl_l2f.supervised.data.classes import ImageClass, Layout, Picture, some
from metarl_l2f.supervised.data.downloading import download, how_to_fetch
from metarl_l2f.supervised.data.files import is_archive, is_image, unpack, visible_files
from metarl_l2f.supervised.data.published import PUBLISHED, Published
from metarl_l2f.supervised.task_settings import ImageSettings

TABLE_SUFFIXES = arrays.ARRAY_SUFFIXES + splits.LIST_SUFFIXES


def load_images(settings: ImageSettings) -> ImageSet:
    published = PUBLISHED.get(settings.name)
    if settings.download and not published:
        raise UserError(f"task={settings.name} has nothing to download. Leave task.download out.")
    if settings.download and published and settings.root:
        download(published.downloads, Path(settings.root))
    if not (settings.root and Path(settings.root).exists()):
        raise _not_found(settings)

    root = Path(settings.root)
    files = [file for place in _places(root, published) for file in _sources(place, published)]
    lists = {}
    if settings.splits and not (lists := splits.split_lists(visible_files(Path(settings.splits)))):
        raise UserError(
            f"task.splits={settings.splits} has no train, val or test file, as .txt or .csv."
        )
    images = cached(settings, [*files, *lists.values()], partial(_read, settings, files, lists))
    if published and not lists:
        _check_class_counts(images, settings, published)
    return images


def published_size(name: str) -> int | None:
    return PUBLISHED[name].images if name in PUBLISHED else None


def _places(root: Path, published: Published | None) -> list[Path]:
    """A root may hold several sets. Then only the folders named after this one are read."""
    named = [one for one in root.glob("*") if one.is_dir() and _is_named(one, published)]
    return sorted(named) or [root]


def _sources(place: Path, published: Published | None) -> list[Path]:
    return [
        file
        for file in visible_files(place)
        if is_image(file)
        or is_archive(file)
        or file.suffix.lower() in TABLE_SUFFIXES
        or file.name in arrays.CIFAR_PICKLES
        if not (published and _is_of_another_set(file, place, published))
    ]


def _is_of_another_set(file: Path, place: Path, published: Published) -> bool:
    """By its top folder, or a table's own name. A set with a rule of its own picks its images."""
    names = list(file.relative_to(place).parts[:1])
    if not is_image(file):
        names.append(file.name)
    elif published.place:
        return False
    return any(_names_another_set(name, published) for name in names)


@functools.lru_cache(maxsize=1024)
def _names_another_set(name: str, published: Published) -> bool:
    is_any = any(_is_named(Path(name), other) for other in PUBLISHED.values())
    return is_any and not _is_named(Path(name), published)


def _check_class_counts(images: ImageSet, settings: ImageSettings, published: Published) -> None:
    counts = tuple(len(images.classes[split]) for split in SPLITS)
    if counts == published.classes:
        return
    found = "{}, {} and {} classes for training, validation and test".format(
        *counts
    ) + ", where the published set has {}, {} and {}".format(*published.classes)
    if any(count > most for count, most in zip(counts, published.classes, strict=True)):
        raise UserError(
            f"task.root={settings.root} is not {settings.name}: it has {found}. Give that set's "
            "own files, or use task=folder for any other."
        )
    images.layout.notes.append(f"This is a part of {settings.name}: it has {found}.")


def _read(
    settings: ImageSettings,
    files: list[Path],
    lists: dict[Split, Path],
    scratch: Path,
    layout: Layout,
) -> Iterator[ImageClass]:
    """Archives are unpacked only if the loose files hold no set."""
    published, is_empty = PUBLISHED.get(settings.name), True
    for one in splits.disjoint(_classes(published, files, lists, layout)):
        is_empty = False
        yield one
    if is_empty and (archives := [file for file in files if is_archive(file)]):
        for archive in [one for one in archives if _is_named(one, published)] or archives:
            unpack(archive, scratch)
        loose = [file for file in files if splits.is_split_list(file)]
        unpacked = [file for file in _sources(scratch, published) if not is_archive(file)]
        yield from _read(settings, loose + unpacked, lists, scratch, layout)
    elif is_empty:
        raise _not_found(settings)


def _classes(
    published: Published | None, files: Sequence[Path], lists: dict[Split, Path], layout: Layout
) -> Iterable[ImageClass]:
    """The classes with their splits. `lists` are the user's choice, and overrule the set's own."""
    images = [file for file in files if is_image(file)]
    others = [file for file in files if not is_image(file)]
    # Beside a user's own images, a pickle is a stray file.
    if (published or not images) and (by_split := arrays.split_array_files(others)):
        layout.split_by = _the_files(lists or by_split)
        read = arrays.read_split_arrays(by_split)
        return splits.by_lists(read, lists, layout) if lists else read
    if published and published.place:
        layout.split_by = "the published lists"
        placed = _placed(arrays.read_cifar(others) or folders.leaf_folders(images), published)
        return _listed(placed, images, lists, layout)

    found = folders.class_folders(images, layout)
    if in_split_folders := splits.by_folders(found, layout):
        return _listed(in_split_folders, images, lists, layout)
    if len(found) > 1:  # so is a test.txt among a class's images
        inside = {
            picture.parent for one in found for picture in one.pictures if isinstance(picture, Path)
        }
        others = [file for file in others if file.parent not in inside]
    if lists := lists or splits.split_lists(others):
        return _listed(found, images, lists, layout)
    if published and len(found) > 1:
        raise UserError(
            "These classes have no split folders or split files, which the published split needs. "
            "Give them as task.splits=DIR, or use task=folder for a split by a fixed rule."
        )
    unread = [file.name for file in others if splits.is_split_list(file)]
    splits.note_left_out(
        layout, unread, "file(s) named like a split, without one for another split"
    )
    return splits.by_fixed_rule(found, layout) if len(found) > 1 else []


def _listed(
    classes: list[ImageClass], images: Sequence[Path], lists: dict[Split, Path], layout: Layout
) -> Iterable[ImageClass]:
    if not (classes and lists):
        return classes
    layout.split_by = _the_files(lists)
    if not any(map(tables.is_label_table, lists.values())):
        return splits.by_lists(classes, lists, layout)
    labelled = list(tables.label_tables(images, lists))
    used = {picture for one in labelled for picture in one.pictures if isinstance(picture, Path)}
    layout.notes.clear()  # they are of folders, which a table overrules
    unlabelled = [image.name for image in images if image not in used]
    splits.note_left_out(layout, unlabelled, "image(s) in none of those files")
    return labelled


def _the_files(files: dict[Split, Path]) -> str:
    return f"the files {some(file.name for file in files.values())}"


def _placed(classes: Iterable[ImageClass], published: Published) -> list[ImageClass]:
    """Under the set's own split. A second copy of a class, as libraries make, is passed over."""
    assert published.place
    largest: dict[tuple[str, Split], Sequence[Picture]] = {}
    for one in classes:
        if place := published.place(one.name):
            largest[place] = max(largest.get(place, ()), one.pictures, key=len)
    if all(split == "train" for _, split in largest):
        return []  # nothing that marks them as this set's
    return [ImageClass(name, largest[name, split], split) for name, split in sorted(largest)]


def _is_named(path: Path, published: Published | None) -> bool:
    if published is None:
        return False
    is_download = path.name in (one.file for one in published.downloads)
    return is_download or bool(re.match(published.pattern, path.name, re.IGNORECASE))


def _not_found(settings: ImageSettings) -> UserError:
    if settings.root is None:
        problem = f"task={settings.name} needs its images. Add task.root=DIR."
    elif Path(settings.root).exists():
        problem = f"task.root={settings.root} holds no set that task={settings.name} can read."
    else:
        problem = f"task.root={settings.root} does not exist."
    if published := PUBLISHED.get(settings.name):
        fetch = how_to_fetch(published.downloads, settings.root or "DIR")
        return UserError(f"{problem} With task.download=true the set is fetched there.\n{fetch}")
    return UserError(f"{problem} Give a folder that has a folder of images for each class.")
