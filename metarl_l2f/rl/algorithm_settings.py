"""What every algorithm's `algo.*` settings have, and finding an algorithm by its `algo.type`."""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from metarl_l2f.common.errors import suggestion
from metarl_l2f.common.settings import Only, Settings
from metarl_l2f.rl.algorithm import Algorithm, Context

if TYPE_CHECKING:
    from metarl_l2f.rl.config import Config

PACKAGE = "metarl_l2f.rl.algorithms"


class AlgorithmSettings(Settings):
    method_keys: ClassVar[tuple[str, ...]] = ("type",)
    """What a method's name stands for. A variant that changes one of these needs its own name."""
    search_ranges: ClassVar[Mapping[str, list[float]]] = {}
    """What the tuner searches besides, or in place of, the ranges that all algorithms share."""

    name: Annotated[str, Field(min_length=1)]
    """The method's name in tables and legends."""

    @property
    def shared_keys(self) -> set[str]:
        """Those of the keys marked `read_by` that this algorithm reads."""
        return set()

    @property
    def unread_keys(self) -> dict[str, str]:
        """Keys within those that it does not read after all, each with where it applies."""
        return {}

    def trained_steps(self, config: "Config") -> int:
        """The step of adaptation that training optimises, and validation scores."""
        return 1

    def lanes_and_episodes(self, config: "Config", horizon: int) -> tuple[int, int]:
        """Of each task's batch in training."""
        return config.train.episodes, 1

    def check(self, config: "Config") -> None:
        """Raise a ValueError if the other sections do not suit this algorithm."""

    def build(self, context: Context) -> Algorithm:
        return next(one for one in algorithms().values() if one.settings_class is type(self))(
            context
        )


def read_by(key: str, which: str) -> Only:
    """Marks a key outside `algo` that only some algorithms read."""
    return Only(which, lambda run: key in run.algo.shared_keys)


@cache
def algorithms() -> dict[str, type[Algorithm]]:
    """Each module of rl/algorithms/ offers one, as `ALGORITHM`."""
    modules = pkgutil.iter_modules(importlib.import_module(PACKAGE).__path__)
    return {one.name: importlib.import_module(f"{PACKAGE}.{one.name}").ALGORITHM for one in modules}


def foreign_keys(own: type[AlgorithmSettings]) -> dict[str, str]:
    """The keys that only other algorithms have, each with where it applies."""
    return {
        key: f"to methods such as algo={fields['name'].default}"
        for fields in (one.settings_class.model_fields for one in reversed(algorithms().values()))
        for key in fields.keys() - own.model_fields.keys()
    }


def as_named(values: Any) -> Any:
    """Foreign keys are left out, since environments and presets have defaults for any algorithm."""
    if not isinstance(values, Mapping):
        return values
    name = str(
        values.get("type", "maml" if values.get("baseline", "none") == "none" else "baselines")
    )
    if name not in algorithms():
        raise ValueError(f"algo.type={name} is unknown. {suggestion(name, algorithms())}")
    kind = algorithms()[name].settings_class
    foreign = foreign_keys(kind)
    return kind.model_validate({key: value for key, value in values.items() if key not in foreign})
