"""The keys of `env=gym`."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from metarl_l2f.common.settings import Count, Settings
from metarl_l2f.common.spreads import Spread, read_spreads


def _readable(vary: Any) -> Any:
    read_spreads(vary, "env.vary", "length")
    return vary


class GymOptions(Settings):
    id: str = ""
    """A Gymnasium id, such as CartPole-v1 or my_module:MyEnv-v0."""
    horizon: Count | None = None
    """Steps in an episode; by default the registered max_episode_steps."""
    kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    """Arguments for the environment's constructor."""
    vary: Annotated[dict[str, JsonValue] | None, BeforeValidator(_readable)] = None
    """What differs between tasks, each with its range or choices, as env.vary.length=[0.1,2.0]."""
    wrappers: tuple[str, ...] | None = None
    """Wrappers to put around it, from the inside out, as [minigrid.wrappers:ImgObsWrapper]."""
    stateful: bool = False
    """Accept an environment whose episodes depend on its earlier ones, as a curriculum's do."""

    @property
    def spreads(self) -> dict[str, Spread]:
        return read_spreads(self.vary, "env.vary", "length")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.id:
            raise ValueError("env=gym needs an id. Add one such as env.id=my_module:MyEnv-v0.")
        return self
