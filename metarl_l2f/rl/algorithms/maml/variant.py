"""A variant of MAML as its pieces. This is the one place that turns settings into them."""

from collections.abc import Sequence
from typing import NamedTuple, cast

from metarl_l2f.adaptation.inner_loop import InnerLoop
from metarl_l2f.adaptation.l2f import gradient_means, gradient_sizes, small_gradients
from metarl_l2f.policies.policy import Policy
from metarl_l2f.rl.algorithm import Context
from metarl_l2f.rl.algorithms.maml.config import MamlSettings
from metarl_l2f.rl.algorithms.maml.fine_tuning import FineTuner
from metarl_l2f.rl.algorithms.maml.inner_losses import (
    FixedNoiseLoss,
    InnerLoss,
    RatioLoss,
    TruncatedRatioLoss,
)
from metarl_l2f.rl.algorithms.maml.model import Model
from metarl_l2f.rl.algorithms.maml.modulation import Modulation
from metarl_l2f.rl.algorithms.maml.networks import ContextOnly, HeadOnly, NetworkPiece
from metarl_l2f.rl.algorithms.maml.optimisers import Promp, Trpo
from metarl_l2f.rl.algorithms.maml.outer_losses import (
    Contrast,
    EarlyReturn,
    ExplorationCredit,
    InnerKl,
    OuterLoss,
    Penalty,
    Surrogate,
)
from metarl_l2f.rl.algorithms.maml.step_sizes import FixedRate, HalvedRate, SizedByKl
from metarl_l2f.rl.algorithms.maml.warp import WarpLayers, WarpLoss


class Probe(NamedTuple):
    """The first batch only informs the start, and the first step gets another."""

    share: float | None
    """Of one batch's episodes, the rest being that step's; without it, each has a whole batch."""

    def lanes(self, batch: int, usual: int) -> int:
        if self.share is None or batch > 1:
            return usual
        own = max(1, round(self.share * usual))
        return max(1, usual - own) if batch else own


class Variant(NamedTuple):
    context: Context
    model: Model
    probe: Probe | None
    step_size: FixedRate
    outer_loss: OuterLoss
    optimiser: Trpo | Promp

    @property
    def reads_first_batch(self) -> bool:
        """Whether a task's start depends on its first episodes."""
        is_modulated = any(isinstance(piece, Modulation) for piece in self.model.network)
        return self.model.inner.reads_gradients or is_modulated

    @property
    def fine_tuner(self) -> FineTuner:
        return FineTuner(self.model.policy, self.context.config.eval, self.context.pool)


def build_variant(context: Context, inputs: Sequence[NetworkPiece] = ()) -> Variant:
    config, env = context.config, context.env
    algo = cast(MamlSettings, config.algo).in_effect(config)

    # The start: θ, or what L2F or a user's rule makes of it.
    # A step that a KL sizes has a rate of 1, and a factor on that for each task.
    inner = InnerLoop(
        algo.model_copy(update={"inner_rate": 1.0} if algo.inner_rate is None else {}),
        spared=() if algo.attenuate_std else ("log_std",),
        reads_rewards=algo.reward_spans > 0,
    )
    probe = Probe(algo.probe_share) if inner.reads_gradients and algo.resample else None
    is_softmax = algo.adapted == "head" and env.spaces.choices  # whose mean gradient is zero
    statistics = [gradient_sizes if is_softmax else gradient_means]
    if algo.embedding == "rich":
        statistics.append(small_gradients)

    # The network.
    network = list(inputs)
    if algo.adapted != "all":
        network.append(HeadOnly() if algo.adapted == "head" else ContextOnly(algo.context_size))
    if algo.warp:
        network.append(WarpLayers(config.policy))
    if algo.modulation:
        network.append(Modulation(config.policy, env))

    # The step, and the outer objective.
    later = algo.inner_steps, config.eval.later_rate_factor, config.eval.later_rate_decay
    step_size = FixedRate(*later)
    if algo.inner_rate is None:
        step_size = SizedByKl(*later, algo.inner_kl)
    elif algo.baseline != "none" and config.eval.baseline_kl:
        step_size = HalvedRate(*later, config.eval.baseline_kl)
    inner_loss = FixedNoiseLoss() if algo.replay == "noise" else InnerLoss()
    if algo.importance_weights:
        inner_loss = TruncatedRatioLoss()
    penalties: list[Penalty] = [ExplorationCredit()] if algo.outer == "emaml" else []
    if algo.contrast:
        penalties.append(Contrast(algo.contrast))
    if algo.early_weight:
        penalties.append(EarlyReturn(algo.early_weight))
    optimiser: Trpo | Promp = Trpo(config.trpo)
    clip = None
    if algo.outer == "promp":
        inner_loss, optimiser, clip = RatioLoss(), Promp(config.promp), config.promp.clip
        penalties.append(InnerKl(config.promp.kl_weight))

    model = Model(
        Policy(config.policy, env.spaces),
        network,
        inner,
        inner_loss,
        statistics,
        algo.reward_spans,
        algo.every_step,
    )
    surrogate = Surrogate(algo.multi_step_iterations, clip)
    loss = WarpLoss if algo.warp and algo.inner_steps > 1 else OuterLoss
    # A long step saturates the adapted policy, whose KL then no longer holds the start in place.
    limits_unadapted = (
        algo.limit_unadapted
        or algo.early_weight
        or (algo.inner_rate is None and algo.outer != "promp")
    )
    limited_before = None if limits_unadapted else int(algo.contrast > 0)
    outer_loss = loss(model, surrogate, penalties, limited_before)
    return Variant(context, model, probe, step_size, outer_loss, optimiser)
