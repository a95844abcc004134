"""The settings of an RL run. Defaults live here; configs/ holds what differs from them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from metarl_l2f.envs.config import EnvSettings, GymSettings, NavigationSettings
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.rl.algo_config import AlgoSettings
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.rollouts.config import RolloutSettings
from metarl_l2f.runs.config import WITH_LATER_STEPS, WITH_VALIDATION, HeldOutTasks, RunConfig
from metarl_l2f.settings import (
    Count,
    Fraction,
    Natural,
    NonNegative,
    Only,
    Positive,
    Seed,
    Settings,
)
from metarl_l2f.streams import Split

CheckpointName = Literal["auto", "last", "best_validation", "best_training"]

WITH_TRPO = Only(
    "to methods that TRPO trains",
    lambda run: run.algo.outer != "promp" and run.algo.baseline != "random",
)
WITH_OUR_TRPO = Only(
    "to meta-trained methods, since stable-baselines3 trains the baselines",
    lambda run: not run.algo.is_trained_jointly,
)
FINE_TUNED = Only(
    "to baselines that take steps, such as algo=pretrain",
    lambda run: run.algo.baseline != "none" and run.algo.inner_rate,
)
WITH_PROMP = Only(
    "to methods that ProMP trains, such as algo=promp", lambda run: run.algo.outer == "promp"
)


class TrainSettings(Settings):
    iterations: Count = 100
    """Meta-iterations."""
    tasks: Count = 20
    """Tasks in an iteration."""
    episodes: Count = 20
    """Episodes for each task and batch."""
    validate_every: Natural = 20
    """Iterations between scores on validation tasks; 0 for none."""
    validation_tasks: Annotated[HeldOutTasks, WITH_VALIDATION] = 20
    """Tasks behind each of those scores."""


class EvalSettings(Settings):
    steps: Annotated[Natural, Field(le=1000)] = 3
    """Adaptation steps."""
    tasks: HeldOutTasks = 100
    """Held-out tasks."""
    episodes: Count = 20
    """Episodes for each task and step."""
    later_rate_factor: Annotated[NonNegative, WITH_LATER_STEPS] = 0.5
    """Factor on the inner rate for steps past those taken in training."""
    baseline_kl: Annotated[Positive | None, FINE_TUNED] = 1.0
    """Limit on the KL by which each of a baseline's steps moves its policy."""
    seed: Seed = 0
    """Chooses the held-out tasks and their noise, whatever the run's seed."""
    split: Split = "test"
    """The stream of tasks. Tune on `validation`."""
    checkpoint: CheckpointName = "auto"
    """Which weights to use; `auto` is the best on validation, or the last if there are none."""
    after_training: bool = True
    """Evaluate when training ends."""

    @property
    def key(self) -> Key:
        """The stream of tasks and noise that evaluation, video and the Python API share."""
        return Key(self.seed, self.split)


class AdvantageSettings(Settings):
    discount: Fraction = 0.99
    """Discount on later rewards. Reported returns are undiscounted."""
    gae_lambda: Fraction = 1.0
    """λ of generalised advantage estimation."""


class TrpoSettings(Settings):
    max_kl: Positive = 0.01
    """Limit on the mean KL between the old and new adapted policies."""
    fisher_fraction: Annotated[Fraction, Field(gt=0), WITH_OUR_TRPO] = 0.05
    """Share of the samples in Fisher products; 1 is exact."""
    damping: Annotated[NonNegative, WITH_OUR_TRPO] = 1e-5
    """Added to the Fisher matrix's diagonal."""
    cg_iterations: Count = 10
    """Conjugate-gradient iterations."""
    backtrack_ratio: Annotated[float, Field(gt=0, lt=1), WITH_OUR_TRPO] = 0.8
    """Factor by which the line search shortens a step."""
    backtracks: Annotated[Count, WITH_OUR_TRPO] = 15
    """Step lengths tried before the update is rejected."""


class PrompSettings(Settings):
    rate: Positive = 1e-3
    """With algo.outer=promp, Adam's rate."""
    epochs: Annotated[Count, Field(le=1000)] = 5
    """Adam steps on each iteration's episodes."""
    clip: Positive = 0.3
    """How far π / π_old may stray from 1 before a sample stops counting."""
    kl_weight: NonNegative = 5e-4
    """Penalty on the KL between the old and new policies before adaptation."""


class Config(RunConfig):
    subject = "env"
    machine_keys = (*RunConfig.machine_keys, "rollouts")
    free_after_training = ("env", "eval", "algo.inner_rate")

    env: EnvSettings = NavigationSettings()
    algo: AlgoSettings = AlgoSettings()
    policy: PolicySettings = PolicySettings()
    train: TrainSettings = TrainSettings()
    eval: EvalSettings = EvalSettings()
    advantage: AdvantageSettings = AdvantageSettings()
    trpo: Annotated[TrpoSettings, WITH_TRPO] = TrpoSettings()
    promp: Annotated[PrompSettings, WITH_PROMP] = PrompSettings()
    rollouts: RolloutSettings = RolloutSettings()

    def user_code(self) -> dict[str, str]:
        chosen = super().user_code()
        if isinstance(self.env, GymSettings):
            chosen["env.id"] = f"env.id={self.env.id} env.kwargs={self.env.kwargs}"
        if module := self.policy.module:
            chosen["policy.module"] = f"policy.module={module} policy.kwargs={self.policy.kwargs}"
        return chosen

    def code_sources(self) -> list[Any]:
        modules = [self.policy.module] if self.policy.module else []
        return [*super().code_sources(), *modules, *self.env.code_sources()]

    @model_validator(mode="after")
    def _sections_fit(self) -> Self:
        algo, policy = self.algo, self.policy
        if algo.changes_network and (policy.module or not policy.hidden):
            raise ValueError(
                f"algo={algo.name} works inside the built-in MLP, so it needs policy.hidden and no "
                "policy.module. With your own network use maml, l2f, mamlpp, meta_sgd or promp."
            )
        if algo.is_trained_jointly and (
            problem := self.env.vector_problem(algo.baseline == "oracle")
        ):
            raise ValueError(f"algo={algo.name} cannot be trained here. {problem}")
        return self
