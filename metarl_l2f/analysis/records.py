"""Reading what run folders hold, without touching their checkpoints or their code."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ValidationError

from metarl_l2f.analysis.schemas import Results, RlResults, RlRow, SupervisedResults, SupervisedRow
from metarl_l2f.errors import UserError
from metarl_l2f.rl.config import Config as RlConfig
from metarl_l2f.runs.config import RunConfig
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.runs.metrics import Row, read_metrics
from metarl_l2f.runs.saved import subject_of
from metarl_l2f.supervised.config import Config as SupervisedConfig
from metarl_l2f.supervised.results import LOCATIONS, METRIC_WORDS, protocol

# A supervised batch's score is noisy and there are many, so a curve has about this many means.
CURVE_POINTS = 100


@dataclass(frozen=True)
class Record(ABC):
    config_class: ClassVar[type[RunConfig]]
    row_class: ClassVar[type[BaseModel]]
    row_keys: ClassVar[str]
    results_class: ClassVar[type[Results]]
    results_name: ClassVar[str]
    """The stem of its evaluation's files, and of a comparison's tables."""
    progress_axis: ClassVar[str]

    path: Path
    config: Any
    metrics: list[Row]
    results: dict[str, Any] | None
    """The JSON file in eval/, if the run has been evaluated."""

    @property
    def iterations(self) -> int:
        return self.metrics[-1]["iteration"] if self.metrics else 0

    @property
    @abstractmethod
    def metric(self) -> str:
        """What its scores are, in words."""

    @abstractmethod
    def learning_settings(self) -> dict[str, Any]:
        """The nested settings that decide what it learns, apart from the seed."""

    @abstractmethod
    def planned_protocol(self) -> dict[str, Any]:
        """What its evaluation will be measured under."""

    @abstractmethod
    def learning_curve(self) -> list[tuple[float, float]]:
        """Progress, and the training score after adapting."""

    def remarks(self) -> dict[str, Any]:
        """Columns that a table must show beside its scores."""
        return {}

    @classmethod
    def read(cls, folder: RunFolder, settings: dict[str, Any]) -> Self:
        try:
            config = cls.config_class.parse(settings)
        except UserError as error:
            raise UserError(f"In {folder.config_file}: {error}") from None
        metrics = read_metrics(folder.metrics_file)
        try:
            for row in metrics:
                cls.row_class.model_validate(row)
        except ValidationError:
            raise UserError(
                f"A row of {folder.metrics_file} lacks {cls.row_keys}. Delete or repair it."
            ) from None
        file, results = folder.path / "eval" / f"{cls.results_name}.json", None
        if file.exists():
            try:
                results = cls.results_class.model_validate(
                    json.loads(file.read_bytes())
                ).model_dump()
            except ValueError:
                raise UserError(
                    f"{file} is damaged. Evaluate the run again to replace it."
                ) from None
        return cls(folder.path, config, metrics, results)


class RlRecord(Record):
    config_class, results_class, results_name = RlConfig, RlResults, "returns"
    row_class, row_keys, progress_axis = RlRow, "env_steps or return_post", "environment steps"

    @property
    def metric(self) -> str:
        return "return"

    def learning_settings(self) -> dict[str, Any]:
        sections = {"env", "algo", "policy", "train", "advantage", "trpo", "promp"}
        return self.config.model_dump(mode="json", include=sections)

    def planned_protocol(self) -> dict[str, Any]:
        planned = self.config.eval.model_dump(exclude={"steps", "after_training"})
        return {"env": self.config.env.plain(), "eval": planned}

    def learning_curve(self) -> list[tuple[float, float]]:
        return [(row["env_steps"], row["return_post"]) for row in self.metrics]


class SupervisedRecord(Record):
    config_class, results_class, results_name = SupervisedConfig, SupervisedResults, "scores"
    row_class, row_keys, progress_axis = SupervisedRow, "mse_post or accuracy_post", "iterations"

    @property
    def metric(self) -> str:
        return METRIC_WORDS.get(self._metric_key, "score")

    def learning_settings(self) -> dict[str, Any]:
        sections = self.config.model_dump(mode="json", include={"algo", "model", "train"})
        task = self.config.task.model_dump(mode="json", exclude=LOCATIONS)
        return sections | {
            "task": task,
            "eval": {"later_rate_factor": self.config.eval.later_rate_factor},
        }

    def planned_protocol(self) -> dict[str, Any]:
        planned = protocol(self.config)
        return planned | {"eval": planned["eval"] | {"checkpoint": self.config.eval.checkpoint}}

    def learning_curve(self) -> list[tuple[float, float]]:
        size, key = -(-self.config.train.iterations // CURVE_POINTS), f"{self._metric_key}_post"
        spans = [self.metrics[first : first + size] for first in range(0, len(self.metrics), size)]
        return [(rows[-1]["iteration"], fmean(row[key] for row in rows)) for rows in spans]

    def remarks(self) -> dict[str, Any]:
        checkpoint = self.results["checkpoint"]["name"] if self.results else None
        measured = self.results["protocol"] if self.results else self.planned_protocol()
        return {"batch norm": measured.get("model", {}).get("batch_norm"), "checkpoint": checkpoint}

    @property
    def _metric_key(self) -> str:
        return next(
            (key for row in self.metrics[:1] for key in METRIC_WORDS if f"{key}_post" in row), ""
        )


def read_records(paths: Sequence[str | Path]) -> list[Record]:
    """Each path is a run, or a folder with runs somewhere below it, such as a sweep's."""
    found: dict[Path, Path] = {}
    for typed in paths:
        path = Path(typed).expanduser()
        runs = sorted(file.parent for file in path.rglob("metrics.jsonl"))
        runs = [run for run in runs if RunFolder(run).config_file.is_file()]
        if not runs:
            problem = "holds no run" if path.exists() else "does not exist"
            raise UserError(f"{path} {problem}. Give folders with config.yaml and metrics.jsonl.")
        found |= {run.resolve(): run for run in runs}
    return [_read(RunFolder(path)) for path in found.values()]


def _read(folder: RunFolder) -> Record:
    settings = folder.read_settings()
    return (RlRecord if subject_of(settings) == "env" else SupervisedRecord).read(folder, settings)
