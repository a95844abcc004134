"""Short names for contents, by which runs and outputs know them again."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor


def digest(plain: object) -> str:
    """Of what JSON can hold, in any order of keys."""
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def tensor_digest(tensors: Mapping[str, Tensor], header: str = "") -> str:
    hashed = hashlib.sha256(header.encode())
    for name, value in sorted(tensors.items()):
        # Detached, since only the values count.
        flat = value.detach().cpu().contiguous().view(-1)
        hashed.update(name.encode() + flat.view(torch.uint8).numpy().tobytes())
    return hashed.hexdigest()
