"""One meta-iteration: sample tasks, adapt to them, and take a TRPO step on the result."""

import time
from itertools import chain
from typing import Any

from metarl_l2f.adaptation.attenuation import gamma_statistics
from metarl_l2f.rl.adapting import Adaptation
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.learner import Learner
from metarl_l2f.rl.objective import Experience, MetaObjective
from metarl_l2f.rl.state import State
from metarl_l2f.rl.trajectories import Trajectories
from metarl_l2f.rl.trpo import trpo_step

Metrics = dict[str, Any]


def meta_iteration(learner: Learner, state: State, iteration: int) -> tuple[State, Metrics]:
    """The next state, and this iteration's own metrics."""
    start, config = time.perf_counter(), learner.config
    key = Key(config.seed, "train", iteration)
    tasks = learner.rollouts.sample_tasks(config.train.tasks, key)

    adaptation = Adaptation(learner, state, tasks, config.train.episodes, key, training=True)
    before = adaptation.rollout()
    supports, iterates = [], []
    for _ in range(config.algo.inner_steps):
        supports.append(adaptation.step())
        iterates.append(adaptation.weights)
    after = adaptation.rollout()

    experience = Experience(adaptation.embedding, supports, iterates, learner.prepare(after))
    objective = MetaObjective(learner.policy, learner.inner, state.meta, experience, learner.chunks)
    outcome = trpo_step(objective, config.trpo)

    normaliser = state.normaliser
    if config.policy.observations == "running":
        normaliser = normaliser.after_seeing(chain(before.real_inputs(), after.real_inputs()))

    gamma = learner.inner.gamma(state.meta, adaptation.embedding)
    metrics = {
        "env_steps": adaptation.env_steps,
        **_scores(before, "pre"),
        **_scores(after, "post"),
        "rewarded": float(before.rewarded().mean() + after.rewarded().mean()) / 2,
        "kl": outcome.kl,
        "accepted": outcome.refusal is None,
        "backtracks": outcome.backtracks,
        **({"note": outcome.refusal} if outcome.refusal else {}),
        **({} if gamma is None else gamma_statistics(gamma, learner.inner.layers(state.meta))),
        "rollout_s": adaptation.rollout_seconds,
        "update_s": time.perf_counter() - start - adaptation.rollout_seconds,
    }
    meta = objective.unflatten(outcome.parameters)
    return State(meta, adaptation.embedding_mean_square, normaliser), metrics


def _scores(trajectories: Trajectories, when: str) -> Metrics:
    scores = {f"return_{when}": float(trajectories.returns().mean())}
    if (successes := trajectories.successes()) is not None:
        scores[f"success_{when}"] = float(successes.mean())
    return scores
