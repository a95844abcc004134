"""A user's Gymnasium environment, named by `env.id`."""

from typing import Any, ClassVar, Literal, Self

import gymnasium
from gymnasium.envs.registration import EnvSpec
from pydantic import Field, JsonValue, model_validator

from metarl_l2f.common.settings import Count
from metarl_l2f.envs.family import TaskFamily
from metarl_l2f.envs.settings import FamilySettings


class GymSettings(FamilySettings):
    needs_workers: ClassVar[bool] = True

    name: Literal["gym"] = "gym"
    id: str = ""
    """A Gymnasium id, such as my_module:MyEnv-v0."""
    horizon: Count | None = None
    """Steps in an episode; by default the registered max_episode_steps."""
    kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    """Arguments for the environment's constructor."""
    stateful: bool = False
    """Accept an environment whose episodes depend on its earlier ones, as a curriculum's do."""

    @property
    def label(self) -> str:
        return self.id

    def user_code(self) -> dict[str, str]:
        return {"env.id": f"env.id={self.id} env.kwargs={self.kwargs}"}

    def registration(self) -> EnvSpec | None:
        return gymnasium.registry.get(self.id)

    def code_sources(self) -> list[Any]:
        if ":" in self.id:
            return [self.id]
        if (spec := self.registration()) is None:
            return []
        return [spec.entry_point, *(wrapper.entry_point for wrapper in spec.additional_wrappers)]

    @model_validator(mode="after")
    def _needs_id(self) -> Self:
        if not self.id:
            raise ValueError("env=gym needs an id. Add one such as env.id=my_module:MyEnv-v0.")
        return self

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        from metarl_l2f.envs.gym.adapter import GymFamily

        return GymFamily(self, filming)


SETTINGS = (GymSettings,)
