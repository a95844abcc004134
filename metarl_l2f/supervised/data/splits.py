"""Which classes are for training, validation and test: from lists, or by a fixed rule."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from metarl_l2f.errors import UserError
from metarl_l2f.streams import SPLITS, Split
from metarl_l2f.supervised.data.classes import ImageClass, folded, normal

SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
LIST_SUFFIXES = (".txt", ".csv")
HEADERS = {"class", "classes", "label", "labels", "name", "class_name"}
HELD_OUT_SHARE, USUAL_WAYS = 0.2, 5


def is_split_list(file: Path) -> bool:
    return file.suffix.lower() in LIST_SUFFIXES and file.stem.lower() in SPLIT_NAMES


def split_lists(files: Iterable[Path]) -> dict[Split, Path]:
    """The lists in the highest folder that has any."""
    lists = [file for file in files if is_split_list(file)]
    depth = min((len(file.parts) for file in lists), default=0)
    lists = [file for file in lists if len(file.parts) == depth]
    if len(folders := sorted({str(file.parent) for file in lists})) > 1:
        raise UserError(
            f"There are split files in {' and '.join(folders)}. Choose one with task.splits=DIR."
        )
    found = {SPLIT_NAMES[file.stem.lower()]: file for file in lists}
    return {split: found[split] for split in SPLITS if split in found}


def read_rows(file: Path) -> list[list[str]]:
    """The cells of each line that has any. Spreadsheets separate them in three ways."""
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
        lines = [line for line in lines if not re.fullmatch("sep=.", line)]  # a hint for Excel
        first = next((line for line in lines if line.strip()), "")
        rows = list(csv.reader(lines, delimiter=max(",;\t", key=first.count)))
    except (UnicodeDecodeError, csv.Error) as error:
        raise UserError(f"{file} cannot be read ({error}). Save it as UTF-8 text or CSV.") from None
    return [[cell.strip() for cell in row] for row in rows if "".join(row).strip()]


def by_lists(classes: Iterable[ImageClass], lists: dict[Split, Path]) -> Iterator[ImageClass]:
    """The listed classes. A line names one in its first cell, or as a whole if it has commas."""
    known = {normal(one.name): one for one in classes}
    # Case counts only where it tells two classes apart, as it does for letters.
    spelled = {folded(name): name for name in known}
    for split, file in lists.items():
        listed = set()
        for number, row in enumerate(read_rows(file)):
            # Vinyals' Omniglot lists name each rotation.
            cells = [re.sub(r"/rot\d+$", "", row[0]), ", ".join(row), ",".join(row)]
            names = [name for name in map(normal, cells) if name in known]
            if names := names or [spelled[name] for name in map(folded, cells) if name in spelled]:
                listed.add(names[0])
            elif number or folded(row[0]) not in HEADERS:
                raise UserError(
                    f"{file} lists the class '{row[0]}', but there are no images of it. "
                    "Correct or remove that line."
                )
        yield from (one._replace(split=split) for name, one in known.items() if name in listed)


def by_fixed_rule(classes: Sequence[ImageClass]) -> list[ImageClass]:
    """The last fifth tests and the fifth before it validates: five each at least, up to a third."""
    count = len(classes)
    held_out = max(round(HELD_OUT_SHARE * count), min(USUAL_WAYS, count // 3))
    splits: list[Split] = ["train"] * (count - 2 * held_out)
    splits += ["validation"] * held_out
    splits += ["test"] * held_out
    return [one._replace(split=split) for one, split in zip(classes, splits, strict=True)]


def disjoint(classes: Iterable[ImageClass]) -> Iterator[ImageClass]:
    seen: dict[str, Split | None] = {}
    for one in classes:
        if (first := seen.setdefault(normal(one.name), one.split)) != one.split:
            raise UserError(
                f"The class '{one.name}' is in both the {first} and the {one.split} split. "
                "Few-shot splits share no class: keep it in one."
            )
        yield one
