"""Returns that other software measured, from a CSV file."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

from metarl_l2f.common.errors import UserError, suggestion
from metarl_l2f.common.spreadsheets import TITLE_ROWS, read_rows
from metarl_l2f.experiments.comparison.groups import Group
from metarl_l2f.experiments.comparison.run_results import RlResult

COLUMNS = ("method", "seed", "episodes", "return")
# Rows that a spreadsheet adds, which would pass for a method or a seed.
SUMMARIES = ("total", "sum", "mean", "average", "avg", "median", "std", "sd")
MAX_BYTES = 20_000_000
UNNAMED = "an unnamed environment"


class OutsideResult(RlResult):
    """Nothing is known of how it was measured."""

    def remarks(self) -> dict[str, Any]:
        return dict.fromkeys(("split", "distribution", "checkpoint"), "unknown")


def outside_groups(file: Path, subjects: Sequence[str]) -> list[Group]:
    """`subjects` are the environments of the runs that it is set beside."""
    found: dict[tuple[str, str], dict[str, dict[int, float]]] = defaultdict(dict)
    for row in _rows(file):
        episodes, value = _number(file, row, "episodes"), _number(file, row, "return")
        if episodes < 0 or episodes % 1:
            raise UserError(f"{_place(file, row)} needs a count of episodes, from 0. Correct it.")
        seed = found[_subject(file, row, subjects), row["method"]].setdefault(row["seed"], {})
        if episodes in seed:
            raise UserError(
                f"{_place(file, row)} repeats a method, seed and count of episodes. Give one row "
                "for each, with the mean return over tasks."
            )
        seed[int(episodes)] = value
    groups = []
    for (subject, method), seeds in found.items():
        if len({frozenset(points) for points in seeds.values()}) > 1:
            raise UserError(
                f"In {file}, the seeds of {method} have different counts of episodes. "
                "Give each seed a row for every count."
            )
        runs = [
            OutsideResult(file, subject, number, {"settings": {}}, {}, [], _results(points))
            for number, points in enumerate(seeds.values())
        ]
        groups.append(Group(subject, f"{method} (from {file.name})", list(runs)))
    return groups


def _results(points: dict[int, float]) -> dict[str, Any]:
    return {"steps": [{"episodes": used, "mean": mean} for used, mean in sorted(points.items())]}


def _rows(file: Path) -> Iterator[dict[str, str]]:
    if file.stat().st_size > MAX_BYTES:
        raise UserError(f"{file} is over {MAX_BYTES // 10**6} MB. Give means over tasks.")
    rows = read_rows(file)
    for number, row in enumerate(rows[:TITLE_ROWS], start=1):
        if set(header := [cell.lower() for cell in row]) >= set(COLUMNS) and rows[number:]:
            break
    else:
        raise UserError(
            f"{file} needs a header with the columns {', '.join(COLUMNS)}, and rows below it."
        )
    for row in rows[number:]:
        cells = dict(zip(header, (normalize("NFC", cell) for cell in row), strict=False))
        if any(cells.get(key, "").lower() in SUMMARIES for key in ("method", "seed")):
            continue
        if any(row[len(header) :]) or not all(map(cells.get, COLUMNS)):
            raise UserError(
                f"The row {','.join(row)} of {file} does not have one cell for each column. "
                "Fill it in, and write numbers with a point, as 1234.5."
            )
        yield cells


def _number(file: Path, row: dict[str, str], column: str) -> float:
    try:
        if math.isfinite(value := float(row[column].replace("−", "-"))):
            return value
    except ValueError:
        pass
    raise UserError(
        f"{_place(file, row)} has '{row[column]}' under {column}. Write a number, as 1234.5."
    )


def _subject(file: Path, row: dict[str, str], subjects: Sequence[str]) -> str:
    if name := row.get("env"):
        if subjects and name not in subjects:
            raise UserError(
                f"{file} has the env '{name}', and no run has. {suggestion(name, subjects)}"
            )
        return name
    if len(subjects) > 1:
        raise UserError(f"Give {file} a column env, with one of: {', '.join(subjects)}.")
    return subjects[0] if subjects else UNNAMED


def _place(file: Path, row: dict[str, str]) -> str:
    return f"The row {','.join(row.values())} of {file}"
