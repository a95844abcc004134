"""The settings that every kind of run has."""

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, field_validator

from metarl_l2f.common.settings import Count, Natural, Only, Seed, Settings, differences, flatten

HeldOutTasks = Annotated[Count, Field(le=1_000_000)]
DEFAULT_SNAPSHOTS = 10

WITH_VALIDATION = Only("with train.validate_every above 0", lambda run: run.train.validate_every)
WITH_LATER_STEPS = Only(
    "with eval.steps above algo.inner_steps", lambda run: run.eval.steps > run.algo.inner_steps
)


class LogSettings(Settings):
    wandb: bool = False
    """Also log to Weights & Biases. Its own WANDB_* variables apply."""
    wandb_project: Annotated[str, Only("with log.wandb=true", lambda run: run.log.wandb)] = (
        "metarl-l2f"
    )
    """The project that it logs to."""
    snapshot_every: Natural | None = None
    """Iterations between the weights kept for `diagnose`; by default a tenth of the run."""


class RunConfig(Settings):
    subject: ClassVar[str]
    """The section that says what a run trains on, and so which kind of run it is."""
    machine_keys: ClassVar[tuple[str, ...]] = ("out", "resume", "device", "workers", "gpu_tasks")
    """The choice of whoever loads a run, and never stored: some name hosts or commands."""
    location_keys: ClassVar[tuple[str, ...]] = ()
    """Where data lies, which says nothing about what a run learns or measures."""
    neutral_values: ClassVar[Mapping[str, Any]] = {
        **dict.fromkeys(("train.patience", "algo.attenuator_width")),
        "algo.per_unit": False,
    }
    """A key with this value counts as absent, so a new key renames no study's runs."""
    distribution_keys: ClassVar[tuple[str, ...]] = ()
    """Keys that state the distribution of tasks outright."""
    free_on_resume: ClassVar[tuple[str, ...]] = (
        "train.iterations",
        "train.patience",
        "eval",
        "log",
    )
    """Keys besides those that do not change what an iteration computes."""
    free_after_training: ClassVar[tuple[str, ...]]
    """Keys besides those that an evaluation may change."""

    seed: Seed = 0
    """Seeds the initial weights, the training tasks and their episodes."""
    out: str | None = None
    """The run folder; by default a new one under runs/."""
    resume: bool | Literal["auto", "anyway"] = False
    """`true` continues the run in `out`; `auto` may start it; `anyway` accepts changed code."""
    device: str = "auto"
    """Where updates run: auto, cpu, cuda or cuda:N."""
    workers: Annotated[Count, Field(le=1024)] | None = None
    """Threads or rollout processes; by default one for each CPU that the process may use."""
    gpu_tasks: Count | None = None
    """The most tasks that a GPU takes at once; by default all that fit in its free memory."""
    log: LogSettings = LogSettings()

    if TYPE_CHECKING:  # each kind of run has its own class for these sections
        algo: Any = None
        train: Any = None
        eval: Any = None

    @field_validator("resume", mode="before")
    @classmethod
    def _known_way_to_resume(cls, resume: object) -> object:
        if resume not in (True, False, "auto", "anyway"):
            raise ValueError(f"resume={resume} is unknown. Choose true, false or auto (or anyway).")
        return resume

    @field_validator("device")
    @classmethod
    def _known_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
            raise ValueError(f"device={device} is unknown. Choose auto, cpu, cuda or cuda:N.")
        return device

    @classmethod
    def algo_settings(cls, values: Mapping[str, Any]) -> Any:
        """An `algo` section on its own."""
        return type(cls().algo).parse(values)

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

    def validates_at(self, iteration: int) -> bool:
        every = self.train.validate_every
        return bool(every) and iteration % every == 0

    def has_stalled(self, iteration: int, best: int | None) -> bool:
        """Whether to stop here. A long run waits longer, since its gains come more slowly."""
        if not (self.train.patience and best and self.validates_at(iteration)):
            return False
        return iteration - best >= max(best, self.train.patience * self.train.validate_every)

    def ends_between_validations(self, iteration: int) -> bool:
        """Such last weights are scored too, or the updates since the last score would be lost.

        That score stays out of the metrics and the best checkpoint, so that an extended run is
        the same as an unbroken one.
        """
        is_last = iteration == self.train.iterations
        return (
            is_last
            and 0 < self.train.validate_every < iteration
            and not self.validates_at(iteration)
        )

    def effective(self, *ignored: str) -> dict[str, Any]:
        """Under dotted keys, the settings that decide a result, apart from those `ignored`."""
        left_out = (*self.unused(), *self.machine_keys, *self.location_keys, "log", *ignored)
        return {
            key: value
            for key, value in flatten(self.plain())
            if not is_among(key, left_out) and (key, value) not in self.neutral_values.items()
        }

    def unread_in_evaluation(self) -> tuple[str, ...]:
        """Keys of the subject that this evaluation does not read."""
        return ()

    def conflicts(self, settings: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
        """The differences that make these nested settings those of another run."""
        free = (*self.machine_keys, *self.free_on_resume, *self.unused())
        changed = differences(self.plain(), settings)
        return {key: values for key, values in changed.items() if not is_among(key, free)}

    def kept_with(self, subject_name: str | None) -> dict[str, Any]:
        """The subject's settings that a stored run keeps when a command names this subject."""
        return {}

    def user_code(self) -> dict[str, str]:
        """For each key that makes a run import something, that choice with its arguments."""
        if module := getattr(self.algo, "module", None):
            return {"algo.module": f"algo.module={module} algo.kwargs={self.algo.kwargs}"}
        return {}

    def code_sources(self) -> list[Any]:
        """The user's code behind a run: names such as my_module:MyRule, classes or functions."""
        return [module] if (module := getattr(self.algo, "module", None)) else []


def is_among(key: str, keys: Iterable[str]) -> bool:
    """Whether a dotted key, or a section that holds it, is one of these."""
    return any(f"{key}.".startswith(f"{listed}.") for listed in keys)
