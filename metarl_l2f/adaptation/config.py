"""The `algo.*` settings: how a method adapts."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, JsonValue, model_validator

from metarl_l2f.common.settings import Count, Fraction, NonNegative, Only, Positive, Settings

WITH_EMBEDDING = Only(
    "to methods that read a task's gradients, such as algo=l2f",
    lambda run: run.algo.attenuation == "task" or run.algo.module,
)
WITH_SEVERAL_STEPS = Only("with algo.inner_steps above 1", lambda run: run.algo.inner_steps > 1)
WITH_ATTENUATOR = Only(
    "to methods that attenuate for each task, such as algo=l2f",
    lambda run: run.algo.attenuation == "task",
)
META_TRAINED = Only(
    "to methods that adapt in training, which a baseline does not",
    lambda run: run.algo.baseline == "none",
)
STEPPING = Only(
    "to methods that take gradient steps", lambda run: run.algo.baseline != "nearest_neighbour"
)


class AdaptationSettings(Settings):
    """What every trainer offers."""

    method_keys: ClassVar[tuple[str, ...]] = (
        *("first_order", "attenuation", "normalise_embedding"),
        *("attenuator_width", "per_unit", "learned_rates", "module"),
    )
    """What a method's name stands for. A variant that changes one of these needs its own name."""

    name: Annotated[str, Field(min_length=1)] = "maml"
    """The method's name in tables and legends."""
    inner_steps: Count = 1
    """Gradient steps of adaptation during training."""
    inner_rate: Annotated[NonNegative, STEPPING] = 0.1
    """Size of those steps."""
    first_order: Annotated[bool, META_TRAINED] = False
    """Treat the inner gradients as constants in the outer update."""
    attenuation: Literal["none", "task", "static"] = "none"
    """L2F's γ: absent, computed from each task's gradients, or learned once for all tasks."""
    normalise_embedding: Annotated[bool, WITH_EMBEDDING] = True
    """Divide the attenuator's inputs by their running root mean square."""
    attenuator_width: Annotated[Annotated[Count, Field(le=8192)] | None, WITH_ATTENUATOR] = None
    """Hidden units of the attenuator; with null, one for each tensor that it attenuates."""
    per_unit: Annotated[bool, WITH_ATTENUATOR] = False
    """Also give each unit of a layer a factor of its own, on top of the layer's γ."""
    learned_rates: Literal["none", "layer", "parameter"] = "none"
    """Learn an inner rate for each layer and step (MAML++), or for each parameter (Meta-SGD)."""
    module: str | None = None
    """Your own metarl_l2f.AdaptationRule, such as my_module:MyRule."""
    kwargs: Annotated[
        dict[str, JsonValue], Only("with algo.module", lambda run: run.algo.module)
    ] = Field(default_factory=dict)
    """Arguments for its constructor."""

    @property
    def learns_rates(self) -> bool:
        return self.learned_rates != "none"


class InnerLoopSettings(AdaptationSettings):
    """Everything that the inner loop can do. Its defaults change nothing."""

    method_keys = (*AdaptationSettings.method_keys, "transform", "scope")

    transform: Literal["sigmoid", "centred", "scale", "affine"] = "sigmoid"
    """What attenuation does to θ: γθ with γ in (0, 1), in (0, 2) or unbounded; or γθ + β."""
    scope: Literal["parameter", "filter", "layer", "network"] = "layer"
    """What shares one static γ."""
    inner_clip: Annotated[Positive | None, STEPPING] = None
    """Limit on each entry of an inner gradient."""
    dropgrad: Annotated[Literal["none", "gaussian", "bernoulli"], META_TRAINED] = "none"
    """DropGrad's noise on the inner gradients, in training only."""
    dropgrad_rate: Annotated[
        Fraction, Field(lt=1), Only("with algo.dropgrad", lambda run: run.algo.dropgrad != "none")
    ] = 0.1
    """Its p. The noise has mean 1 and variance p / (1 − p)."""

    @classmethod
    def widened(cls, settings: AdaptationSettings) -> Self:
        return cls(**settings.model_dump(include=set(cls.model_fields)))

    @model_validator(mode="after")
    def _attenuation_fits(self) -> Self:
        if self.scope != "layer" and self.attenuation != "static":
            raise ValueError(f"algo.scope={self.scope} needs algo.attenuation=static.")
        if self.transform == "affine" and self.attenuation != "task":
            raise ValueError("algo.transform=affine needs algo.attenuation=task.")
        if self.transform == "scale" and self.attenuation == "none":
            raise ValueError("algo.transform=scale needs algo.attenuation=task or static.")
        return self
