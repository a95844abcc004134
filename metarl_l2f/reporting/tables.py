"""One table in several formats. Text stays text in each: nothing in a cell is interpreted."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import rich.box
import rich.table
from rich.text import Text

LATEX_WORDS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's \\, a bare bracket would be read as a length
    "]": "{]}",
    "*": "{*}",
    # pdfLaTeX has none of these as text.
    **{"²": r"\textsuperscript{2}", "γ": r"$\gamma$", "λ": r"$\lambda$", "α": r"$\alpha$"},
    **{character: "\\" + character for character in "&%$#_{}"},
}
STAGE_TITLE = re.compile(r"step \d+|\d+ episodes? used")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Table:
    """Rows are mappings from column to value. A row may lack columns."""

    def __init__(self, rows: Sequence[Mapping[str, Any]]) -> None:
        self._columns = _columns_of(rows)
        # Methods have their stages at different numbers of episodes, which are put in order.
        stages = [column for column in self._columns if STAGE_TITLE.fullmatch(str(column))]
        first = self._columns.index(stages[0]) if stages else 0
        self._columns = [column for column in self._columns if column not in stages]
        self._columns[first:first] = sorted(stages, key=lambda title: int(re.sub(r"\D", "", title)))
        self._rows: list[list[Any]] = [
            [row.get(column) for column in self._columns] for row in rows
        ]

    def csv(self) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            [_no_formula(cell) for cell in row] for row in [self._columns, *self._rows]
        )
        return text.getvalue()

    def markdown(self) -> str:
        header, *rows = [[markdown_text(cell) for cell in row] for row in self._texts()]
        lines = [header, ["---"] * len(header), *rows]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def latex(self) -> str:
        escapes = str.maketrans(LATEX_WORDS)
        header, *rows = [
            " & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in self._texts()
        ]
        begin = rf"\begin{{tabular}}{{l{'r' * (len(self._columns) - 1)}}}"
        lines = [begin, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
        return "\n".join(lines) + "\n"

    def rich(self) -> rich.table.Table:
        header, *rows = self._texts()
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD)
        for index, column in enumerate(header):
            table.add_column(Text(column), justify="right" if index else "left", overflow="fold")
        for row in rows:
            table.add_row(*map(Text, row))
        return table

    def _texts(self) -> list[list[str]]:
        return [
            ["" if cell is None else " ".join(str(cell).split()) for cell in row]
            for row in [self._columns, *self._rows]
        ]


def latex_comments(*lines: str) -> str:
    return "".join(f"% {' '.join(line.split())}\n" for line in lines)


def stage_title(step: int, episodes: int | None) -> str:
    """RL's methods share one axis, the episodes of a task that they have used."""
    return f"step {step}" if episodes is None else f"{episodes} episode{'s' * (episodes != 1)} used"


def markdown_text(text: str) -> str:
    # An underscore inside a word and brackets without a link after them are already plain.
    return re.sub(r"[\\`*|<>&~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])\(", r"\\\g<0>", text)


def _columns_of(rows: Sequence[Mapping[str, Any]]) -> list[Any]:
    """A column that earlier rows lack goes before the next one of its own row that they have."""
    columns: list[Any] = []
    for own in dict.fromkeys(map(tuple, rows)):
        place = len(columns)
        for column in reversed(own):
            if column in columns:
                place = columns.index(column)
            else:
                columns.insert(place, column)
    return columns


def _no_formula(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
