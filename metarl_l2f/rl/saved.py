"""An RL run's checkpoints: what they hold, and finding one from what a user typed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from torch import Tensor

from metarl_l2f.errors import UserError
from metarl_l2f.rl.config import CheckpointName, Config
from metarl_l2f.rl.state import State
from metarl_l2f.runs.checkpoints import Checkpoint, load_checkpoint, save_checkpoint
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.settings import Natural, Settings

# Where a run executes is the choice of whoever loads it, and some of it names hosts or commands.
MACHINE_KEYS = ("out", "resume", "device", "workers", "rollouts")


class Progress(Settings):
    iteration: Natural = 0
    """Updates behind the saved weights."""
    env_steps: Natural = 0
    best_training: float | None = None
    best_validation: float | None = None


class _Header(Settings):
    name: CheckpointName
    progress: Progress
    config: Config


@dataclass(frozen=True)
class Saved:
    path: Path
    name: CheckpointName
    progress: Progress
    config: Config
    tensors: dict[str, Tensor]

    @classmethod
    def load(cls, run: str | Path, name: CheckpointName | None = None) -> Self:
        """From a checkpoint file, or from a run folder: by default its `eval.checkpoint`."""
        path = Path(run).expanduser()
        if path.is_file():
            header, tensors = load_checkpoint(path)
            parsed = _Header.parse(header)
            defaults = {key: getattr(Config(), key) for key in MACHINE_KEYS}
            config = parsed.config.model_copy(update=defaults)
            return cls(path, parsed.name, parsed.progress, config, tensors)
        folder = RunFolder(path)
        name = name or cls.load(path, "last").config.eval.checkpoint
        if not folder.checkpoint_file(name).is_file():
            raise UserError(_why_missing(folder, name))
        return cls.load(folder.checkpoint_file(name))

    @property
    def folder(self) -> RunFolder:
        """The run's folder, or for a checkpoint that stands alone, the one it lies in."""
        parent = self.path.parent
        return RunFolder(parent.parent if parent.name == "checkpoints" else parent)


def save(
    folder: RunFolder, name: CheckpointName, config: Config, progress: Progress, state: State
) -> None:
    settings = {key: value for key, value in config.plain().items() if key not in MACHINE_KEYS}
    header = {"name": name, "progress": progress.plain(), "config": settings}
    save_checkpoint(folder.checkpoint_file(name), Checkpoint(header, state.tensors()))


def _why_missing(folder: RunFolder, name: CheckpointName) -> str:
    if not folder.path.exists():
        return f"{folder.path} does not exist. Give the folder that training printed."
    if name == "last":
        return (
            f"{folder.path} has no checkpoints/last.safetensors. Give one run's own folder, "
            "or the path of a checkpoint."
        )
    return (
        f"{folder.path} has no {name} checkpoint: training writes it at an iteration that is "
        "scored (for validation, each train.validate_every-th). Use eval.checkpoint=last."
    )
