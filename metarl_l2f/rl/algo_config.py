"""The `algo.*` settings of an RL run: the pieces that a method is made of."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from metarl_l2f.adaptation.config import (
    META_TRAINED,
    WITH_EMBEDDING,
    WITH_SEVERAL_STEPS,
    AdaptationSettings,
)
from metarl_l2f.settings import Count, Fraction, Natural, Only


class AlgoSettings(AdaptationSettings):
    method_keys = (
        *AdaptationSettings.method_keys,
        *("resample", "probe_share", "embedding", "limit_unadapted"),
        *("adapted", "modulation", "warp", "outer", "baseline"),
    )

    replay: Annotated[
        Literal["actions", "noise"],
        META_TRAINED,
        Only("to methods that TRPO trains", lambda run: run.algo.outer != "promp"),
    ] = "actions"
    """What the outer update holds fixed of a step's episodes: as in MAML's code, or their noise."""
    resample: Annotated[bool, WITH_EMBEDDING] = True
    """Take the first step on fresh episodes of the attenuated policy."""
    probe_share: Annotated[Fraction, Field(gt=0, lt=1)] | None = None
    """Give L2F's embedding this share of the first step's episodes, and not a batch of its own."""
    embedding: Literal["means", "rich"] = "means"
    """What L2F reads: each layer's mean gradient, or also every entry of the small layers'."""
    limit_unadapted: bool = False
    """Count the policies before and during adaptation towards trpo.max_kl too."""
    adapted: Literal["all", "head", "context"] = "all"
    """What the inner loop changes: every weight, the last layer (ANIL), or only extra inputs."""
    context_size: Annotated[
        Count, Field(le=8192), Only("with algo=context", lambda run: run.algo.adapted == "context")
    ] = 10
    """With adapted=context, the number of those inputs."""
    modulation: bool = False
    """Scale the hidden layers by an encoding of the task's first episodes (MMAML)."""
    warp: bool = False
    """Add a linear layer after each hidden one, meta-learned and fixed during adaptation."""
    multi_step_iterations: Annotated[Natural, META_TRAINED, WITH_SEVERAL_STEPS] = 0
    """Iterations over which the outer loss moves from all inner steps to the last (MAML++)."""
    outer: Literal["trpo", "emaml", "promp"] = "trpo"
    """The outer update: MAML's, E-MAML's with credit for exploring, or ProMP's Adam steps."""
    baseline: Literal["none", "random", "pretrain", "oracle"] = "none"
    """No meta-learning: no training, one policy for all tasks, or one that is told the task."""

    @property
    def changes_network(self) -> bool:
        """Whether the method works inside the built-in MLP."""
        return self.adapted != "all" or self.modulation or self.warp or self.is_trained_jointly

    @property
    def is_trained_jointly(self) -> bool:
        return self.baseline in ("pretrain", "oracle")

    @model_validator(mode="after")
    def _pieces_fit(self) -> Self:
        if self.embedding == "rich" and self.attenuation != "task":
            raise ValueError("algo.embedding=rich needs algo.attenuation=task.")
        if self.probe_share and not (self.attenuation == "task" and self.resample):
            raise ValueError("algo.probe_share needs algo.attenuation=task and algo.resample=true.")
        if self.limit_unadapted and self.outer == "promp":
            raise ValueError(
                "algo.limit_unadapted is for TRPO. With ProMP, raise promp.kl_weight instead."
            )
        pieces = self.model_dump(
            include=set(self.method_keys) - {"baseline"}, exclude_defaults=True
        )
        if self.baseline != "none" and pieces:
            raise ValueError(
                f"algo.baseline={self.baseline} is not meta-trained. "
                f"Leave out {', '.join(f'algo.{key}' for key in pieces)}."
            )
        return self
