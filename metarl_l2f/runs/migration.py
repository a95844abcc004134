"""Bringing what an earlier format stored up to today's."""

import copy
from typing import Any

import torch
from torch import Tensor

FORMAT_VERSION = 6
EARLIER_L2F = "This run's l2f is the method that is now algo=l2f_resample."


def upgraded_header(header: dict[str, Any], version: int) -> dict[str, Any]:
    if version == 1:
        header = header | {
            "config": upgraded_settings(header["config"]),
            "origin": {"is_whole": False},
        }
    elif version < 4:
        header = header | {"config": _with_papers_gamma(header["config"])}
    if version < 6:
        header = header | {"config": _with_first_tasks(header["config"])}
    if version < 5 and "env" in header["config"] and header["config"]["algo"]["name"] == "l2f":
        origin = header["origin"]
        return header | {"origin": origin | {"notes": [*origin.get("notes", ()), EARLIER_L2F]}}
    return header


def upgraded_tensors(
    tensors: dict[str, Tensor], header: dict[str, Any], version: int
) -> dict[str, Tensor]:
    if version > 3:
        return tensors
    settings = header["config"]
    if version < 3 and settings["algo"].get("baseline") in ("pretrain", "oracle"):
        # They had a critic, which their policies never read.
        tensors = {name: one for name, one in tensors.items() if not name.startswith("critic.")}
    if _takes_policy_gradient_steps(settings):
        tensors = tensors | {"log_kl_factor": torch.zeros(1)}
    return tensors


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
        added = {"eval": {"baseline_kl": None}}
        if _takes_policy_gradient_steps(settings):
            added["algo"] = {"replay": "actions"}
        if settings["env"]["name"] == "gym":
            added["env"] = {"stateful": True}
    sections = {section: keys | settings[section] for section, keys in added.items()}
    return _with_first_tasks(_with_papers_gamma(settings | sections))


def _with_first_tasks(settings: dict[str, Any]) -> dict[str, Any]:
    """The only version of FS10 before format 6."""
    if settings.get("env", {}).get("name") not in ("fs10_mujoco", "rlbench_fs10"):
        return settings
    return settings | {"env": {"version": 0} | settings["env"]}


def _with_papers_gamma(settings: dict[str, Any]) -> dict[str, Any]:
    """The only γ of RL before format 4."""
    if not _takes_policy_gradient_steps(settings):
        return settings
    return settings | {"algo": {"transform": "sigmoid"} | settings["algo"]}


def _takes_policy_gradient_steps(settings: dict[str, Any]) -> bool:
    return "env" in settings and "type" not in settings["algo"]
