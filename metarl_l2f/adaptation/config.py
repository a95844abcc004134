"""The `algo.*` settings: how a method adapts."""

from typing import Literal

from metarl_l2f.settings import Count, NonNegative, Settings


class AdaptationSettings(Settings):
    name: str = "maml"
    """The method's name in tables and legends."""
    inner_steps: Count = 1
    """Gradient steps of adaptation during training."""
    inner_rate: NonNegative = 0.1
    """Size of those steps."""
    first_order: bool = False
    """Treat the inner gradients as constants in the outer update."""
    attenuation: Literal["none", "task", "static"] = "none"
    """L2F's γ: absent, computed from each task's gradients, or learned once for all tasks."""
    normalise_embedding: bool = True
    """Divide the attenuator's inputs by their running root mean square."""
    resample: bool = True
    """Take the first step on fresh episodes of the attenuated policy."""
