"""A run's checkpoints: what they hold, and finding one from what a user typed."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from torch import Tensor

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import Natural, Settings
from metarl_l2f.common.tensors import Tree, flattened
from metarl_l2f.runs.checkpoint_files import (
    CheckpointFile,
    read_checkpoint_file,
    write_checkpoint_file,
)
from metarl_l2f.runs.config import RunConfig, is_among
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.runs.origin import Origin
from metarl_l2f.runs.shipped import located

ConfigT = TypeVar("ConfigT", bound=RunConfig)

KIND_ADVICE = {
    "env": "an RL run. Use train-rl, eval-rl, render or, from Python, load_run",
    "task": "a supervised run. Use train-supervised, eval-supervised, predict or, from Python, "
    "load_supervised",
}
CHECKPOINT_WORDS = {
    "best_validation": "best on validation",
    "best_training": "best in training",
}


class Progress(Settings):
    iteration: Natural = 0
    """Updates behind the saved weights."""
    env_steps: Natural = 0
    best_training: float | None = None
    best_validation: float | None = None
    best_validation_at: Natural | None = None
    beats_best: bool = False
    """Whether these weights, at the end of a run, did better on validation tasks than that."""
    replay_from: Natural | None = None
    """The oldest iteration in the run's replay buffer, if it has one."""


class _Header(Settings):
    name: str
    progress: Progress
    config: dict[str, Any]
    origin: Origin


@dataclass(frozen=True)
class Checkpoint(Generic[ConfigT]):
    path: Path
    name: str
    progress: Progress
    config: ConfigT
    tensors: dict[str, Tensor]
    origin: Origin
    run_iterations: int
    """Those that the whole run has done, which these weights may come before."""
    has_stalled: bool = False
    """Whether `train.patience` has ended the run."""

    @property
    def folder(self) -> RunFolder:
        """The run's folder, or for a checkpoint that stands alone, the one it lies in."""
        parent = self.path.parent
        return RunFolder(parent.parent if parent.name == "checkpoints" else parent)

    @property
    def is_chosen_on_validation(self) -> bool:
        return self.name in ("best_validation", "ensemble")

    @property
    def description(self) -> dict[str, Any]:
        """Which weights a result came from."""
        return {"name": self.name, "iteration": self.progress.iteration}


class CheckpointWriter(NamedTuple):
    """Writes the checkpoints of a run that is training."""

    folder: RunFolder
    config: RunConfig
    origin: Origin

    def save(self, name: str, progress: Progress, state: Tree) -> None:
        """The name `snapshot` adds a file for this iteration. Any other replaces its own."""
        folder, settings = self.folder, _without(self.config.plain(), self.config.machine_keys)
        header = _Header(name=name, progress=progress, config=settings, origin=self.origin)
        is_snapshot = name == "snapshot"
        path = (
            folder.snapshot_file(progress.iteration)
            if is_snapshot
            else folder.checkpoint_file(name)
        )
        write_checkpoint_file(path, CheckpointFile(header.plain(), flattened(state)))


def load_checkpoint(
    kind: type[ConfigT], run: str | Path, name: str | None = None
) -> Checkpoint[ConfigT]:
    """From a checkpoint file, or from a run folder: by default its `eval.checkpoint`."""
    if located(run).is_file():
        return _read(kind, run)
    try:
        last = replace(_read(kind, run), name="last")
    except UserError:
        if name in (None, "auto", "last"):
            raise
        return _read(kind, run, str(name))
    name = name or last.config.eval.checkpoint
    if name == "auto" and last.progress.beats_best:
        return replace(last, name="best_validation")
    if name == "auto":
        name = "last" if last.progress.best_validation is None else "best_validation"
    if name == "last":
        return last
    chosen = _read(kind, run, name)
    if last.config.conflicts(chosen.config.plain()):  # copied here from another run
        return chosen
    # The run may have been extended, or its data moved, since these weights were saved.
    return replace(
        chosen,
        config=last.config,
        origin=last.origin,
        run_iterations=last.run_iterations,
        has_stalled=last.has_stalled,
    )


def _read(kind: type[ConfigT], run: str | Path, name: str = "last") -> Checkpoint[ConfigT]:
    path = find_checkpoint(run, name)
    plain, tensors = read_checkpoint_file(path)
    header = _Header.parse(plain)
    if (subject := subject_of(header.config)) != kind.subject:
        raise UserError(f"{run} holds {KIND_ADVICE[subject]}.")
    config, progress = kind.parse(_without(header.config, kind.machine_keys)), header.progress
    done = progress.iteration
    has_stalled = config.has_stalled(done, progress.best_validation_at)
    return Checkpoint(
        path, header.name, progress, config, tensors, header.origin, done, has_stalled
    )


def find_checkpoint(run: str | Path, name: str = "last") -> Path:
    path = located(run)
    if path.is_file():
        return path
    folder = RunFolder(path)
    if not folder.checkpoint_file(name).is_file():
        raise UserError(_why_missing(folder, name))
    return folder.checkpoint_file(name)


def subject_of(settings: dict[str, Any]) -> str:
    """Which kind of run stored these settings."""
    return "task" if "task" in settings else "env"


def describe_checkpoint(description: dict[str, Any]) -> str:
    name = description["name"]
    return f"checkpoint: {CHECKPOINT_WORDS.get(name, name)} (iteration {description['iteration']})"


def check_shapes(found: dict[str, Tensor], expected: dict[str, Tensor], what: str) -> None:
    for name in expected | found:
        has, needs = (tuple(one[name].shape) if name in one else None for one in (found, expected))
        if has != needs:
            raise UserError(
                f"The checkpoint does not fit this {what}: its {name} has shape {has}, and they "
                f"need {needs}. Keep the inputs, outputs and network of training."
            )


def _without(settings: dict[str, Any], keys: tuple[str, ...], prefix: str = "") -> dict[str, Any]:
    return {
        key: _without(value, keys, f"{prefix}{key}.") if isinstance(value, dict) else value
        for key, value in settings.items()
        if not is_among(f"{prefix}{key}", keys)
    }


def _why_missing(folder: RunFolder, name: str) -> str:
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
