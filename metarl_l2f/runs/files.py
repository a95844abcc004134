"""Writing files so that a reader, or a crash, never sees half of one."""

import os
import re
import uuid
import zlib
from pathlib import Path

MAX_SLUG = 80


def write_atomically(path: Path, content: bytes | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            # A file's name in the text may not be UTF-8.
            file.write(
                content.encode(errors="backslashreplace") if isinstance(content, str) else content
            )
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def slug(text: str) -> str:
    """A short piece of a file name that every system and shell accepts."""
    plain = re.sub(r"[^\w.+-]+", "_", text, flags=re.ASCII).strip("_.")
    if len(plain) <= MAX_SLUG and text.isascii():
        return plain
    # What was cut off or dropped may be all that tells two names apart.
    return f"{plain[:MAX_SLUG]}_{zlib.crc32(ascii(text).encode()):08x}"
