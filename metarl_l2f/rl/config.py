"""The settings of an RL run. Defaults live here; configs/ holds what differs from them."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from metarl_l2f.common.settings import (
    Count,
    Fraction,
    Natural,
    NonNegative,
    Only,
    Positive,
    Seed,
    Settings,
)
from metarl_l2f.common.streams import Split
from metarl_l2f.envs.nav2d import NavigationSettings
from metarl_l2f.envs.registry import EnvSettings
from metarl_l2f.policies.config import MIN_STD, PolicySettings
from metarl_l2f.rl.algorithm_settings import AlgorithmSettings, as_named, foreign_keys, read_by
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.maths.advantages import AdvantageSettings
from metarl_l2f.rl.maths.trpo import TrpoSettings
from metarl_l2f.rl.rollouts.config import RolloutSettings
from metarl_l2f.runs.config import WITH_LATER_STEPS, WITH_VALIDATION, HeldOutTasks, RunConfig

CheckpointName = Literal["auto", "last", "best_validation", "best_training"]

WITH_POLICY = read_by("policy", "to the built-in algorithms")
WITH_ADVANTAGES = read_by("advantage", "to the built-in algorithms")
WITH_STEPS = read_by("eval.later_rate_factor", "to methods that take gradient steps")
WITH_FIXED_RATE = Only("with an algo.inner_rate", lambda run: run.algo.inner_rate is not None)
WITH_TRPO = read_by("trpo", "to methods that TRPO trains")
WITH_PROMP = read_by("promp", "to methods that ProMP trains, such as algo=promp")
FINE_TUNED = read_by(
    "eval.baseline_kl", "to baselines such as algo=pretrain, with an algo.inner_rate"
)
LATER = (
    WITH_STEPS,
    WITH_LATER_STEPS,
    Only("without eval.demonstrations", lambda run: not run.eval.demonstrations),
)


def _updating_by(*updates: str) -> tuple[Only, ...]:
    when = f"with eval.later_update={' or '.join(updates)}"
    return *LATER, Only(when, lambda run: run.eval.later_update in updates)


class TrainSettings(Settings):
    iterations: Count = 100
    """Meta-iterations."""
    tasks: Count = 20
    """Tasks in an iteration."""
    episodes: Count = 20
    """Episodes for each task and batch; for RL², VariBAD and PEARL, in a trial."""
    validate_every: Natural = 20
    """Iterations between scores on validation tasks; 0 for none."""
    validation_tasks: Annotated[HeldOutTasks, WITH_VALIDATION] = 20
    """Tasks behind each of those scores."""
    patience: Annotated[Count | None, WITH_VALIDATION] = None
    """Stop when this many of those scores, and half of the run, have passed since the best."""


class EvalSettings(Settings):
    steps: Annotated[Natural, Field(le=1000)] = 3
    """Adaptation steps; for methods that play trials, their episodes after the first."""
    tasks: HeldOutTasks = 100
    """Held-out tasks."""
    episodes: Count = 20
    """Episodes for each task and step; for methods that play trials, each in one of its own."""
    deterministic_episodes: Natural = 0
    """Score each step on this many further episodes, without noise, and not on those above."""
    demonstrations: Annotated[Natural, WITH_STEPS] = 0
    """Adapt by cloning, and not from rewards: each step adds this many scripted episodes."""
    later_update: Annotated[Literal["gradient", "natural", "ppo", "critic"], *LATER] = "gradient"
    """Steps past those of training: more of the same, natural gradients, PPO, or a critic's."""
    later_kl: Annotated[Annotated[Positive, Field(le=100)], *_updating_by("natural")] = 0.5
    """The KL of each natural-gradient step."""
    later_epochs: Annotated[Count, Field(le=1000), *_updating_by("ppo")] = 10
    """PPO's passes over each batch."""
    later_std: Annotated[NonNegative, Field(le=10), *_updating_by("natural", "ppo", "critic")] = 0.0
    """Floor on the standard deviation of actions after each of those steps."""
    later_correlation: Annotated[Fraction, Field(lt=1), *_updating_by("natural", "ppo")] = 0.0
    """Correlation of consecutive steps' action noise in the episodes after those steps."""
    later_rate_factor: Annotated[NonNegative, *_updating_by("gradient")] = 0.5
    """Factor on the inner rate for later gradient steps."""
    later_rate_decay: Annotated[Fraction, *_updating_by("gradient"), WITH_FIXED_RATE] = 1.0
    """Factor on that for each further step. Below 1, the steps settle."""
    baseline_kl: Annotated[Positive | None, FINE_TUNED] = 1.0
    """Limit on the KL by which each of a baseline's steps moves its policy."""
    seed: Seed = 0
    """Chooses the held-out tasks and their noise, whatever the run's seed."""
    split: Split = "test"
    """The stream of tasks. Tune on `validation`."""
    checkpoint: CheckpointName = "auto"
    """Which weights to use; `auto` is the best on validation, or the last if there are none."""
    controls: Annotated[bool, Only("with eval.steps above 0", lambda run: run.eval.steps)] = True
    """Also play what adapting on another task gives, and L2F's attenuated start."""
    after_training: bool = True
    """Evaluate when training ends."""

    @property
    def key(self) -> Key:
        """The stream of tasks and noise that evaluation, video and the Python API share."""
        return Key(self.seed, self.split)


