"""YAML files of keys, such as a study's and the best.yaml that tuning writes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import flatten
from metarl_l2f.config.groups import YAML_ERRORS
from metarl_l2f.config.overrides import Choices


def read_keys(file: Path) -> Choices:
    try:
        content = OmegaConf.to_container(OmegaConf.load(file), resolve=True)
    except YAML_ERRORS as error:
        raise UserError(f"{file} cannot be read. Repair it, as UTF-8:\n{error}") from None
    if not isinstance(content, dict):
        raise UserError(f"{file} holds a list. Write a line of `key: value` for each key.")
    return {str(key): value for key, value in content.items()}


def with_config_file(choices: Mapping[str, Any]) -> Choices:
    """Under dotted keys, these choices over those of the file that `config` names."""
    typed = dict(flatten(choices))
    if (name := typed.pop("config", None)) is None:
        return typed
    if not (file := Path(str(name)).expanduser()).is_file():
        raise UserError(f"config={file} is not a file. Name a YAML file, such as OUT/best.yaml.")
    stored = dict(flatten(read_keys(file)))
    if stored.keys() >= {"resume", "log.wandb", "algo.name"}:
        raise UserError(
            f"{file} is a run's record of all its settings. config takes a file of the keys that "
            f"you would type. To continue that run, use out={file.parent} resume=true."
        )
    return stored | typed
