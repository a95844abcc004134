"""Bringing what an earlier format stored up to today's."""

import copy
from typing import Any

from torch import Tensor

FORMAT_VERSION = 3


def upgraded_header(header: dict[str, Any], version: int) -> dict[str, Any]:
    if version > 1:
        return header
    return header | {"config": upgraded_settings(header["config"]), "origin": {"is_whole": False}}


def upgraded_tensors(
    tensors: dict[str, Tensor], header: dict[str, Any], version: int
) -> dict[str, Tensor]:
    """Before format 3 the trained baselines had a critic, which their policies never read."""
    if version > 2 or header["config"]["algo"].get("baseline") not in ("pretrain", "oracle"):
        return tensors
    return {name: value for name, value in tensors.items() if not name.startswith("critic.")}


def upgraded_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Keys that format 1 lacks get the values under which its runs compute what they did."""
    settings = copy.deepcopy(settings)
    added: dict[str, dict[str, Any]]
    if "task" in settings:
        added = {
            "model": {"head": "last_declared", "frozen_statistics": False},
            "eval": {"backtrack": False},
        }
        train = settings["train"]
        if train["decay_iterations"] == train["iterations"]:
            train["decay_iterations"] = None
    else:
        added = {"algo": {"replay": "actions"}, "eval": {"baseline_kl": None}}
        if settings["env"]["name"] == "gym":
            added["env"] = {"stateful": True}
    return settings | {section: keys | settings[section] for section, keys in added.items()}
