"""One meta-iteration: sample tasks, adapt to them, and take an outer step on the result."""

import time
from itertools import chain
from typing import Any

from metarl_l2f.adaptation.adam import Adam, as_vector, copied_from
from metarl_l2f.adaptation.attenuation import Parameters, gamma_statistics
from metarl_l2f.adaptation.inner_loop import prefixed, section
from metarl_l2f.rl.adapting import Adaptation
from metarl_l2f.rl.experience import Experience
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.learner import Learner
from metarl_l2f.rl.objective import MetaObjective
from metarl_l2f.rl.outer_loss import OuterLoss
from metarl_l2f.rl.promp import promp_step
from metarl_l2f.rl.state import State
from metarl_l2f.rl.trajectories import Trajectories
from metarl_l2f.rl.trpo import Outcome, trpo_step

Metrics = dict[str, Any]


def meta_iteration(learner: Learner, state: State, iteration: int) -> tuple[State, Metrics]:
    """The next state, and this iteration's own metrics."""
    start, config, inner = time.perf_counter(), learner.config, learner.method.inner
    key = Key(config.seed, "train", iteration)
    tasks = learner.rollouts.sample_tasks(config.train.tasks, key)

    adaptation = Adaptation(learner, state, tasks, config.train.episodes, key, training=True)
    before = adaptation.rollout()
    experience = adaptation.as_in_training()
    after = adaptation.rollout()
    outcome, outer = _update(learner, state, experience, iteration)

    normaliser = state.normaliser
    if config.policy.observations == "running":
        normaliser = normaliser.after_seeing(chain(before.real_inputs(), after.real_inputs()))

    gamma = inner.gamma(state.meta, experience.evidence.embedding)
    metrics = {
        "env_steps": adaptation.env_steps,
        **_scores(before, "pre"),
        **_scores(after, "post"),
        "rewarded": float(before.rewarded().mean() + after.rewarded().mean()) / 2,
        "kl": outcome.kl,
        "accepted": outcome.refusal is None,
        "backtracks": outcome.backtracks,
        **({"note": outcome.refusal} if outcome.refusal else {}),
        **({} if gamma is None else gamma_statistics(gamma, inner.layers(state.meta))),
        "rollout_s": adaptation.rollout_seconds,
        "update_s": time.perf_counter() - start - adaptation.rollout_seconds,
    }
    meta = copied_from(outcome.parameters, state.meta)
    return State(meta, adaptation.embedding_mean_square, normaliser, outer), metrics


def _update(
    learner: Learner, state: State, experience: Experience, iteration: int
) -> tuple[Outcome, Parameters]:
    """The outer step, and what its optimiser keeps for the next."""
    config = learner.config
    if config.algo.baseline == "random":
        return Outcome(as_vector(state.meta), refusal="skipped: a random start is not trained"), {}
    loss = OuterLoss(learner.method, config.promp, iteration)
    objective = MetaObjective(learner.method, loss, state.meta, experience, learner.chunks)
    if config.algo.outer != "promp":
        return trpo_step(objective, config.trpo), {}
    adam = Adam(**section(state.outer, "adam."))
    outcome, adam = promp_step(objective, adam, iteration, config.promp)
    return outcome, prefixed("adam.", adam._asdict())


def _scores(trajectories: Trajectories, when: str) -> Metrics:
    scores = {f"return_{when}": float(trajectories.returns().mean())}
    if (successes := trajectories.successes()) is not None:
        scores[f"success_{when}"] = float(successes.mean())
    return scores
