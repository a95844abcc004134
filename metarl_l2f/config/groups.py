"""Hydra's groups: the YAML files behind env=, task=, algo=, rollouts= and preset=."""

import copy
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple, cast

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from metarl_l2f.common.errors import UserError, suggestion

BUILT_IN = Path(str(files("metarl_l2f.configs")))
YAML_ERRORS = (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError, OSError)


class Groups(NamedTuple):
    root: Path
    names: tuple[str, ...]

    def options(self, group: str, directory: Path | None = None) -> dict[str, Path]:
        """The file behind each of a group's names. `directory` holds a user's own groups."""
        roots = [directory, self.root] if directory else [self.root]
        return {file.stem: file for root in roots for file in sorted((root / group).glob("*.yaml"))}

    def compose(self, chosen: Mapping[str, Any], directory: Path | None = None) -> dict[str, Any]:
        """The nested settings that these groups' files and the default groups' give."""
        if directory and not directory.is_dir():
            raise UserError(
                f"--config-dir {directory} is not a folder. "
                f"Give the one that holds {self.names[0]}/."
            )
        for group, name in chosen.items():
            if name not in (names := list(self.options(group, directory))):
                raise UserError(f"{group}={name} is unknown. {suggestion(str(name), names)}")
        others = [env for env in self.options("env") if not env.startswith("halfcheetah")]
        if chosen.get("preset") == "gymnasium" and chosen.get("env") in (None, *others):
            raise UserError(
                "preset=gymnasium is for the cheetahs. Add one, as env=halfcheetah_vel."
            )
        overrides = [f"{group}='{name}'" for group, name in chosen.items()]
        if directory:
            quoted = directory.resolve().as_posix().replace("'", r"\'")
            overrides.append(f"hydra.searchpath=['file://{quoted}']")
        try:
            # A user's files may change between two calls, and the package's do not.
            compose = _composed if directory else _composed_once
            return copy.deepcopy(compose(self.root, *overrides))
        except YAML_ERRORS as error:
            raise UserError(
                f"A config file cannot be read. Repair it, as UTF-8:\n{error}"
            ) from None

    def method(self, name: str) -> dict[str, Any] | None:
        """The settings that a built-in method's own file has, over those of any that it extends."""
        file = self.options("algo").get(name)
        settings: Any = yaml.safe_load(file.read_bytes()) if file else {}
        own = settings.get("algo", settings)  # some files also set other sections
        for extended in settings.get("defaults", ()):
            own = (self.method(extended) or {}) | own
        return own or None


def _composed(root: Path, *overrides: str) -> dict[str, Any]:
    """Hydra allows one instance, and the caller may be a Hydra application itself."""
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(str(root), version_base="1.3"):
            composed = hydra.compose("config", list(overrides))
    finally:
        GlobalHydra.instance().hydra = outer
    return cast(dict[str, Any], OmegaConf.to_container(composed, resolve=True))


_composed_once = cache(_composed)
