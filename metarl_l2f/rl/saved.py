"""An RL run's checkpoints."""

from metarl_l2f.rl.config import Config
from metarl_l2f.runs import saved


class Saved(saved.Saved[Config]):
    config_class = Config
