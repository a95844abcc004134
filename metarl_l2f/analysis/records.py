"""Reading what run folders hold, without touching their checkpoints or their code."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, StrictFloat, StrictInt, TypeAdapter, ValidationError

from metarl_l2f.errors import UserError
from metarl_l2f.rl.config import Config
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.runs.metrics import Row, read_metrics


# The parts of a run's files that a comparison reads.
class _Row(BaseModel):
    env_steps: StrictInt
    return_post: StrictFloat


class _Step(BaseModel):
    mean: float
    episodes: int


class _Checkpoint(BaseModel):
    name: str
    iteration: int


class _Results(BaseModel):
    steps: list[_Step]
    protocol: dict[str, Any]
    checkpoint: _Checkpoint
    distribution: str


@dataclass(frozen=True)
class Record:
    path: Path
    config: Config
    metrics: list[Row]
    results: dict[str, Any] | None
    """eval/returns.json, if the run has been evaluated."""

    @property
    def iterations(self) -> int:
        return self.metrics[-1]["iteration"] if self.metrics else 0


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
    try:
        config = Config.parse(settings)
    except UserError as error:
        raise UserError(f"In {folder.config_file}: {error}") from None
    metrics = read_metrics(folder.metrics_file)
    try:
        TypeAdapter(list[_Row]).validate_python(metrics)
    except ValidationError:
        raise UserError(
            f"A row of {folder.metrics_file} lacks env_steps or return_post. Delete or repair it."
        ) from None
    return Record(folder.path, config, metrics, _read_results(folder.path / "eval/returns.json"))


def _read_results(path: Path) -> dict[str, Any] | None:
    if not path.exists():
        return None
    try:
        return _Results.model_validate(json.loads(path.read_bytes())).model_dump()
    except ValueError:
        raise UserError(f"{path} is damaged. Evaluate the run again to replace it.") from None
