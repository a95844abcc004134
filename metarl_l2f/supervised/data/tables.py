"""Lists of classes and tables of labels, as people type them and as spreadsheets save them."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.spreadsheets import TITLE_ROWS, read_rows
from metarl_l2f.common.streams import Split
from metarl_l2f.supervised.data.classes import ImageClass, folded, normal

FILE_COLUMNS, LABEL_COLUMNS = {"filename", "file", "image", "path"}, {"label", "class"}
CLASS_HEADERS = {"class", "classes", "label", "labels", "name", "class_name"}


def listed_classes(file: Path, names: Sequence[str]) -> set[str]:
    """Those of the normal `names` that a file lists: one on each line, or several."""
    # Case counts only where it tells two classes apart, as it does for letters.
    known = {folded(name): name for name in names} | {name: name for name in names}

    def lookup(cell: str) -> str | None:
        cell = re.sub(r"/rot\d+$", "", cell)  # Vinyals' Omniglot lists name each rotation
        return known.get(normal(cell)) or known.get(folded(cell))

    rows = _from_class_column(read_rows(file))
    title = _title_rows(rows, known)
    listed = set()
    for row in rows[title:]:
        if whole := lookup(", ".join(row)) or lookup(",".join(row)):
            listed.add(whole)
            continue
        others = [cell for cell in row[1:] if cell]
        # Beside a class, a table's further columns hold such things as its number.
        is_table = len(rows) - title > 1 and all(map(str.isdigit, others))
        for cell in [row[0], *(others if not is_table and any(map(lookup, others)) else ())]:
            if not (name := lookup(cell)):
                raise UserError(
                    f"{file} lists the class '{cell}', but there are no images of it. "
                    "Correct or remove that line."
                )
            listed.add(name)
    return listed


def is_label_table(file: Path) -> bool:
    return _header_row(read_rows(file)) is not None


def label_tables(images: Sequence[Path], tables: dict[Split, Path]) -> Iterator[ImageClass]:
    """Ravi and Larochelle's layout: a row of `filename,label` for each image."""
    by_ending: dict[str, list[Path]] = defaultdict(list)
    for image in images:
        parts = folded(str(image)).split("/")
        for start in range(len(parts)):
            by_ending["/".join(parts[start:])].append(image)
    labels: dict[Path, str] = {}
    for split, table in tables.items():
        by_label: dict[str, set[Path]] = defaultdict(set)
        for name, label in _labelled(table):
            matches = by_ending.get(folded(name).removeprefix("./"), ())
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


def _from_class_column(rows: list[list[str]]) -> list[list[str]]:
    """Of a table whose header names its classes' column, that column alone."""
    for number, row in enumerate(rows[:TITLE_ROWS]):
        named = [column for column, cell in enumerate(row) if folded(cell) in CLASS_HEADERS]
        if named and sum(map(bool, row)) > 1:
            return [own[named[0] :][:1] or [""] for own in rows[number + 1 :]]
    return rows


def _title_rows(rows: list[list[str]], known: Container[str]) -> int:
    """How many rows of titles and headers stand above a list's classes."""
    count = 0
    for number, row in enumerate(rows[:TITLE_ROWS], start=1):
        if any(folded(text) in known for text in (row[0], ", ".join(row), ",".join(row))):
            break
        is_title = re.match(
            r"#|.*\b(train(ing)?|val(id(ation)?)?|test|split|classes)\b", row[0], re.I
        )
        if is_title or folded(row[0]) in CLASS_HEADERS:
            count = number
    return count


def _header_row(rows: list[list[str]]) -> int | None:
    for number, row in enumerate(rows[:TITLE_ROWS]):
        cells = set(map(str.lower, row))
        if cells & FILE_COLUMNS and cells & LABEL_COLUMNS:
            return number
    return None


def _labelled(table: Path) -> Iterator[tuple[str, str]]:
    rows = read_rows(table)
    if (header := _header_row(rows)) is None:
        raise UserError(f"{table} lacks the header filename,label that the other splits have.")
    name, label = (
        next(column for column, cell in enumerate(rows[header]) if cell.lower() in names)
        for names in (FILE_COLUMNS, LABEL_COLUMNS)
    )
    for row in rows[header + 1 :]:
        if len(row) <= max(name, label) or not (row[name] and row[label]):
            raise UserError(f"The row {','.join(row)} of {table} needs a file name and a label.")
        yield row[name], normal(row[label])
