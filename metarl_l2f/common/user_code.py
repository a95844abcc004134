"""Calling a user's own code, and saying briefly where it failed."""

import pkgutil
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from metarl_l2f.common.errors import UserError

Base = TypeVar("Base")


def import_from(directory: str) -> None:
    """Let the modules in a directory be imported by name, as `python -m` does."""
    if directory not in sys.path:
        sys.path.insert(0, directory)


@contextmanager
def blamed_on(what: str) -> Iterator[None]:
    """Turn any exception into a `UserError` that names it and the user's line that raised it."""
    try:
        yield
    except UserError:
        raise
    except (Exception, SystemExit) as error:
        raise UserError(f"{what} raised {type(error).__name__}: {error}{_place(error)}") from error


def named_class(choice: str, base: type[Base], wanted: str) -> type[Base]:
    """The subclass that a choice such as algo.module=my_module:MyRule names."""
    import_from(str(Path.cwd()))
    with blamed_on(f"Importing {choice} (a module found from the working directory)"):
        found = pkgutil.resolve_name(choice.partition("=")[2])
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"{choice} must name a subclass of {wanted}.")
    return found


def is_library(file: str) -> bool:
    """Whether a file is Python's own or an installed package's."""
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return is_installed or file.startswith(sysconfig.get_path("stdlib"))


def _place(error: BaseException) -> str:
    ours = [
        str(Path(module.__path__[0]))
        for name, module in list(sys.modules.items())
        if name.startswith("metarl_l2f") and hasattr(module, "__path__")
    ]
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not (frame.filename.startswith(("<", *ours)) or is_library(frame.filename)):
            return f"\n  at {frame.filename}:{frame.lineno}, in {frame.name}: {frame.line}"
    return ""
