"""Meta-reinforcement learning with MAML-TRPO and L2F.

The names below are the whole Python interface; the submodules are internal. Importing the
package also registers the built-in environments with Gymnasium.
"""

import importlib
from typing import TYPE_CHECKING, Any

import metarl_l2f.envs  # noqa: F401
from metarl_l2f.errors import UserError

if TYPE_CHECKING:
    from metarl_l2f.api import Agent, Run, load_run, train

__all__ = ["Agent", "Run", "UserError", "load_run", "train"]


def __getattr__(name: str) -> Any:
    # On first use, so that the environments can be had without waiting for torch.
    if name in __all__:
        return getattr(importlib.import_module("metarl_l2f.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
