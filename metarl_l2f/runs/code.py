"""Hashes of a user's code, by which a run notices that it has changed. Nothing is imported.

Comments, docstrings and layout do not count. Files that the code reads are not covered.
"""

import ast
import dis
import inspect
import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType
from typing import Any

from metarl_l2f.common.user_code import is_library
from metarl_l2f.runs.hashing import digest, file_digest

ENTRY_POINT = re.compile(r"([A-Za-z_][\w.]*):[\w.]+")
AS_SCRIPT = "if __name__ == '__main__':"
DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def code_hashes(sources: Iterable[Any]) -> dict[str, str]:
    """For names such as my_module:MyNet, classes and functions, and the user's code behind them."""
    hashes: dict[str, str] = {}
    for source in sources:
        if isinstance(source, str):
            _add_module(source.partition(":")[0], source.partition(":")[0].split(".")[0], hashes)
        else:
            _add_object(source, hashes)
    return {name: value[:16] for name, value in sorted(hashes.items())}


def _add_module(name: str, named_package: str, hashes: dict[str, str]) -> None:
    """Of the installed packages, only the one that a run names counts as the user's."""
    package = name.split(".")[0]
    if name in hashes or package in ("__main__", "metarl_l2f") or not (spec := _locate(name)):
        return
    file = Path(spec.origin or "")
    if not file.is_file() or (is_library(str(file)) and package != named_package):
        return
    try:
        hashes[name], imports = _read(file.read_bytes(), spec.parent)
    except (SyntaxError, ValueError):  # compiled, or broken in a way that importing it will name
        hashes[name] = file_digest(file)
        return
    for imported in imports:
        _add_module(imported, named_package, hashes)


@lru_cache(maxsize=2048)  # a study hashes a package once for each method
def _read(source: bytes, package: str | None) -> tuple[str, list[str]]:
    """A module's hash, and what it may import."""
    tree = ast.parse(source)
    return digest(_without_words(tree)), list(dict.fromkeys(_imports(tree, package)))


def _add_object(source: Any, hashes: dict[str, str]) -> None:
    """A script or notebook also holds the calls that train, so of it only what is used counts."""
    source = getattr(source, "func", source)  # of a partial
    source = source if inspect.isclass(source) or inspect.isroutine(source) else type(source)
    if source.__module__ != "__main__":
        _add_module(source.__module__ or "", "", hashes)
        return
    if (name := f"__main__.{source.__qualname__}") in hashes:
        return
    hashes[name] = ""  # so that a circle of references ends
    members = vars(source).items() if inspect.isclass(source) else [("", source)]
    used = list(getattr(source, "__bases__", ()))
    texts = []
    for key, member in members:
        if inspect.isfunction(member):
            with suppress(OSError):  # typed at a prompt that keeps no source
                texts.append(inspect.getsource(member))
            used += [member.__globals__.get(word) for word in _global_names(member.__code__)]
        elif not key.startswith("_"):
            used.append(member)
    hashes[name] = digest([texts, [value for value in used if isinstance(value, int | float)]])
    for value in used:
        if inspect.ismodule(value):
            _add_module(value.__name__, "", hashes)
        elif inspect.isclass(value) or inspect.isfunction(value):
            _add_object(value, hashes)


def _global_names(code: CodeType) -> Iterator[str]:
    """The words that a function reads as globals, which leaves out attributes of the same name."""
    yield from (one.argval for one in dis.get_instructions(code) if one.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if inspect.iscode(inner):
            yield from _global_names(inner)


def _locate(name: str) -> ModuleSpec | None:
    """`find_spec` would import the packages above a module."""
    package, *below = name.split(".")
    if not package.isidentifier() or package in sys.stdlib_module_names:
        return None
    spec = None
    with suppress(ValueError):  # a module made in memory has no spec
        spec = find_spec(package)
    spec = spec or PathFinder.find_spec(package, [str(Path.cwd())])
    for depth in range(1, len(below) + 1):
        if not (spec and spec.submodule_search_locations):
            return None
        folders = list(spec.submodule_search_locations)
        finders = filter(None, map(pkgutil.get_importer, folders))
        full = ".".join([package, *below[:depth]])
        spec = next(filter(None, (finder.find_spec(full) for finder in finders)), None)
    return spec


def _imports(tree: ast.Module, package: str | None) -> Iterator[str]:
    """Names that may be modules. A registration's entry point is one too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
        elif isinstance(node, ast.Constant) and (match := ENTRY_POINT.match(str(node.value))):
            yield match[1]


def _without_words(tree: ast.Module) -> str:
    """Also without what runs only as a script, such as the call that trains."""
    tree.body = [node for node in tree.body if not ast.unparse(node).startswith(AS_SCRIPT)]
    for node in ast.walk(tree):
        if isinstance(node, DOCUMENTED) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree)
