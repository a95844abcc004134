"""Sets that come as image files: a folder for each class, or tables of file names and labels."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from metarl_l2f.errors import UserError
from metarl_l2f.streams import Split
from metarl_l2f.supervised.data.classes import ImageClass, folded, normal
from metarl_l2f.supervised.data.splits import SPLIT_NAMES, read_rows

FILE_COLUMNS, LABEL_COLUMNS = {"filename", "file", "image", "path"}, {"label", "class"}

Parts = tuple[str, ...]


def class_folders(images: Sequence[Path]) -> list[ImageClass]:
    """Classes lie at the depth of most folders of images, and are named by their path.

    A folder below a class belongs to it. An image above the classes, such as a cover, is stray.
    """
    if not (by_folder := _by_folder(images)):
        return []
    depths = Counter(map(len, by_folder))
    depth = max(sorted(depths), key=depths.__getitem__)
    parents = {folder[:end] for folder in by_folder for end in range(min(depth, len(folder)))}
    classes: dict[Parts, list[Path]] = defaultdict(list)
    for folder, files in by_folder.items():
        if folder not in parents:
            classes[folder[:depth]] += files
    shared = len(Path(os.path.commonpath([Path(*folder).parent for folder in classes])).parts)
    return [ImageClass("/".join(folder[shared:]), files) for folder, files in classes.items()]


def leaf_folders(images: Sequence[Path]) -> list[ImageClass]:
    """The folders without others of images below them, at any depth and under their full paths."""
    by_folder = _by_folder(images)
    parents = {folder[:end] for folder in by_folder for end in range(len(folder))}
    return [ImageClass("/".join(one), by_folder[one]) for one in by_folder if one not in parents]


def split_folders(classes: Sequence[ImageClass]) -> list[ImageClass]:
    """Those of the classes that lie in folders such as train/, which give their split."""
    placed = []
    for one in classes:
        top, _, name = one.name.partition("/")
        if name and top.lower() in SPLIT_NAMES:
            placed.append(ImageClass(name, one.pictures, SPLIT_NAMES[top.lower()]))
    return placed


def is_label_table(file: Path) -> bool:
    header = {cell.lower() for row in read_rows(file)[:1] for cell in row}
    return bool(header & FILE_COLUMNS and header & LABEL_COLUMNS)


def label_tables(images: Sequence[Path], tables: dict[Split, Path]) -> Iterator[ImageClass]:
    """Ravi and Larochelle's layout: a row of `filename,label` for each image."""
    by_name = defaultdict(list)
    for image in images:
        by_name[folded(image.name)].append(image)
    labels: dict[Path, str] = {}
    for split, table in tables.items():
        by_label: dict[str, set[Path]] = defaultdict(set)
        for name, label in _labelled(table):
            ending = f"/{folded(name).removeprefix('./')}"
            matches = by_name[ending.rpartition("/")[2]]
            matches = [one for one in matches if f"/{folded(str(one))}".endswith(ending)]
            if len(matches) != 1:
                problem = "several images have that name" if matches else "there is no such image"
                raise UserError(f"{table} lists {name}, but {problem}. Correct or remove that row.")
            if (first := labels.setdefault(matches[0], label)) != label:
                raise UserError(
                    f"{table} labels {name} '{label}', but it is also '{first}'. Keep one."
                )
            by_label[label].add(matches[0])
        for label in sorted(by_label):
            yield ImageClass(label, sorted(by_label[label]), split)


def _by_folder(images: Sequence[Path]) -> dict[Parts, list[Path]]:
    by_folder = defaultdict(list)
    for image in images:
        by_folder[image.parts[:-1]].append(image)
    return by_folder


def _labelled(table: Path) -> Iterator[tuple[str, str]]:
    if not is_label_table(table):
        raise UserError(f"{table} lacks the header filename,label that the other splits have.")
    header, *rows = read_rows(table)
    name, label = (
        next(column for column, cell in enumerate(header) if cell.lower() in names)
        for names in (FILE_COLUMNS, LABEL_COLUMNS)
    )
    for row in rows:
        if len(row) <= max(name, label) or not (row[name] and row[label]):
            raise UserError(f"The row {','.join(row)} of {table} needs a file name and a label.")
        yield row[name], normal(row[label])
