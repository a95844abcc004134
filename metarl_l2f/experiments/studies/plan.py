"""What a study's file says, and the runs that follow from it."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, JsonValue, model_validator

from metarl_l2f.common.errors import suggestion
from metarl_l2f.common.settings import Seed, Settings, flatten, typed
from metarl_l2f.runs.files import slug
from metarl_l2f.runs.hashing import digest

Choices = dict[str, JsonValue]
Seeds = Annotated[list[Seed], Field(min_length=1)]
MAIN_TEST = ""


class Study(Settings):
    envs: list[str] | dict[str, Choices] = Field(default_factory=list)
    """Names, or for each heading the keys of its environment."""
    tasks: list[str] = Field(default_factory=list)
    """In place of `envs`, for supervised runs."""
    methods: Annotated[dict[str, Choices], Field(min_length=1)]
    """For each name in the tables, keys of training. One that has its own seed runs once."""
    variants: dict[str, Choices] = Field(default_factory=dict)
    """Further keys, such as tuning's candidates. Every method runs under each of them."""
    seeds: Seeds = Field(default_factory=lambda: [1])
    own_seeds: dict[str, Seeds] = Field(default_factory=dict)
    """For a method, other seeds than those, such as the ones that another study has run."""
    settings: Choices = Field(default_factory=dict)
    """Keys of training that all methods share."""
    tests: dict[str, Choices] = Field(default_factory=dict)
    """Further evaluations of each run, as keys of evaluation."""
    only: dict[str, list[str]] = Field(default_factory=dict)
    """For a method that does not apply everywhere, its environments or tasks."""
    published: dict[str, dict[str, list[float | None] | str]] = Field(default_factory=dict)
    """For an environment and a method, a paper's returns from step 0, or its result in words."""
    paths: list[str] = Field(default_factory=list)
    """On navigation, the methods whose paths are drawn."""

    @property
    def subjects(self) -> list[str]:
        return list(self.envs or self.tasks)

    def subject_keys(self, subject: str) -> Choices:
        own = dict(flatten(self.envs[subject])) if isinstance(self.envs, dict) else {}
        return {"env" if self.envs else "task": "gym" if "env.id" in own else subject} | own

    @property
    def lines(self) -> dict[str, Choices]:
        """The keys of each row of the tables, short of those that all share."""
        return self.lines_of(None)

    def lines_of(self, subject: str | None) -> dict[str, Choices]:
        return {
            f"{method}, {variant}" if variant else method: dict(flatten(own)) | dict(flatten(more))
            for variant, more in (self.variants or {"": {}}).items()
            for method, own in self.methods.items()
            if subject is None or subject in self.only.get(method, self.subjects)
        }

    @model_validator(mode="after")
    def _every_entry_counts(self) -> Self:
        if bool(self.envs) == bool(self.tasks):
            raise ValueError("A study needs either envs, for RL, or tasks, for supervised runs.")
        if "seed" in self.settings and "seeds" in self.model_fields_set:
            raise ValueError(
                "seed under settings would give every run that seed, and seeds would change "
                "nothing. Leave one out, or give seed to one method alone."
            )
        if "seeds" in self.model_fields_set and all("seed" in own for own in self.lines.values()):
            raise ValueError("Every method has a seed of its own, so seeds would change nothing.")
        if twice := [
            name for name in self.own_seeds if "seed" in self.settings | self.lines.get(name, {})
        ]:
            raise ValueError(f"{twice[0]} has both a seed and own_seeds. Leave one out.")
        named = [("published", env, self.subjects) for env in self.published]
        named += [
            ("published", name, [*self.lines]) for own in self.published.values() for name in own
        ]
        named += [("own_seeds", name, [*self.lines]) for name in self.own_seeds]
        named += [("paths", name, [*self.lines]) for name in self.paths]
        named += [("only", name, [*self.methods]) for name in self.only]
        named += [("only", name, self.subjects) for own in self.only.values() for name in own]
        for key, name, known in named:
            if name not in known:
                raise ValueError(
                    f"{key} has '{name}', which is not in this study. {suggestion(name, known)}"
                )
        return self


class Trial(NamedTuple):
    """One run of a study."""

    subject: str
    """Its environment or task."""
    method: str
    choices: Choices
    """What the training command would be given."""
    tests: dict[str, Any]
    """The settings of each evaluation, under its `evaluation_key`."""
    hashes: dict[str, str]
    """Hashes of the user's modules, and of the data."""

    @property
    def config(self) -> Any:
        return self.tests[MAIN_TEST]

    @property
    def heading(self) -> str:
        """The study's own name for its subject, or else the subject's."""
        is_named = self.subject != self.config.subject_name
        return self.subject if is_named else self.config.subject_label

    def with_seed(self, seed: int) -> Self:
        tests = {key: each.model_copy(update={"seed": seed}) for key, each in self.tests.items()}
        return self._replace(choices=self.choices | {"seed": seed}, tests=tests)

    @property
    def name(self) -> Path:
        """It follows from all the settings, code and data, so studies share their common runs."""
        mark = digest([self.config.effective("seed"), self.hashes])[:8]
        stem = f"{self.config.algo.name}-{mark}-seed{self.config.seed}"
        return Path(slug(self.config.subject_name), slug(stem))


def words(choices: dict[str, Any]) -> list[str]:
    """As they are typed on a command line."""
    return [f"{key}={typed(value)}" for key, value in flatten(choices)]


def evaluation_key(choices: Choices) -> str:
    return " ".join(words(choices))
