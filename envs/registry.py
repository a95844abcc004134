"""Finding a family's settings by its name.

The first word of a name is a module of this package, which lists its families' settings as
`SETTINGS`: `ant_dir` is in ant.py. So a run imports only its own simulator.
"""

import importlib
import pkgutil
from collections.abc import Mapping
from importlib.resources import files
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from metarl_l2f import envs
from metarl_l2f.common.errors import suggestion
from metarl_l2f.envs.settings import FamilySettings


def _as_named(values: Any) -> Any:
    if not isinstance(values, Mapping):
        return values
    name = str(values.get("name"))
    if (word := name.partition("_")[0]) in {
        one.name for one in pkgutil.iter_modules(envs.__path__)
    }:
        for family in getattr(importlib.import_module(f"{envs.__name__}.{word}"), "SETTINGS", ()):
            if family.model_fields["name"].default == name:
                return family.model_validate(values)
    known = [
        file.name.removesuffix(".yaml")
        for file in files("metarl_l2f.configs").joinpath("env").iterdir()
    ]
    raise ValueError(f"env={name} is unknown. {suggestion(name, known)}")


EnvSettings = Annotated[SerializeAsAny[FamilySettings], BeforeValidator(_as_named)]
