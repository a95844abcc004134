"""Adapting on real episodes: what each method samples, and that tasks stay apart."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import NO_EVALUATION, TINY, first_batch, gym_choices, tiny_learner

import metarl_l2f
from metarl_l2f.rl.adapting import Adaptation
from metarl_l2f.rl.iteration import meta_iteration
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.saved import Saved

GOALS = [{"goal": [0.4, 0.4]}, {"goal": [-0.4, -0.4]}, {"goal": [0.4, -0.4]}]


def adapted_weights(learner, trajectories):
    meta, method = learner.initial_state().meta, learner.method
    weights = method.inner.initialisation(meta, len(trajectories.mask))
    return method.step(meta, weights, learner.prepare(trajectories), 0)


def test_one_tasks_rewards_leave_anothers_weights_unchanged():
    with tiny_learner({"algo": "maml"}) as learner:
        batch = first_batch(learner)
        rewards = batch.rewards * np.float32([-1000, 1, 1])[:, None, None]
        before, after = (
            adapted_weights(learner, b) for b in (batch, replace(batch, rewards=rewards))
        )
    for name in before:
        assert torch.equal(before[name][1:], after[name][1:])
        assert not torch.equal(before[name][0], after[name][0])


@pytest.mark.parametrize("junk", [1e30, np.nan])
def test_junk_in_the_padding_changes_nothing(junk):
    with tiny_learner({"algo": "maml"}) as learner:
        batch = first_batch(learner)
        batch.mask[:, ::2, 3:] = False
        before = adapted_weights(learner, batch), learner.prepare(batch)
        for values in (batch.inputs, batch.actions, batch.log_probs, batch.rewards):
            values[~batch.mask] = junk
        after = adapted_weights(learner, batch), learner.prepare(batch)
    torch.testing.assert_close(after, before, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("algo", "episodes_used"),
    [
        ("maml", [0, 4, 8]),
        ("fomaml", [0, 4, 8]),
        ("l2f", [0, 8, 12]),
        ("l2f_paper", [0, 4, 8]),
        ("l2f_static", [0, 4, 8]),
        ("l2f_probe", [0, 4, 8]),
    ],
)
def test_each_step_has_fresh_episodes_and_they_are_counted(algo, episodes_used):
    with tiny_learner({"algo": algo}) as learner:
        adaptation = Adaptation(learner, learner.initial_state(), GOALS, 4, Key(0, "test"), True)
        steps = [(adaptation.episodes_used, batch.actions) for batch in adaptation.through(2)]
    assert [used for used, _ in steps] == episodes_used
    assert adaptation.env_steps == 3 * (episodes_used[-1] + 4) * 8
    # Reused noise would make the actions of two steps nearly the same.
    assert abs(np.corrcoef(steps[1][1].ravel(), steps[2][1].ravel())[0, 1]) < 0.5


@pytest.mark.parametrize(("algo", "attenuated"), [("l2f", True), ("l2f_paper", False)])
def test_l2f_steps_on_episodes_of_the_attenuated_policy(algo, attenuated):
    with tiny_learner({"algo": algo, "policy.initial_std": 0.3}) as learner:
        state = learner.initial_state()
        adaptation = Adaptation(learner, state, GOALS, 4, Key(0, "train"), training=True)
        support = adaptation.step()[-1]
        start = learner.method.start(state.meta, adaptation.evidence)
        log_probs = learner.method.policy(start, support.inputs).log_prob(support.actions)
    assert torch.allclose(log_probs, support.log_probs, atol=1e-5) == attenuated


def test_steps_past_those_of_training_are_shorter():
    def second_step(choices):
        with tiny_learner({"algo": "maml", **choices}) as learner:
            adaptation = Adaptation(learner, learner.initial_state(), GOALS, 4, Key(0, "test"))
            _, first, second = (adaptation.weights["log_std"] for _ in adaptation.through(2))
        return second - first

    torch.testing.assert_close(second_step({}), 0.5 * second_step({"algo.inner_steps": 2}))


@pytest.mark.parametrize("algo", ["l2f", "promp"])
def test_a_batch_without_reward_is_skipped_and_logged(algo):
    with tiny_learner(gym_choices("Echo", fault="no_reward") | {"algo": algo}) as learner:
        assert not learner.prepare(first_batch(learner)).advantages.any()
        state = learner.initial_state()
        after, metrics = meta_iteration(learner, state, 1)
    torch.testing.assert_close(after.meta, state.meta, rtol=0, atol=0)
    assert not metrics["accepted"]
    assert metrics["note"].startswith("skipped")
    assert all(np.isfinite(value) for value in metrics.values() if not isinstance(value, str))


def test_the_attenuator_learns_is_saved_and_its_spread_is_logged():
    run = metarl_l2f.train(TINY | NO_EVALUATION)
    static = metarl_l2f.train(TINY | NO_EVALUATION | {"algo": "l2f_static"})
    with tiny_learner() as learner:
        fresh = learner.initial_state()
        loaded = fresh.restored(Saved.load(run.path).tensors)
    name = "attenuator.output.bias"
    assert not torch.equal(loaded.meta[name], fresh.meta[name])
    assert loaded.embedding_mean_square.all()
    assert 0 < run.metrics[-1]["gamma/output.weight"] < 1
    assert run.metrics[-1]["gamma_spread/output.weight"] > 1e-4
    assert static.metrics[-1]["gamma_spread/output.weight"] < 1e-6


@pytest.mark.parametrize("algo", ["maml", "l2f", "fomaml"])
def test_training_learns_to_adapt_and_the_wrong_tasks_episodes_remove_the_gain(algo):
    sizes = {"env.horizon": 20, "train.tasks": 10, "train.episodes": 10, "policy.hidden": [16, 16]}
    choices = TINY | sizes | {"algo": algo, "train.iterations": 40, "trpo.max_kl": 0.03}
    run = metarl_l2f.train(choices | NO_EVALUATION)
    with tiny_learner(choices) as learner:
        state = learner.initial_state().restored(Saved.load(run.path).tensors)
        key = Key(0, "test")
        tasks = learner.rollouts.sample_tasks(40, key)
        adaptation = Adaptation(learner, state, tasks, 20, key)
        before, right = (batch.returns().mean() for batch in adaptation.through(1))
        wrong = learner.rollouts.collect(adaptation.actor, tasks[::-1], 20, key).returns().mean()
    # Standing still scores 20 × −0.383, the mean distance to a goal.
    assert right > max(before, -7.66) + 1.5
    assert wrong < before
