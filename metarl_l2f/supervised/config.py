"""The settings of a supervised run. configs/supervised/ holds what differs from these defaults."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from metarl_l2f.adaptation.config import (
    META_TRAINED,
    STEPPING,
    WITH_EMBEDDING,
    WITH_SEVERAL_STEPS,
    InnerLoopSettings,
)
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
from metarl_l2f.runs.config import WITH_LATER_STEPS, WITH_VALIDATION, HeldOutTasks, RunConfig
from metarl_l2f.supervised.model_settings import SYSTEMS, ModelSettings
from metarl_l2f.supervised.task_settings import (
    WITH_COUNTED_EXAMPLES,
    Examples,
    SinusoidSettings,
    TaskSettings,
    VideoSettings,
)

Steps = Annotated[Natural, Field(le=1000)]

WITH_UNTRAINED_STEPS = Only(
    f"to baselines, or {WITH_LATER_STEPS.when}",
    lambda run: WITH_LATER_STEPS.holds(run) or run.algo.baseline != "none",
)
SECOND_ORDER = Only("to second-order methods", lambda run: not run.algo.first_order)
WITH_GRADIENT_EMBEDDING = Only(
    "to methods that embed a task's gradients, such as algo=l2f",
    lambda run: WITH_EMBEDDING.holds(run) and run.algo.embedding == "gradients",
)


class LeoSettings(Settings):
    latent_steps: Steps = 5
    """With algo=leo, the inner steps that change the latents; the rest change the classifier."""
    latent_rate: NonNegative = 1.0
    """Where the latents' learned rates start. The classifier's start at algo.inner_rate."""
    dropout: Annotated[Fraction, Field(lt=1)] = 0.3
    """Share of the features dropped in training."""
    kl: NonNegative = 1e-3
    """Penalty on the latents' KL from a standard normal."""
    drift: NonNegative = 1e-6
    """Penalty on the distance from the first latents to the adapted ones."""
    orthogonality: NonNegative = 1e-3
    """Penalty on the cosines between the decoder's rows."""


class AlgoSettings(InnerLoopSettings):
    method_keys = (
        *InnerLoopSettings.method_keys,
        *("embedding", "adapted", "modulation", "warp", "per_step_norm", "baseline"),
        "prototype_head",
    )

    inner_steps: Annotated[Steps, Field(ge=1)] = 1
    """Gradient steps of adaptation during training."""
    embedding: Literal["gradients", "prototypes"] = "gradients"
    """What L2F reads: each layer's mean gradient, or the mean of a prototypical network's."""
    differentiate_embedding: Annotated[bool, WITH_GRADIENT_EMBEDDING, SECOND_ORDER] = False
    """Let the outer gradient flow through L2F's gradient means."""
    adapted: Literal["all", "head"] = "all"
    """The layers that the inner loop changes; `head` is ANIL."""
    prototype_head: bool = False
    """Start the head from the support's class prototypes (Proto-MAML)."""
    modulation: bool = False
    """Scale and shift hidden activations by an encoding of the support set (MMAML)."""
    warp: bool = False
    """Add warp layers, which are fixed during adaptation and have their own objective."""
    per_step_norm: Annotated[
        bool, Only("to networks with batch norm", lambda run: run.model.batch_norm != "none")
    ] = False
    """Give batch norm its own scale and shift at each inner step (MAML++)."""
    multi_step_iterations: Annotated[Natural, META_TRAINED, WITH_SEVERAL_STEPS] = 0
    """Iterations over which the outer loss moves from all inner steps to the last (MAML++)."""
    first_order_iterations: Annotated[Natural, META_TRAINED, SECOND_ORDER] = 0
    """Iterations at the start that are first-order."""
    baseline: Literal["none", "fine_tune", "nearest_neighbour"] = "none"
    """Train one network on all tasks without adapting, and use it in this way at test."""
    leo: Annotated[
        LeoSettings, Only("with algo=leo or leo_l2f", lambda run: run.model.backbone == "leo")
    ] = LeoSettings()

    @model_validator(mode="after")
    def _pieces_fit(self) -> Self:
        if self.embedding == "prototypes" and self.attenuation != "task":
            raise ValueError("algo.embedding=prototypes needs algo.attenuation=task.")
        is_learned = self.attenuation != "none" or self.learned_rates != "none"
        if self.baseline != "none" and (is_learned or self.modulation or self.warp or self.module):
            raise ValueError(
                f"algo.baseline={self.baseline} never adapts in training, so it cannot learn "
                "attenuation, rates, modulation, warp or a rule. Leave those out."
            )
        return self


class TrainSettings(Settings):
    iterations: Count = 1000
    """Meta-iterations."""
    tasks: HeldOutTasks = 25
    """Tasks in an iteration."""
    rate: Positive = 1e-3
    """Adam's rate."""
    decay_iterations: Natural | None = 0
    """Iterations of that rate's cosine fall to a hundredth; null is the whole run, 0 no fall."""
    drop_every: Natural = 0
    """Iterations between multiplications of that rate by train.drop_factor; 0 for none."""
    drop_factor: Annotated[
        Fraction, Field(gt=0), Only("with train.drop_every", lambda run: run.train.drop_every)
    ] = 0.1
    """What each of those drops leaves."""
    weight_decay: NonNegative = 0.0
    """L2 penalty on the network's matrices and filters."""
    clip_value: Positive | None = None
    """Limit on each entry of the outer gradient."""
    clip_tensor_norm: Positive | None = None
    """Limit on the length of each tensor's outer gradient."""
    clip_norm: Positive | None = None
    """Limit on the outer gradient's length."""
    validate_every: Natural = 500
    """Iterations between scores on validation tasks; 0 for none."""
    validation_tasks: Annotated[HeldOutTasks, WITH_VALIDATION] = 200
    """Tasks behind each of those scores."""
    patience: Annotated[Count | None, WITH_VALIDATION] = None
    """Stop when this many of those scores, and half of the run, have passed since the best."""
    ensemble: Annotated[Count, Field(le=100), WITH_VALIDATION] = 1
    """How many of the best weights on validation to keep for eval.checkpoint=ensemble."""


