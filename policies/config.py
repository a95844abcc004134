"""The `policy.*` settings."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from metarl_l2f.settings import Count, Positive, Settings


class PolicySettings(Settings):
    hidden: tuple[Annotated[Count, Field(le=8192)], ...] = (100, 100)
    """Widths of the MLP's hidden layers."""
    activation: Literal["relu", "tanh", "leaky_relu", "elu", "silu", "gelu"] = "relu"
    """The MLP's activation."""
    output_scale: Positive = 0.1
    """Factor on the initial weights of the MLP's last layer."""
    initial_std: Positive = 1.0
    """Initial standard deviation of continuous actions, whose range is ±1."""
    observations: Literal["raw", "scaled", "running"] = "scaled"
    """Inputs as they come, times the family's fixed factors, or standardised by running moments."""
    module: str | None = None
    """Your own nn.Module in place of the MLP, such as my_module:MyNet."""
    kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    """Further arguments for that module's constructor."""
