"""A replay buffer on disk: a file for each iteration's part, written once."""

from pathlib import Path

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.tensors import Tree
from metarl_l2f.runs.checkpoint_files import (
    CheckpointFile,
    read_checkpoint_file,
    write_checkpoint_file,
)
from metarl_l2f.runs.checkpoints import Progress
from metarl_l2f.runs.folder import RunFolder


def write_new_parts(folder: RunFolder, buffer: Tree, saved: Progress) -> None:
    """Before the checkpoint that counts on them. They replace any that a killed run left."""
    for iteration, part in buffer.items():
        if int(iteration) > saved.iteration:
            write_checkpoint_file(_file(folder, int(iteration)), CheckpointFile({}, part))


def remove_old_parts(folder: RunFolder, saved: Progress) -> None:
    """After the checkpoint that no longer counts on them."""
    for file in _file(folder, 0).parent.glob("[0-9]" * 7 + ".safetensors"):
        if int(file.stem) < (saved.replay_from or 0):
            file.unlink()


def read_parts(folder: RunFolder, saved: Progress) -> Tree:
    iterations = range(saved.replay_from, saved.iteration + 1) if saved.replay_from else ()
    if missing := [file for one in iterations if not (file := _file(folder, one)).is_file()]:
        raise UserError(
            f"Training on needs the replay buffer, and {missing[0]} is missing. Restore the run's "
            "replay folder from a copy, or start a new run. Evaluation does not need it."
        )
    return {str(one): read_checkpoint_file(_file(folder, one)).tensors for one in iterations}


def _file(folder: RunFolder, iteration: int) -> Path:
    return folder.path / "replay" / f"{iteration:07}.safetensors"
