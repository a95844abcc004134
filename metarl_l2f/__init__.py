"""Meta-learning with MAML, L2F and RL², for reinforcement learning, regression and classification.

The names below are the whole Python interface; the submodules are internal. Importing the
package also registers the built-in environments with Gymnasium.
"""

import importlib
from typing import TYPE_CHECKING, Any

import metarl_l2f.envs  # noqa: F401
from metarl_l2f.common.errors import UserError

if TYPE_CHECKING:
    from metarl_l2f.adaptation.rule import AdaptationRule
    from metarl_l2f.api.agent import Agent
    from metarl_l2f.api.rl import Run, load_run, train
    from metarl_l2f.api.supervised import SupervisedRun, load_supervised, train_supervised
    from metarl_l2f.api.vec_env import make_vec_env
    from metarl_l2f.rl.algorithm import Actor, Algorithm, Continued, Stage

__all__ = [
    "Actor",
    "AdaptationRule",
    "Agent",
    "Algorithm",
    "Continued",
    "Run",
    "Stage",
    "SupervisedRun",
    "UserError",
    "load_run",
    "load_supervised",
    "make_vec_env",
    "train",
    "train_supervised",
]
_HOMES = ("adaptation.rule", "rl.algorithm", "api.rl", "api.supervised", "api.vec_env")


def __getattr__(name: str) -> Any:
    # On first use, so that the environments can be had without waiting for torch.
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := importlib.import_module(f"metarl_l2f.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
