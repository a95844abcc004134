"""The two kinds of run, as the commands tell them apart."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from metarl_l2f.cli.groups import BUILT_IN, Groups
from metarl_l2f.rl.config import Config as RlConfig
from metarl_l2f.rl.saved import Saved as RlSaved
from metarl_l2f.runs.checkpoints import load_checkpoint
from metarl_l2f.runs.saved import ConfigT, SavedT, find_checkpoint, subject_of
from metarl_l2f.supervised.config import Config as SupervisedConfig
from metarl_l2f.supervised.saved import Saved as SupervisedSaved


@dataclass(frozen=True)
class Kind(Generic[ConfigT, SavedT]):
    name: str
    """How its commands end, as in train-rl."""
    config: type[ConfigT]
    saved: type[SavedT]
    groups: Groups


RL = Kind(
    "rl",
    RlConfig,
    RlSaved,
    Groups(
        BUILT_IN,
        {
            "env": "environments",
            "algo": "algorithms",
            "rollouts": "where rollouts run",
            "preset": "presets",
        },
    ),
)
SUPERVISED = Kind(
    "supervised",
    SupervisedConfig,
    SupervisedSaved,
    Groups(BUILT_IN / "supervised", {"task": "tasks", "algo": "algorithms", "preset": "presets"}),
)


def kind_of(run: str | Path) -> Kind[Any, Any]:
    subject = subject_of(load_checkpoint(find_checkpoint(run)).header["config"])
    return RL if subject == RL.config.subject else SUPERVISED
