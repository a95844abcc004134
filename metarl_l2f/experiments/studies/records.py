"""The small file that keeps a finished run's results, so that its folder need not be kept."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ValidationError

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.streams import Split
from metarl_l2f.experiments.studies.plan import MAIN_TEST, Trial
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.labels import Distribution

Point = tuple[float, float]


class Step(BaseModel):
    mean: float
    ci95: tuple[float, float] | None
    """Across tasks."""
    episodes: int | None = None
    """In RL, those used before it."""
    success: dict[str, Any] | None = None
    groups: dict[str, dict[str, Any]] = {}
    """The same for each named task."""


class ScoredTasks(BaseModel):
    steps: list[Step]


class Route(BaseModel):
    """One navigation episode after the last step."""

    goal: Point
    positions: Annotated[list[Point], Field(min_length=1)]


class Evaluation(BaseModel):
    steps: list[Step]
    metric: str = "return"
    checkpoint: dict[str, Any]
    split: Split
    distribution: Distribution
    notes: list[str] = []
    routes: list[Route] = []
    gain: Step | None = None
    """Of RL's first step, paired over tasks."""
    total: Step | None = None
    """Of a trial's `episodes`."""
    controls: dict[str, dict[str, Any]] = {}
    training_tasks: ScoredTasks | None = None
    """Where the test tasks are of other kinds."""


class Record(BaseModel):
    settings: dict[str, Any]
    """All that have an effect, under dotted keys."""
    code: dict[str, str] = {}
    cpu: str
    workers: int
    versions: dict[str, str]
    env_steps: int | None
    seconds: float
    """Of training, without validation or evaluation."""
    curve: list[Point]
    """Environment steps or iterations, and the training score after adapting."""
    validation: list[Point] = []
    """Iterations, and the score on validation tasks."""
    evaluations: dict[str, Evaluation]

    @classmethod
    def read(cls, folder: Path, trial: Trial) -> Self | None:
        file = _file(folder, trial)
        try:
            return cls.model_validate_json(file.read_bytes()) if file.exists() else None
        except ValidationError:
            raise UserError(
                f"{file} is damaged. Restore it, or delete it to have its run done again."
            ) from None

    def write(self, folder: Path, trial: Trial) -> None:
        """Evaluations that only another study asks for are kept."""
        earlier = self.read(folder, trial)
        evaluations = (earlier.evaluations if earlier else {}) | self.evaluations
        merged = self.model_copy(update={"evaluations": evaluations})
        write_atomically(_file(folder, trial), merged.model_dump_json(exclude_defaults=True) + "\n")


def is_finished(folder: Path, trial: Trial) -> bool:
    record = Record.read(folder, trial)
    return record is not None and trial.tests.keys() <= record.evaluations.keys()


def still_to_score(folder: Path, trial: Trial) -> Trial:
    """Without the further evaluations that its record has already."""
    record = Record.read(folder, trial)
    done = record.evaluations.keys() - {MAIN_TEST} if record else set()
    return trial._replace(tests={key: one for key, one in trial.tests.items() if key not in done})


def _file(folder: Path, trial: Trial) -> Path:
    return folder / "records" / f"{trial.name}.json"
