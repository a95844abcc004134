"""The `algo.*` settings of PEARL."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from metarl_l2f.common.settings import Count, NonNegative, Positive
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.trials.algorithm import TrialSettings
from metarl_l2f.rl.trials.buffer import Megabytes

Samples = Annotated[Count, Field(le=4096)]


class PearlSettings(TrialSettings):
    search_ranges: ClassVar[Mapping[str, list[float]]] = {
        "advantage.discount": [0.8, 0.995],
        "algo.kl_weight": [0.001, 1.0],
        "algo.rate": [1e-3, 6e-3],
    }

    name: Annotated[str, Field(min_length=1)] = "pearl"
    """The method's name in tables and legends."""
    type: Literal["pearl"] = "pearl"
    latent: Annotated[Count, Field(le=256)] = 3
    """Dimensions of the task's embedding."""
    kl_weight: NonNegative = 0.01
    """β, on the mean KL from a task's posterior to N(0, I)."""
    encoder_hidden: tuple[Annotated[Count, Field(le=8192)], ...] = (64, 64)
    """Widths of the encoder's hidden layers. policy.hidden shapes the policy and the critics."""
    reads_changes: bool = False
    """Show the encoder how each step changed the observation. Set it where the dynamics vary."""
    rewarded_only: bool = False
    """Infer the task only from steps with a reward. Until the first, the prior stands."""
    resample_every: Count | None = None
    """Also draw the embedding anew after this many steps of an episode."""
    rounds: Count = 20
    """Iterations until the training tasks come again."""
    updates: Annotated[Count, Field(le=100_000)] = 250
    """Adam steps in an iteration."""
    update_tasks: Samples = 16
    """Tasks in each of those."""
    batch: Samples = 16
    """Transitions of each task for SAC."""
    context_steps: Samples = 32
    """Transitions of each task for the encoder."""
    return_steps: Annotated[Count, Field(le=100)] = 3
    """Rewards in a critic's target before it takes a value. SAC's own has 1."""
    target_entropy: Annotated[float, Field(ge=-10, le=0.6)] = -0.3
    """For each action, the entropy that the temperature holds. Uniform noise has 0.69."""
    entropy_fall: Annotated[NonNegative, Field(le=10)] = 0.0
    """How far that target falls over algo.decay_iterations, for a steadier policy at the end."""
    action_penalty: NonNegative = 0.0
    """On the square of the policy's means, where the critics overlook a cost of control."""
    rate: Positive = 3e-3
    """Adam's rate."""
    target_rate: Annotated[Positive, Field(le=1)] = 0.03
    """The share by which the target critics follow at each step."""
    buffer_megabytes: Megabytes = 400
    """Bound on the latest episodes that are kept, on disk and, twice over, in memory."""

    @property
    def unread_keys(self) -> dict[str, str]:
        keys = "advantage.gae_lambda", "policy.initial_std", "policy.min_std"
        return dict.fromkeys(keys, "to on-policy methods")

    def check(self, config: Config) -> None:
        super().check(config)
        if config.train.episodes < 2:
            raise ValueError(
                f"algo={self.name} needs an episode to infer the task from, and one to use that. "
                "Raise train.episodes to 2."
            )
        if config.advantage.discount == 1:
            raise ValueError(
                f"algo={self.name} counts on rewards past the horizon, which would never end. "
                "Lower advantage.discount below 1."
            )
