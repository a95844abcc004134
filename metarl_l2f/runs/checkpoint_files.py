"""Checkpoints: safetensors files with a JSON header, so loading one never runs code."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from metarl_l2f.common.errors import UserError
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.hashing import tensor_digest
from metarl_l2f.runs.migration import FORMAT_VERSION, upgraded_header, upgraded_tensors


class CheckpointFile(NamedTuple):
    header: dict[str, Any]
    tensors: dict[str, Tensor]


def write_checkpoint_file(path: Path, checkpoint: CheckpointFile) -> None:
    # Cloned, since safetensors refuses views that share one buffer.
    tensors = {name: value.cpu().contiguous().clone() for name, value in checkpoint.tensors.items()}
    header = json.dumps(checkpoint.header)
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "header": header,
        "sha256": tensor_digest(tensors, header),
    }
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def read_checkpoint_file(path: Path) -> CheckpointFile:
    try:
        # Through NumPy, which opens the file once. For torch, safetensors opens it again for the
        # tensors, and by then training may have replaced it.
        with safetensors.safe_open(path, "np") as file:
            metadata, names = file.metadata() or {}, file.keys()
            _check_version(path, metadata.get("format_version", ""))
            tensors = {name: torch.tensor(file.get_tensor(name)) for name in names}
    except safetensors.SafetensorError as error:
        raise _damaged(path, str(error)) from None
    header = metadata.get("header", "")
    if metadata.get("sha256") != tensor_digest(tensors, header):
        raise _damaged(path, "its checksum does not match")
    version = int(metadata["format_version"])
    upgraded = upgraded_header(json.loads(header), version)
    return CheckpointFile(upgraded, upgraded_tensors(tensors, upgraded, version))


def _check_version(path: Path, version: str) -> None:
    if not version.isdecimal():
        raise _damaged(path, "it has no format version")
    if int(version) > FORMAT_VERSION:
        raise UserError(
            f"The checkpoint {path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Update metarl-l2f."
        )


def _damaged(path: Path, reason: str) -> UserError:
    return UserError(
        f"The checkpoint {path} is damaged, or is not one of metarl-l2f's ({reason}). Restore it "
        "from a copy. Failing that, evaluate another, as with eval.checkpoint=best_validation, or "
        "to resume copy the newest file of snapshots/ over checkpoints/last.safetensors."
    )
