"""The keys of `env=gym`."""

from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from metarl_l2f.common.settings import Count, Settings, flatten, typed

CHOICES = ".choices"
HOW_TO_VARY = (
    "Write a range as env.vary.length=[0.1,2.0], and choices as env.vary.length=[0.5,1.0,2.0] or "
    "env.vary.length.choices=[0.5,2.0]. Put braces in quotes: 'env.vary={length:[0.1,2.0]}'."
)


class Spread(NamedTuple):
    """What one name of `env.vary` is drawn from."""

    values: list[Any]
    is_range: bool


def _is_by_name(vary: Any) -> Any:
    if vary is not None and not isinstance(vary, dict):
        raise ValueError(f"env.vary={typed(vary)} names nothing to vary. {HOW_TO_VARY}")
    return vary


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


class GymOptions(Settings):
    id: str = ""
    """A Gymnasium id, such as CartPole-v1 or my_module:MyEnv-v0."""
    horizon: Count | None = None
    """Steps in an episode; by default the registered max_episode_steps."""
    kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    """Arguments for the environment's constructor."""
    vary: Annotated[dict[str, JsonValue] | None, BeforeValidator(_is_by_name)] = None
    """What differs between tasks, each with its range or choices, as env.vary.length=[0.1,2.0]."""
    wrappers: tuple[str, ...] | None = None
    """Wrappers to put around it, from the inside out, as [minigrid.wrappers:ImgObsWrapper]."""
    stateful: bool = False
    """Accept an environment whose episodes depend on its earlier ones, as a curriculum's do."""

    @property
    def spreads(self) -> dict[str, Spread]:
        """Sorted, so that the order of typing changes no task. A null leaves its name out."""
        found: dict[str, Spread] = {}
        for key, values in sorted(flatten(self.vary or {})):
            if values is None:
                continue
            name = key.removesuffix(CHOICES)
            if not (isinstance(values, list) and values):
                raise ValueError(f"env.vary.{key}={typed(values)} is not a list. {HOW_TO_VARY}")
            is_range = name == key and len(values) == 2 and all(map(is_number, values))
            if is_range and values[0] > values[1]:
                raise ValueError(
                    f"env.vary.{key}={typed(values)} runs backwards. Write [low,high]."
                )
            found[name] = Spread(values, is_range)
        return found

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.id:
            raise ValueError("env=gym needs an id. Add one such as env.id=my_module:MyEnv-v0.")
        if not self.spreads and self.vary is not None:
            raise ValueError(f"env.vary names nothing to vary. {HOW_TO_VARY}")
        return self
