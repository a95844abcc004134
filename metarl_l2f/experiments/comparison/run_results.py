"""Reading what run folders hold, without running their code.

A result is labelled by what it says of itself, and a run without one by its checkpoint.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ValidationError

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import flatten
from metarl_l2f.experiments.comparison.schemas import (
    ResultsFile,
    ReturnsFile,
    RlRow,
    ScoresFile,
    SupervisedRow,
)
from metarl_l2f.rl import results as rl_results
from metarl_l2f.rl.config import Config as RlConfig
from metarl_l2f.runs.checkpoints import Checkpoint, Progress, load_checkpoint
from metarl_l2f.runs.config import RunConfig
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.runs.labels import training_labels
from metarl_l2f.runs.metrics import Row, learning_curve, read_metrics
from metarl_l2f.runs.migration import upgraded_settings
from metarl_l2f.runs.origin import UNRECORDED, Origin
from metarl_l2f.supervised import results as supervised_results
from metarl_l2f.supervised.config import Config as SupervisedConfig
from metarl_l2f.supervised.results import METRIC_WORDS

# A supervised batch's score is noisy and there are many, so a curve has about this many means.
CURVE_POINTS = 100
NOTHING_READABLE = "it has no result, readable checkpoint or config.yaml."
FROM_USERS_FILES = ("folder", "embeddings", "meta_dataset", "videos")


@dataclass(frozen=True)
class RunResult(ABC):
    config_class: ClassVar[type[RunConfig]]
    row_class: ClassVar[type[BaseModel]]
    row_keys: ClassVar[str]
    results_class: ClassVar[type[ResultsFile]]
    results_name: ClassVar[str]
    """The stem of its evaluation's files, and of a comparison's tables."""
    progress_axis: ClassVar[str]

    path: Path
    subject: str
    seed: int
    training: dict[str, Any]
    """Its `training_labels`."""
    protocol: dict[str, Any]
    """What the scores were measured under, or for a run not yet evaluated, what they will be."""
    metrics: list[Row]
    results: dict[str, Any] | None
    """The JSON file in eval/, if the run has been evaluated."""

    @property
    def algo(self) -> str:
        return self.training["settings"]["algo.name"]

    @property
    @abstractmethod
    def metric(self) -> str:
        """What its scores are, in words."""

    @staticmethod
    @abstractmethod
    def planned_protocol(config: Any) -> dict[str, Any]: ...

    @abstractmethod
    def learning_curve(self) -> list[tuple[float, float]]:
        """Progress, and the training score after adapting."""

    def remarks(self) -> dict[str, Any]:
        """Columns that a table must show beside its scores."""
        results = self.results
        return {
            "split": self.protocol["eval.split"],
            "distribution": results and results["distribution"],
            "checkpoint": results and results["checkpoint"]["name"],
        }

    @classmethod
    def read(cls, folder: RunFolder, warnings: list[str]) -> Iterator[Self]:
        """One, or two if eval/ holds the result of another run."""
        results = cls._read_results(cls.results_file(folder))
        metrics = cls._read_metrics(folder, warnings)
        checkpoint = None
        try:
            checkpoint = load_checkpoint(cls.config_class, folder.path, "last")
        except UserError:
            if not (results and results["training"]) and folder.config_file.is_file():
                checkpoint = cls._from_config_file(folder, metrics)
                warnings.append(
                    f"{folder.path} has no readable checkpoint, so its labels are from config.yaml."
                )
            elif not results:
                warnings.append(f"{folder.path} is left out: {NOTHING_READABLE}")
        if results and results["training"] is None:
            results = _labelled_by_checkpoint(results, checkpoint, folder, warnings)

        if results:
            is_own = checkpoint is None or _is_result_of(results, checkpoint)
            # A key that format 1 did not record had the run's own value.
            planned = (
                cls.planned_protocol(checkpoint.config)["eval"] if checkpoint and is_own else {}
            )
            protocol = dict(flatten({"eval": planned})) | dict(flatten(results["protocol"]))
            about = folder.path, results["subject"], results["seed"], results["training"], protocol
            yield cls(*about, metrics if is_own else [], results)
            if is_own:
                if checkpoint and checkpoint.run_iterations > results["training"]["iterations"]:
                    warnings.append(
                        f"{folder.path} has trained on since it was evaluated. Repeat that."
                    )
                return
            warnings.append(
                f"{folder.path / 'eval'} holds a result of another run, {results['algo']} with "
                f"seed {results['seed']}, and is listed as that."
            )
        if checkpoint:
            config = checkpoint.config
            protocol = dict(flatten(cls.planned_protocol(config)))
            training = training_labels(checkpoint)
            yield cls(
                folder.path, config.subject_label, config.seed, training, protocol, metrics, None
            )

    @classmethod
    def of_evaluation(cls, file: Path) -> Self:
        """From the result alone, wherever it lies."""
        results = cls._read_results(file)
        if not (results and results["training"]):
            raise UserError(
                f"{file} is of format 1, and does not say how its run was trained. "
                "Evaluate the run again, or name the run's folder."
            )
        about = results["subject"], results["seed"], results["training"]
        return cls(file.parent, *about, dict(flatten(results["protocol"])), [], results)

    @classmethod
    def _from_config_file(cls, folder: RunFolder, metrics: list[Row]) -> Checkpoint[Any]:
        try:
            config = cls.config_class.parse(upgraded_settings(folder.read_settings()))
        except (UserError, KeyError) as error:
            raise UserError(f"In {folder.config_file}: {error}") from None
        done = metrics[-1]["iteration"] if metrics else 0
        progress, origin = Progress(iteration=done), Origin(is_whole=False)
        return Checkpoint(folder.checkpoint_file(), "last", progress, config, {}, origin, done)

    @classmethod
    def _read_results(cls, file: Path) -> dict[str, Any] | None:
        if not file.exists():
            return None
        try:
            return cls.results_class.model_validate(json.loads(file.read_bytes())).model_dump()
        except ValueError:
            raise UserError(f"{file} is damaged. Evaluate the run again to replace it.") from None

    @classmethod
    def _read_metrics(cls, folder: RunFolder, warnings: list[str]) -> list[Row]:
        if not (metrics := read_metrics(folder.metrics_file)):
            warnings.append(
                f"{folder.metrics_file} is missing or empty, so that run has no learning curve."
            )
        try:
            for row in metrics:
                cls.row_class.model_validate(row)
        except ValidationError:
            raise UserError(
                f"A row of {folder.metrics_file} lacks {cls.row_keys}. Delete or repair it."
            ) from None
        return metrics

    @classmethod
    def results_file(cls, folder: RunFolder) -> Path:
        return folder.path / "eval" / f"{cls.results_name}.json"


class RlResult(RunResult):
    config_class, results_class, results_name = RlConfig, ReturnsFile, "returns"
    row_class, row_keys, progress_axis = RlRow, "env_steps or return_post", "environment steps"
    planned_protocol = staticmethod(rl_results.protocol)

    @property
    def metric(self) -> str:
        return "return"

    def learning_curve(self) -> list[tuple[float, float]]:
        return [(row["env_steps"], row["return_post"]) for row in self.metrics]


class SupervisedResult(RunResult):
    config_class, results_class, results_name = SupervisedConfig, ScoresFile, "scores"
    row_class, row_keys, progress_axis = SupervisedRow, "mse_post or accuracy_post", "iterations"
    planned_protocol = staticmethod(supervised_results.protocol)

    @property
    def metric(self) -> str:
        return METRIC_WORDS.get(self._metric_key, "score")

    def learning_curve(self) -> list[tuple[float, float]]:
        size = -(-self.training["settings"]["train.iterations"] // CURVE_POINTS)
        return learning_curve(self.metrics, "iteration", self._metric_key, size)

    def remarks(self) -> dict[str, Any]:
        return {"batch norm": self.protocol.get("model.batch_norm")} | super().remarks()

    @property
    def _metric_key(self) -> str:
        logged = (key for row in self.metrics[:1] for key in METRIC_WORDS if f"{key}_post" in row)
        return next(logged, self.results["metric"] if self.results else "")


def _is_result_of(results: dict[str, Any], checkpoint: Checkpoint[Any]) -> bool:
    def identity(seed: int, training: dict[str, Any]) -> object:
        free = checkpoint.config.free_on_resume
        return seed, {key: value for key, value in training["settings"].items() if key not in free}

    own = identity(checkpoint.config.seed, training_labels(checkpoint))
    return identity(results["seed"], results["training"]) == own


def _labelled_by_checkpoint(
    results: dict[str, Any],
    checkpoint: Checkpoint[Any] | None,
    folder: RunFolder,
    warnings: list[str],
) -> dict[str, Any] | None:
    """A result of format 1 names its method and seed, but not the rest of its training."""
    if checkpoint is None or (results["algo"], results["seed"]) != (
        checkpoint.config.algo.name,
        checkpoint.config.seed,
    ):
        warnings.append(
            f"{folder.path / 'eval'} is left out: it holds a format 1 result of {results['algo']} "
            f"with seed {results['seed']}, without its checkpoint. Evaluate that run again."
        )
        return None
    training = training_labels(checkpoint)
    if results["checkpoint"]["name"] == "last":
        training["iterations"] = results["checkpoint"]["iteration"]
    changes = {}
    if (rate := results["inner_rate"]) != checkpoint.config.algo.inner_rate:
        changes["algo.inner_rate"] = {"evaluated": rate}
    claim, subject = results["distribution"], checkpoint.config.subject_name
    if claim == "held out" and subject in FROM_USERS_FILES:
        note = UNRECORDED.format("data", "what it was trained on")
        results = results | {"distribution": "unknown", "notes": [note]}
    elif subject.endswith("_dir"):  # both directions were trained on
        results = results | {"distribution": "training"}
    return results | {"training": training, "changes": changes}
