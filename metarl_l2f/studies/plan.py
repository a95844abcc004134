"""What a study's file says, and the runs that follow from it."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, JsonValue, model_validator

from metarl_l2f.errors import suggestion
from metarl_l2f.rl.config import Config
from metarl_l2f.runs.files import slug
from metarl_l2f.runs.hashing import digest
from metarl_l2f.settings import Seed, Settings, flatten, typed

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

    @model_validator(mode="after")
    def _every_entry_counts(self) -> Self:
        if "seed" in self.settings and "seeds" in self.model_fields_set:
            raise ValueError(
                "seed under settings would give every run that seed, and seeds would change "
                "nothing. Leave one out, or give seed to one method alone."
            )
        if "seeds" in self.model_fields_set and all("seed" in own for own in self.methods.values()):
            raise ValueError("Every method has a seed of its own, so seeds would change nothing.")
        named = [("published", env, self.envs) for env in self.published]
        named += [
            ("published", name, [*self.methods]) for own in self.published.values() for name in own
        ]
        named += [("paths", name, [*self.methods]) for name in self.paths]
        for key, name, known in named:
            if name not in known:
                raise ValueError(
                    f"{key} has '{name}', which is not in this study. {suggestion(name, known)}"
                )
        return self


class Trial(NamedTuple):
    """One run of a study."""

    env: str
    method: str
    choices: Choices
    """What train-rl would be given."""
    tests: dict[str, Config]
    """The settings of each evaluation, under its `evaluation_key`."""
    code: dict[str, str]
    """Hashes of the user's modules."""

    @property
    def config(self) -> Config:
        return self.tests[MAIN_TEST]

    def with_seed(self, seed: int) -> Self:
        tests = {key: each.model_copy(update={"seed": seed}) for key, each in self.tests.items()}
        return self._replace(choices=self.choices | {"seed": seed}, tests=tests)

    @property
    def name(self) -> Path:
        """It follows from all the settings and code, so studies share their common runs."""
        mark = digest([self.config.effective("seed"), self.code])[:8]
        stem = f"{self.config.algo.name}-{mark}-seed{self.config.seed}"
        return Path(slug(self.config.env.name), slug(stem))


def words(choices: dict[str, Any]) -> list[str]:
    """As they are typed on a command line."""
    return [f"{key}={typed(value)}" for key, value in flatten(choices)]


def evaluation_key(choices: Choices) -> str:
    return " ".join(words(choices))
