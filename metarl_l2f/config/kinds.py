"""The two kinds of run, as the commands tell them apart."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from metarl_l2f.config.groups import BUILT_IN, Groups
from metarl_l2f.rl.config import Config as RlConfig
from metarl_l2f.runs.checkpoint_files import read_checkpoint_file
from metarl_l2f.runs.checkpoints import ConfigT, find_checkpoint, subject_of
from metarl_l2f.supervised.config import Config as SupervisedConfig


@dataclass(frozen=True)
class Kind(Generic[ConfigT]):
    name: str
    """How its commands end, as in train-rl."""
    config: type[ConfigT]
    groups: Groups


RL = Kind("rl", RlConfig, Groups(BUILT_IN, ("env", "algo", "tuned", "rollouts", "preset")))
SUPERVISED = Kind(
    "supervised", SupervisedConfig, Groups(BUILT_IN / "supervised", ("task", "algo", "preset"))
)


def kind_of(run: str | Path) -> Kind[Any]:
    subject = subject_of(read_checkpoint_file(find_checkpoint(run)).header["config"])
    return RL if subject == RL.config.subject else SUPERVISED
