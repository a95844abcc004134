"""Reading a pickle of arrays and plain containers, without running anything that it names."""

import collections
import math
import pickle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metarl_l2f.common.errors import UserError


class _Dtype:
    """Stands in for numpy.dtype, whose pickled state could declare raw bytes to be pointers."""

    def __init__(self, code: str, *flags: Any) -> None:
        self.plain = np.dtype(object if code in ("O4", "O8") else code)
        if self.plain.kind not in "biufSUO":
            raise pickle.UnpicklingError(f"it has an array of {self.plain}")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.plain = self.plain.newbyteorder(state[1])


class _Array(np.ndarray[Any, Any]):
    def __setstate__(self, state: tuple[Any, ...]) -> None:
        version, shape, dtype, is_fortran, content = state
        if dtype.plain.kind == "O" and not _is_names(content, math.prod(shape)):
            raise pickle.UnpicklingError("it has an array of objects other than text")
        super().__setstate__((version, shape, dtype.plain, is_fortran, content))


def _is_names(content: Any, count: int) -> bool:
    is_whole = isinstance(content, list) and len(content) == count
    return is_whole and all(isinstance(name, str | bytes) for name in content)


def _from_buffer(content: bytes, dtype: _Dtype, shape: Any, order: Any) -> NDArray[Any]:
    return np.frombuffer(content, dtype.plain).reshape(shape, order=order)


def _scalar(dtype: _Dtype, content: bytes | str) -> Any:
    raw = content.encode("latin1") if isinstance(content, str) else content
    return np.frombuffer(raw, dtype.plain)[0].item()


ALLOWED: dict[str, Any] = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": None,  # only ever an argument of _reconstruct
    "numpy.core.multiarray._reconstruct": lambda *_: _Array(0, np.uint8),
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "_codecs.encode": lambda text, _: text.encode("latin1"),  # bytes, in protocols up to 2
    "collections.OrderedDict": lambda *items: dict(*items),
    "collections.defaultdict": lambda *_: collections.defaultdict(),
    "builtins.list": list,
    "builtins.dict": dict,
    "builtins.set": set,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        current = module.replace("numpy._core", "numpy.core").replace("__builtin__", "builtins")
        if f"{current}.{name}" not in ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}")
        return ALLOWED[f"{current}.{name}"]


def read_pickle(path: Path) -> Any:
    """A dictionary's keys come back as text, whichever Python wrote them."""
    with path.open("rb") as file:
        try:
            content = _Unpickler(file, encoding="latin1").load()
        except MemoryError:
            raise
        except Exception as error:  # a damaged pickle can raise almost anything
            raise UserError(
                f"{path} is damaged, or holds more than arrays and plain containers ({error}). "
                "Download it again, or save the images as a folder for each class."
            ) from None
    if isinstance(content, dict):
        return {as_text(key): value for key, value in content.items()}
    return content


def as_text(name: Any) -> str:
    return name.decode("latin1") if isinstance(name, bytes) else str(name)
