"""The `algo.*` settings of MAML: the pieces that a variant is made of."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from metarl_l2f.adaptation.config import (
    META_TRAINED,
    WITH_ATTENUATOR,
    WITH_EMBEDDING,
    WITH_SEVERAL_STEPS,
    AdaptationSettings,
)
from metarl_l2f.common.settings import Count, Fraction, Natural, NonNegative, Only, Positive
from metarl_l2f.rl.algorithm_settings import AlgorithmSettings

if TYPE_CHECKING:
    from metarl_l2f.rl.config import Config

WITH_INNER_STEPS = Only(
    "to MAML's steps. Those of algo=scratch are sized by trpo.max_kl",
    lambda run: run.algo.baseline != "scratch",
)
TRAINED_BY_TRPO = Only("to methods that TRPO trains", lambda run: run.algo.outer != "promp")
# At their defaults these two count as in effect, since they are part of every study run's name.
WITH_PROBE = Only(
    "with algo.attenuation=task and algo.resample=true",
    lambda run: not run.algo.probe_share or (WITH_ATTENUATOR.holds(run) and run.algo.resample),
)
WITH_RICH_EMBEDDING = Only(
    WITH_ATTENUATOR.when, lambda run: run.algo.embedding == "means" or WITH_ATTENUATOR.holds(run)
)
OF_THE_ATTENUATOR = (
    *("probe_share", "embedding", "reward_spans"),
    *("attenuate_std", "importance_weights", "every_step"),
)


class MamlSettings(AdaptationSettings, AlgorithmSettings):
    method_keys = (
        *AdaptationSettings.method_keys,
        *OF_THE_ATTENUATOR,
        *("resample", "limit_unadapted"),
        *("adapted", "modulation", "warp", "outer", "baseline"),
    )

    inner_rate: Annotated[NonNegative | None, WITH_INNER_STEPS] = None  # type: ignore[assignment]
    """Size of those steps. With null, each task's step is sized by the KL that it moves by."""
    inner_kl: Annotated[
        Annotated[Positive, Field(le=100)] | None,
        WITH_INNER_STEPS,
        Only("with algo.inner_rate=null", lambda run: run.algo.inner_rate is None),
    ] = None
    """That KL, as a mean over states. With null, training learns it."""
    transform: Annotated[
        Literal["centred", "sigmoid"],
        Only(
            "to methods that attenuate, such as algo=l2f",
            lambda run: run.algo.attenuation != "none",
        ),
    ] = "centred"
    """L2F's γ: in (0, 2) and 1 at first, or as in its paper in (0, 1) and about ½ at first."""
    contrast: Annotated[NonNegative, META_TRAINED, TRAINED_BY_TRPO] = 0.0
    """Weight of a loss that makes the unadapted policy's rewards differ between tasks."""
    early_weight: Annotated[NonNegative, META_TRAINED, TRAINED_BY_TRPO] = 0.0
    """Weight in the outer loss of the return before adapting, beside 1 for that after."""
    replay: Annotated[Literal["actions", "noise"], META_TRAINED, TRAINED_BY_TRPO] = "actions"
    """What the outer update holds fixed of a step's episodes: as in MAML's code, or their noise."""
    resample: Annotated[bool, WITH_EMBEDDING] = True
    """Take the first step on fresh episodes of the attenuated policy."""
    probe_share: Annotated[Annotated[Fraction, Field(gt=0, lt=1)] | None, WITH_PROBE] = None
    """Give L2F's embedding this share of the first step's episodes, and not a batch of its own."""
    embedding: Annotated[Literal["means", "rich"], WITH_RICH_EMBEDDING] = "means"
    """What L2F reads: each layer's mean gradient, or also every entry of the small layers'."""
    reward_spans: Annotated[Natural, Field(le=16), WITH_ATTENUATOR] = 0
    """L2F also reads the rewards, summed over this many spans of an episode; 1 is its return."""
    attenuate_std: Annotated[bool, WITH_ATTENUATOR] = True
    """A task's γ also scales the log standard deviation."""
    importance_weights: Annotated[
        bool,
        WITH_ATTENUATOR,
        Only(
            "with algo.resample=false or algo.every_step",
            lambda run: run.algo.every_step or not run.algo.resample,
        ),
    ] = False
    """Correct a step for episodes that were sampled before attenuating."""
    every_step: Annotated[bool, WITH_ATTENUATOR, WITH_SEVERAL_STEPS] = False
    """Attenuate again before each later step, as that step's episodes say."""
    limit_unadapted: bool = False
    """Count the policies before adaptation towards trpo.max_kl, as steps sized by KL always do."""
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
    baseline: Literal["none", "random", "pretrain", "oracle", "scratch"] = "none"
    """No meta-learning: no training, one policy for all tasks, an oracle, or TRPO on each task."""

    @property
    def changes_network(self) -> bool:
        """Whether the method works inside the built-in MLP."""
        return self.adapted != "all" or self.modulation or self.warp

    @property
    def shared_keys(self) -> set[str]:
        outer = {"promp"} if self.outer == "promp" else {"trpo", "trpo.hessian_fraction"}
        return {"policy", "advantage", "eval.later_rate_factor", *outer}

    def in_effect(self, config: "Config") -> Self:
        """Without what a variant has inherited from algo=l2f and cannot use."""
        idle, fields = config.unused(), type(self).model_fields
        keys = [
            key for key in (*OF_THE_ATTENUATOR, "contrast", "early_weight") if f"algo.{key}" in idle
        ]
        return self.model_copy(update={key: fields[key].default for key in keys})

    def trained_steps(self, config: "Config") -> int:
        return self.inner_steps

    def check(self, config: "Config") -> None:
        if config.eval.demonstrations and (problem := config.env.solver_problem()):
            raise ValueError(f"eval.demonstrations cannot be given here. {problem}")
        if self.changes_network and (config.policy.module or not config.policy.hidden):
            raise ValueError(
                f"algo={self.name} works inside the built-in MLP, so it needs policy.hidden and no "
                "policy.module. With your own network use maml, l2f, mamlpp, meta_sgd or promp."
            )

    @model_validator(mode="after")
    def _pieces_fit(self) -> Self:
        if self.limit_unadapted and self.outer == "promp":
            raise ValueError(
                "algo.limit_unadapted is for TRPO. With ProMP, raise promp.kl_weight instead."
            )
        return self
