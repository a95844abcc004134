"""Writing files so that a reader, or a crash, never sees half of one."""

import os
import re
import time
import uuid
import zlib
from contextlib import suppress
from pathlib import Path

from metarl_l2f.common.errors import UserError

MAX_SLUG = 80
# A virus scanner or a reader usually lets go of a file within these seconds.
RETRY_PAUSES = (0.05, 0.2, 0.5, 1.0, 2.0)


def write_atomically(path: Path, content: bytes | str) -> None:
    # A file's name in the text may not be UTF-8.
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    mark = uuid.uuid4().hex[:8]
    partial = path.with_name(f".{path.name}.{mark}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        try:
            move(partial, path)
        except PermissionError:
            kept = path.with_stem(f"{path.stem}.new-{mark}")
            kept.write_bytes(data)
            raise held_open(path, kept) from None
    finally:
        partial.unlink(missing_ok=True)


def move(source: Path, target: Path) -> None:
    """Windows refuses to move or replace a file that is open, so this waits a little for it."""
    for pause in RETRY_PAUSES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    source.replace(target)


def held_open(path: Path, kept: Path) -> UserError:
    return UserError(
        f"{path} cannot be replaced: another program has it open, or it is protected. It is "
        f"unchanged, and the new output is in {kept}. Close that program before the next try."
    )


def slug(text: str) -> str:
    """A short piece of a file name that every system and shell accepts."""
    plain = re.sub(r"[^\w.+-]+", "_", text, flags=re.ASCII).strip("_.")
    if len(plain) <= MAX_SLUG and text.isascii():
        return plain
    # What was cut off or dropped may be all that tells two names apart.
    return f"{plain[:MAX_SLUG]}_{zlib.crc32(ascii(text).encode()):08x}"
