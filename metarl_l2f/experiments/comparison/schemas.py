"""The parts of a run's metrics and results that a comparison reads."""

from collections.abc import Sequence
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, StrictFloat, StrictInt

from metarl_l2f.runs.labels import Distribution


class RlRow(BaseModel):
    env_steps: StrictInt
    return_post: StrictFloat


class SupervisedRow(BaseModel):
    score: StrictFloat = Field(validation_alias=AliasChoices("mse_post", "accuracy_post"))


class _Step(BaseModel):
    mean: float


class _Share(BaseModel):
    mean: float
    ci95: tuple[float, float] | None


class _Group(BaseModel):
    success: _Share | None = None


class _RlStep(_Step, _Group):
    episodes: int
    groups: dict[str, _Group] = {}


class _RlSteps(BaseModel):
    steps: Sequence[_RlStep]


class _Checkpoint(BaseModel):
    name: str
    iteration: int


class _Training(BaseModel):
    settings: dict[str, Any]
    iterations: int
    code: dict[str, str]
    data: str | None
    stalled: bool = False


class ResultsFile(BaseModel):
    """Format 1 has none of the keys that have a default."""

    algo: str
    seed: int
    subject: str = Field(validation_alias=AliasChoices("env", "task"))
    metric: str = "return"
    inner_rate: float | None
    baseline_kl: float | None = None
    training: _Training | None = None
    changes: dict[str, dict[str, Any]] = {}
    code: dict[str, str] = {}
    notes: list[str] = []
    steps: Sequence[_Step]
    protocol: dict[str, Any]
    checkpoint: _Checkpoint
    distribution: Distribution


class _SupervisedStep(_Step):
    sources: dict[str, _Share] = {}


class ScoresFile(ResultsFile):
    steps: Sequence[_SupervisedStep]


class ReturnsFile(ResultsFile):
    steps: Sequence[_RlStep]
    training_tasks: _RlSteps | None = None
