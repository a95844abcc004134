"""Tables as people type them and as spreadsheets save them."""

import csv
import re
from pathlib import Path

from metarl_l2f.common.errors import UserError

SEPARATOR_HINT = re.compile(r'"?sep=(.)"?[,;\t]*')
# A header may stand this far down, under a title.
TITLE_ROWS = 5


def read_rows(file: Path) -> list[list[str]]:
    """The cells of each line that has any. Spreadsheets separate them in three ways."""
    try:
        lines = list(filter(str.strip, file.read_text(encoding="utf-8-sig").splitlines(True)))
        if lines and (hint := SEPARATOR_HINT.fullmatch(lines[0].rstrip("\n"))):
            lines, delimiter = lines[1:], hint[1]
        else:
            top = lines[: 2 * TITLE_ROWS]
            delimiter = max(",;\t", key=lambda sign: sum(sign in line for line in top))
        rows = list(csv.reader(lines, delimiter=delimiter))
    except (UnicodeDecodeError, csv.Error) as error:
        raise UserError(f"{file} cannot be read ({error}). Save it as UTF-8 text or CSV.") from None
    return [[cell.strip() for cell in row] for row in rows if "".join(row).strip()]