class EvalSettings(Settings):
    steps: Steps = 5
    """Adaptation steps."""
    tasks: HeldOutTasks = 600
    """Held-out tasks; on Meta-Dataset, from each source."""
    queries: Annotated[Examples | None, WITH_COUNTED_EXAMPLES] = None
    """Scored examples of each class or function; by default as in training."""
    later_rate_factor: Annotated[NonNegative, WITH_LATER_STEPS] = 1.0
    """Factor on the inner rate for steps past those taken in training."""
    backtrack: Annotated[bool, STEPPING, WITH_UNTRAINED_STEPS] = True
    """Shorten a step that training never took until it lowers the support loss."""
    seed: Seed = 0
    """Chooses the held-out tasks, whatever the run's seed."""
    split: Split = "test"
    """The stream of tasks. Tune on `validation`."""
    checkpoint: Literal["auto", "last", "best_validation", "ensemble"] = "auto"
    """Which weights to use; `auto` is the best on validation, or the last if there are none."""
    after_training: bool = True
    """Evaluate when training ends."""


class Config(RunConfig):
    subject = "task"
    machine_keys = (*RunConfig.machine_keys, "task.download", "task.cache")
    location_keys = ("task.root", "task.splits")
    free_on_resume = (*RunConfig.free_on_resume, *location_keys, "train.decay_iterations")
    free_after_training = ("task", "eval", "algo.inner_rate", "model.batch_norm")

    task: TaskSettings = SinusoidSettings()
    algo: AlgoSettings = AlgoSettings()
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()
    eval: EvalSettings = EvalSettings()

    @property
    def eval_queries(self) -> int:
        return self.eval.queries or self.task.query_count

    @property
    def has_episode_head(self) -> bool:
        """Whether each episode makes its own head, so that none is meta-learned."""
        return self.model.zero_head or self.algo.prototype_head

    @property
    def evaluates_after_training(self) -> bool:
        """Unless sequences are held out, a tracker has nothing to be evaluated on."""
        if isinstance(self.task, VideoSettings) and self.eval.split == "test":
            return self.eval.after_training and bool(self.task.test)
        return self.eval.after_training

    def unread_in_evaluation(self) -> tuple[str, ...]:
        keys = ["task.queries"] if self.eval.queries else []
        if self.eval.split != "test":
            return (*keys, "task.test_waves")
        waves = ["task.waves"] if getattr(self.task, "test_waves", None) else []
        return (*keys, *waves, "task.train_sources")

    def kept_with(self, subject_name: str | None) -> dict[str, Any]:
        """All of its own task's. On another of the same family, the shape of its episodes."""
        task = self.task
        if subject_name == task.name:
            return task.plain()
        is_same_family = subject_name in get_args(type(task).model_fields["name"].annotation)
        return task.model_dump(include=set(task.kept_on_other_tasks)) if is_same_family else {}

    @model_validator(mode="after")
    def _sections_fit(self) -> Self:
        if self.eval.checkpoint == "ensemble" and self.train.ensemble < 2:
            raise ValueError(
                "eval.checkpoint=ensemble needs a run trained with train.ensemble=2 or more."
            )
        algo, backbone = self.algo, self.model.backbone
        needs_layers = algo.modulation or algo.warp or algo.embedding == "prototypes"
        needs_layers = needs_layers or algo.baseline != "none" or self.has_episode_head
        if backbone == "custom" and needs_layers:
            raise ValueError(
                f"algo={algo.name} works inside the network, so it needs a built-in backbone. "
                "With your own model use maml, fomaml, l2f, mamlpp, meta_sgd or anil."
            )
        if backbone in SYSTEMS and needs_layers:
            raise ValueError(
                f"model.backbone={backbone} has no warp, modulation, prototypes or baseline. "
                "Choose another algo."
            )
        return self

    @model_validator(mode="after")
    def _network_fits_task(self) -> Self:
        algo, backbone, task = self.algo, self.model.backbone, self.task.name
        is_own_features = (backbone, task) == ("leo", "custom")
        if SYSTEMS.get(backbone, task) != task and not is_own_features:
            raise ValueError(
                f"algo={algo.name}, with model.backbone={backbone}, needs task={SYSTEMS[backbone]}."
            )
        if task == "videos" and backbone not in SYSTEMS:
            raise ValueError("task=videos needs a tracker, such as algo=metasdnet or metacrest.")
        if task == "meta_dataset" and not self.has_episode_head:
            raise ValueError("The ways of task=meta_dataset vary. Set model.zero_head=true.")
        if backbone == "leo" and (algo.learned_rates == "none" or algo.adapted == "head"):
            raise ValueError("model.backbone=leo learns its rates and adapts all. Use algo=leo.")
        return self
