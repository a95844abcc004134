"""What a study's file says, and the runs that follow from it."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, JsonValue

from metarl_l2f.rl.config import Config
from metarl_l2f.runs.files import slug
from metarl_l2f.settings import Seed, Settings, flatten

Choices = dict[str, JsonValue]
MAIN_TEST = ""


class Study(Settings):
    envs: Annotated[list[str], Field(min_length=1)]
    methods: Annotated[dict[str, Choices], Field(min_length=1)]
    """For each name in the tables, keys of train-rl. One that has its own seed runs once."""
    seeds: Annotated[list[Seed], Field(min_length=1)] = Field(default_factory=lambda: [1])
    settings: Choices = Field(default_factory=dict)
    """Keys of train-rl that all methods share."""
    tests: dict[str, Choices] = Field(default_factory=dict)
    """Further evaluations of each run, as keys of eval-rl."""
    published: dict[str, dict[str, list[float | None]]] = Field(default_factory=dict)
    """For an environment and a method, a paper's returns from step 0."""
    paths: list[str] = Field(default_factory=list)
    """On navigation, the methods whose paths are drawn."""


class Trial(NamedTuple):
    """One run of a study."""

    env: str
    method: str
    choices: Choices
    """What train-rl would be given."""
    tests: dict[str, Config]
    """The settings of each evaluation, under its `evaluation_key`."""

    @property
    def config(self) -> Config:
        return self.tests[MAIN_TEST]

    def with_seed(self, seed: int) -> Self:
        tests = {key: each.model_copy(update={"seed": seed}) for key, each in self.tests.items()}
        return self._replace(choices=self.choices | {"seed": seed}, tests=tests)

    @property
    def name(self) -> Path:
        """It follows from the settings alone, so studies share their common runs."""
        ignored = {"seed", "log", *self.config.machine_keys}
        # Without defaults, so that a key added in a later release renames no run.
        settings = self.config.model_dump(mode="json", exclude=ignored, exclude_defaults=True)
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:8]
        stem = f"{self.config.algo.name}-{digest}-seed{self.config.seed}"
        return Path(slug(self.config.env.name), slug(stem))


def words(choices: dict[str, Any]) -> list[str]:
    """As they are typed on a command line."""
    return [
        f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for key, value in flatten(choices)
    ]


def evaluation_key(choices: Choices) -> str:
    return " ".join(words(choices))