class PrompSettings(Settings):
    rate: Positive = 1e-3
    """With algo.outer=promp, Adam's rate."""
    epochs: Annotated[Count, Field(le=1000)] = 5
    """Adam steps on each iteration's episodes."""
    clip: Positive = 0.3
    """How far π / π_old may stray from 1 before a sample stops counting."""
    kl_weight: NonNegative = 5e-4
    """Penalty on the KL between the old and new policies before adaptation."""


class _Family(Settings):
    env: EnvSettings


class Config(RunConfig):
    subject = "env"
    machine_keys = (*RunConfig.machine_keys, "rollouts")
    neutral_values: ClassVar[Mapping[str, Any]] = {
        **RunConfig.neutral_values,
        **dict.fromkeys(("trpo.hessian_fraction", "env.vary", "env.wrappers")),
        "algo.transform": "sigmoid",
        "eval.later_update": "gradient",
        "eval.demonstrations": 0,
        "env.version": 0,
        "env.hold_out": [],
        "policy.min_std": MIN_STD,
        **dict.fromkeys(
            (
                "algo.reward_spans",
                "algo.action_penalty",
                "algo.contrast",
                "algo.entropy_fall",
                "algo.associations",
                "algo.early_weight",
                "eval.deterministic_episodes",
            ),
            0,
        ),
        **dict.fromkeys(("eval.later_rate_decay", "env.mass"), 1),
        **dict.fromkeys(("algo.wait_out_episodes", "algo.rewards_by_place"), False),
        **dict.fromkeys(("algo.importance_weights", "algo.every_step"), False),
        **dict.fromkeys(("eval.controls", "algo.attenuate_std"), True),
    }
    distribution_keys = (
        "env.vary",
        "env.goal_range",
        "env.speed_range",
        "env.mass",
        "env.hold_out",
        "env.goal_radius",
        "env.spread",
    )
    free_after_training = ("env", "eval", "algo.inner_rate", "algo.inner_kl")

    env: EnvSettings = NavigationSettings()
    algo: Annotated[SerializeAsAny[AlgorithmSettings], BeforeValidator(as_named)] = Field(
        default_factory=lambda: as_named({})
    )
    policy: Annotated[PolicySettings, WITH_POLICY] = PolicySettings()
    train: TrainSettings = TrainSettings()
    eval: EvalSettings = EvalSettings()
    advantage: Annotated[AdvantageSettings, WITH_ADVANTAGES] = AdvantageSettings()
    trpo: Annotated[TrpoSettings, WITH_TRPO] = TrpoSettings()
    promp: Annotated[PrompSettings, WITH_PROMP] = PrompSettings()
    rollouts: RolloutSettings = RolloutSettings()

    @classmethod
    def algo_settings(cls, values: Mapping[str, Any]) -> Any:
        return as_named(values)

    def unused(self, whole: Settings | None = None) -> dict[str, str]:
        foreign = foreign_keys(type(self.algo))
        others = {f"algo.{key}": when for key, when in foreign.items()}
        return super().unused() | others | self.algo.unread_keys

    def unread_in_evaluation(self) -> tuple[str, ...]:
        return ("env.pulls",)

    def user_code(self) -> dict[str, str]:
        chosen = super().user_code() | self.env.user_code()
        if module := self.policy.module:
            chosen["policy.module"] = f"policy.module={module} policy.kwargs={self.policy.kwargs}"
        return chosen

    def code_sources(self) -> list[Any]:
        modules = [self.policy.module] if self.policy.module else []
        return [*super().code_sources(), *modules, *self.env.code_sources()]

    @model_validator(mode="before")
    @classmethod
    def _with_the_familys_trial(cls, values: Any) -> Any:
        """`trial` stands for the length that the benchmark fixes."""
        for section, key, fewer in (("train", "episodes", 0), ("eval", "steps", 1)):
            own = values.get(section) if isinstance(values, Mapping) else None
            if isinstance(own, Mapping) and own.get(key) == "trial":
                if not (episodes := _Family.parse({"env": values.get("env")}).env.trial_episodes):
                    raise ValueError(
                        f"This environment fixes no trial. Give {section}.{key} a number."
                    )
                values = {**values, section: {**own, key: episodes - fewer}}
        return values

    @model_validator(mode="after")
    def _sections_fit(self) -> Self:
        self.algo.check(self)
        if self.policy.initial_std < self.policy.min_std:
            raise ValueError(
                f"policy.initial_std={self.policy.initial_std} is below policy.min_std="
                f"{self.policy.min_std}. Raise the first, or lower the second."
            )
        return self
