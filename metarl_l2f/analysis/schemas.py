"""The parts of a run's metrics and results that a comparison reads."""

from collections.abc import Sequence
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, StrictFloat, StrictInt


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


class Results(BaseModel):
    steps: Sequence[_Step]
    protocol: dict[str, Any]
    checkpoint: _Checkpoint
    distribution: str


class _SupervisedStep(_Step):
    sources: dict[str, _Share] = {}


class SupervisedResults(Results):
    steps: Sequence[_SupervisedStep]


class RlResults(Results):
    steps: Sequence[_RlStep]
    training_tasks: _RlSteps | None = None
