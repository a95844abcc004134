"""The settings that every kind of run has."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, field_validator

from metarl_l2f.settings import Count, Natural, Seed, Settings

HeldOutTasks = Annotated[Count, Field(le=1_000_000)]
DEFAULT_SNAPSHOTS = 10


class LogSettings(Settings):
    wandb: bool = False
    """Also log to Weights & Biases. Its own WANDB_* variables apply."""
    wandb_project: str = "metarl-l2f"
    """The project that it logs to."""
    snapshot_every: Natural | None = None
    """Iterations between the weights kept for `diagnose`; by default a tenth of the run."""


class RunConfig(Settings):
    subject: ClassVar[str]
    """The section that says what a run trains on, and so which kind of run it is."""
    machine_keys: ClassVar[tuple[str, ...]] = ("out", "resume", "device", "workers")
    """The choice of whoever loads a run, and never stored: some name hosts or commands."""
    free_on_resume: ClassVar[tuple[str, ...]] = ("train.iterations", "eval", "log")
    """Keys besides those that do not change what an iteration computes."""
    free_after_training: ClassVar[tuple[str, ...]]
    """Keys besides those that an evaluation may change."""

    seed: Seed = 0
    """Seeds the initial weights, the training tasks and their episodes."""
    out: str | None = None
    """The run folder; by default a new one under runs/."""
    resume: bool | Literal["auto"] = False
    """`true` continues the run in `out`; `auto` starts it or continues it."""
    device: str = "auto"
    """Where updates run: auto, cpu, cuda or cuda:N."""
    workers: Annotated[Count, Field(le=1024)] | None = None
    """Threads or rollout processes; by default one for each CPU that the process may use."""
    log: LogSettings = LogSettings()

    if TYPE_CHECKING:  # each kind of run has its own class for these sections
        algo: Any = None
        train: Any = None
        eval: Any = None

    @field_validator("resume", mode="before")
    @classmethod
    def _known_way_to_resume(cls, resume: object) -> object:
        if resume not in (True, False, "auto"):
            raise ValueError(f"resume={resume} is unknown. Choose true, false or auto.")
        return resume

    @field_validator("device")
    @classmethod
    def _known_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
            raise ValueError(f"device={device} is unknown. Choose auto, cpu, cuda or cuda:N.")
        return device

    @property
    def subject_name(self) -> str:
        return getattr(self, self.subject).name

    @property
    def subject_label(self) -> str:
        """The environment or task as tables and figures name it."""
        return getattr(self, self.subject).label

    def keeps_snapshot(self, iteration: int) -> bool:
        every = self.log.snapshot_every
        if every is None:
            every = -(-self.train.iterations // DEFAULT_SNAPSHOTS)
        return bool(every) and iteration % every == 0

    def kept_with(self, subject_name: str | None) -> dict[str, Any]:
        """The subject's settings that a stored run keeps when a command names this subject."""
        return {}

    def user_code(self) -> dict[str, str]:
        """For each key that makes a run import something, that choice with its arguments."""
        if module := self.algo.module:
            return {"algo.module": f"algo.module={module} algo.kwargs={self.algo.kwargs}"}
        return {}


def is_among(key: str, keys: Iterable[str]) -> bool:
    """Whether a dotted key, or a section that holds it, is one of these."""
    return any(f"{key}.".startswith(f"{listed}.") for listed in keys)
