"""The `policy.*` settings."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from metarl_l2f.common.settings import Count, Only, Positive, Settings

MIN_STD = 1e-6
BUILT_IN = Only("to the built-in MLP, without policy.module", lambda run: not run.policy.module)


class PolicySettings(Settings):
    hidden: Annotated[tuple[Annotated[Count, Field(le=8192)], ...], BUILT_IN] = (100, 100)
    """Widths of the MLP's hidden layers."""
    activation: Annotated[
        Literal["relu", "tanh", "leaky_relu", "elu", "silu", "gelu"],
        BUILT_IN,
        Only("with hidden layers", lambda run: run.policy.hidden),
    ] = "relu"
    """The MLP's activation."""
    output_scale: Annotated[Positive, BUILT_IN] = 0.1
    """Factor on the initial weights of the MLP's last layer."""
    initial_std: Positive = 1.0
    """Initial standard deviation of continuous actions, whose range is ±1."""
    min_std: Annotated[Positive, Field(le=10)] = MIN_STD
    """Floor on that deviation, which keeps a policy exploring."""
    observations: Literal["raw", "scaled", "running"] = "scaled"
    """Inputs as they come, times the family's fixed factors, or standardised by running moments."""
    module: str | None = None
    """Your own nn.Module in place of the MLP, such as my_module:MyNet."""
    kwargs: Annotated[
        dict[str, JsonValue], Only("with policy.module", lambda run: run.policy.module)
    ] = Field(default_factory=dict)
    """Further arguments for that module's constructor."""
