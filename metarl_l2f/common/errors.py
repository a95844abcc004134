"""Errors that a user can fix. The commands print them without a traceback."""

import difflib
import sys
from collections.abc import Iterable
from importlib.util import find_spec


class UserError(Exception):
    """Bad input or a broken set-up. The message gives the cause and the fix."""


def report(message: str, error: BaseException) -> None:
    """Print a failure to stderr, with the advice that was added on its way up."""
    print(message, *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)


def require_extra(extra: str, needed_by: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise UserError(
            f"{needed_by} needs the {extra} extra. In the checkout, run: pip install '.[{extra}]'"
        )


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a misspelt word, and lists them all."""
    names = sorted(choices)
    by_lower = {name.lower(): name for name in names}
    nearest = difflib.get_close_matches(word.lower(), by_lower, n=1)
    guess = f"Did you mean '{by_lower[nearest[0]]}'? " if nearest else ""
    return f"{guess}Choose from: {', '.join(names)}."
