"""The `algo.*` settings: how a method adapts."""

from typing import Annotated, Literal

from pydantic import Field

from metarl_l2f.settings import Count, NonNegative, Settings

# What a method's name stands for. A variant that changes one of these needs its own name.
METHOD_KEYS = ("first_order", "attenuation", "normalise_embedding", "resample")


class AdaptationSettings(Settings):
    name: Annotated[str, Field(min_length=1)] = "maml"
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
