"""The `algo.*` settings of VariBAD. Those of its PPO are RL²'s."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from metarl_l2f.common.settings import Count, NonNegative, Positive
from metarl_l2f.rl.trials.buffer import Megabytes
from metarl_l2f.rl.trials.ppo import PpoSettings


class VaribadSettings(PpoSettings):
    search_ranges: ClassVar[Mapping[str, list[float]]] = {"algo.kl_weight": [0.1, 10.0]}

    name: Annotated[str, Field(min_length=1)] = "varibad"
    """The method's name in tables and legends."""
    type: Literal["varibad"] = "varibad"
    latent: Annotated[Count, Field(le=256)] = 5
    """Dimensions of the task's embedding."""
    kl_weight: NonNegative = 1.0
    """β, on the KL from each belief to the one before."""
    transition_weight: NonNegative = 0.0
    """On decoding next observations beside rewards. Set it where the dynamics vary."""
    rewards_by_place: bool = False
    """Decode a reward from the next observation alone, where nothing else decides it."""
    decoder_hidden: tuple[Annotated[Count, Field(le=8192)], ...] = (64, 64)
    """Widths of each decoder's hidden layers."""
    belief_rate: Positive = 6e-3
    """Adam's rate for the encoder and the decoders. It falls as algo.rate does."""
    belief_steps: Annotated[Count, Field(le=10_000)] = 8
    """Their Adam steps in an iteration."""
    buffer_megabytes: Megabytes = 100
    """Bound on the latest trials that are kept for those steps, in memory and on disk."""
