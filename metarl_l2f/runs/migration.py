"""Bringing what an earlier format stored up to today's."""

import copy
from typing import Any

FORMAT_VERSION = 2


def upgraded_header(header: dict[str, Any], version: int) -> dict[str, Any]:
    if version > 1:
        return header
    return header | {"config": upgraded_settings(header["config"]), "origin": {"is_whole": False}}


def upgraded_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Keys that format 1 lacks get the values under which its runs compute what they did."""
    settings = copy.deepcopy(settings)
    if "task" in settings:
        settings["model"] |= {"head": "last_declared", "frozen_statistics": False}
        settings["eval"]["backtrack"] = False
        train = settings["train"]
        if train["decay_iterations"] == train["iterations"]:
            train["decay_iterations"] = None
    else:
        settings["algo"]["replay"] = "actions"
        settings["eval"]["baseline_kl"] = None
        if settings["env"]["name"] == "gym":
            settings["env"]["stateful"] = True
    return settings
