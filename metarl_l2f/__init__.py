"""Meta-learning with MAML and L2F, for reinforcement learning, regression and classification.

The names below are the whole Python interface; the submodules are internal. Importing the
package also registers the built-in environments with Gymnasium.
"""

import importlib
from typing import TYPE_CHECKING, Any

import metarl_l2f.envs  # noqa: F401
from metarl_l2f.errors import UserError

if TYPE_CHECKING:
    from metarl_l2f.adaptation.rule import AdaptationRule
    from metarl_l2f.api import Agent, Run, load_run, train
    from metarl_l2f.supervised_api import SupervisedRun, load_supervised, train_supervised
    from metarl_l2f.vector_api import make_vec_env

__all__ = [
    "AdaptationRule",
    "Agent",
    "Run",
    "SupervisedRun",
    "UserError",
    "load_run",
    "load_supervised",
    "make_vec_env",
    "train",
    "train_supervised",
]
_HOMES = {"AdaptationRule": "adaptation.rule", "make_vec_env": "vector_api"}


def __getattr__(name: str) -> Any:
    # On first use, so that the environments can be had without waiting for torch.
    if name in __all__:
        module = _HOMES.get(name, "supervised_api" if "supervised" in name.lower() else "api")
        return getattr(importlib.import_module(f"metarl_l2f.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
