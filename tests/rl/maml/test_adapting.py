"""Adapting on real episodes: what each method samples, and that tasks stay apart."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import (
    NO_EVALUATION,
    TINY,
    TRAINING_KEY,
    checkpoint_of,
    first_batch,
    gym_choices,
    stages,
    tiny_setup,
)

import metarl_l2f
from metarl_l2f.common.tensors import for_tasks
from metarl_l2f.rl.algorithms.maml.actor import PolicyActor, ReluActor
from metarl_l2f.rl.algorithms.maml.adaptation import Adaptation
from metarl_l2f.rl.algorithms.maml.batches import prepared
from metarl_l2f.rl.iteration import run_iteration
from metarl_l2f.rl.keys import Key

GOALS = [{"goal": [0.4, 0.4]}, {"goal": [-0.4, -0.4]}, {"goal": [0.4, -0.4]}]


def prepare(setup, trajectories):
    normaliser = stages(setup, 1, 1, 0)[0].actor.normaliser
    return prepared(trajectories, normaliser, setup.config.advantage, setup.algorithm.pool)


def adapted_weights(setup, trajectories):
    state = setup.initial_state()
    weights = for_tasks(state["initial"], len(trajectories.mask))
    return setup.algorithm.model.step(state, weights, prepare(setup, trajectories), 0)


def test_one_tasks_rewards_leave_anothers_weights_unchanged():
    with tiny_setup({"algo": "maml"}) as setup:
        batch = first_batch(setup)
        rewards = batch.rewards * np.float32([-1000, 1, 1])[:, None, None, None]
        before, after = (
            adapted_weights(setup, b) for b in (batch, replace(batch, rewards=rewards))
        )
    for name in before:
        assert torch.equal(before[name][1:], after[name][1:])
        assert not torch.equal(before[name][0], after[name][0])


@pytest.mark.parametrize("junk", [1e30, np.nan])
def test_junk_in_the_padding_changes_nothing(junk):
    with tiny_setup({"algo": "maml"}) as setup:
        batch = first_batch(setup)
        batch.mask[:, ::2, :, 3:] = False
        before = adapted_weights(setup, batch), prepare(setup, batch)
        for values in (batch.observations, batch.actions, batch.extras["log_probs"], batch.rewards):
            values[~batch.mask] = junk
        after = adapted_weights(setup, batch), prepare(setup, batch)
    torch.testing.assert_close(after, before, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("algo", "episodes_used"),
    [
        ("maml", [0, 4, 8]),
        ("fomaml", [0, 4, 8]),
        ("l2f", [0, 4, 8]),
        ("l2f_resample", [0, 8, 12]),
        ("l2f_paper", [0, 4, 8]),
        ("l2f_static", [0, 4, 8]),
        ("l2f_probe", [0, 4, 8]),
    ],
)
def test_each_step_has_fresh_episodes_and_they_are_counted(algo, episodes_used):
    with tiny_setup({"algo": algo}) as setup:
        found = stages(setup, GOALS, 4, 2)
        _, metrics = run_iteration(setup, setup.initial_state(), 1)
    assert [stage.episodes_used for stage in found] == episodes_used
    assert metrics["env_steps"] == 3 * (episodes_used[1] + 4) * 8
    first, second = (stage.trajectories.actions.ravel() for stage in found[1:])
    # Reused noise would make the actions of two steps nearly the same.
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.5


@pytest.mark.parametrize(("algo", "attenuated"), [("l2f", True), ("l2f_paper", False)])
def test_l2f_steps_on_episodes_of_the_attenuated_policy(algo, attenuated):
    with tiny_setup({"algo": algo, "policy.initial_std": 0.3}) as setup:
        maml, state = setup.algorithm, setup.initial_state()
        adaptation = Adaptation(maml.variant, state, setup.rollouts, GOALS, 4, TRAINING_KEY)
        support = adaptation.start(adaptation.sample().trajectories, updates_scale=True)
        log_probs = maml.model.policy(adaptation.weights, support.inputs).log_prob(support.actions)
    assert torch.allclose(log_probs, support.log_probs, atol=1e-5) == attenuated


@pytest.mark.parametrize("hidden", [[], [8], [8, 5]])
def test_the_numpy_actor_acts_as_the_torch_policy(hidden):
    with tiny_setup({"algo": "maml", "policy.hidden": hidden}) as setup:
        quick = stages(setup, 3, 4, 1)[1].actor
    assert isinstance(quick, ReluActor)
    observation, noise = np.random.default_rng(0).standard_normal((2, 3, 4, 2), np.float32)
    general = PolicyActor(quick.policy, quick.weights, quick.normaliser)
    (action, _, extras), (expected, _, its_extras) = (
        actor.act(None, observation, None, None, None, noise) for actor in (quick, general)
    )
    torch.testing.assert_close((action, extras), (expected, its_extras))


def test_each_further_step_decays_by_its_factor():
    def steps(decay):
        with tiny_setup({"algo": "maml", "eval.steps": 3, "eval.later_rate_decay": decay}) as setup:
            return np.diff([s.actor.weights["log_std"] for s in stages(setup, GOALS, 4, 3)], axis=0)

    np.testing.assert_allclose(steps(0.25), steps(1) * [[[1]], [[1]], [[0.25]]], atol=1e-6)


def test_steps_past_those_of_training_are_shorter():
    def second_step(choices):
        with tiny_setup({"algo": "maml", **choices}) as setup:
            _, first, second = (s.actor.weights["log_std"] for s in stages(setup, GOALS, 4, 2))
        return second - first

    torch.testing.assert_close(second_step({}), 0.5 * second_step({"algo.inner_steps": 2}))


@pytest.mark.parametrize("algo", ["l2f", "promp"])
def test_a_batch_without_reward_is_skipped_and_logged(algo):
    with tiny_setup(gym_choices("Echo", fault="no_reward") | {"algo": algo}) as setup:
        assert not prepare(setup, first_batch(setup)).advantages.any()
        state = setup.initial_state()
        after, metrics = run_iteration(setup, state, 1)
    torch.testing.assert_close(after["initial"], state["initial"], rtol=0, atol=0)
    assert not metrics["accepted"]
    assert metrics["note"].startswith("skipped")
    assert all(np.isfinite(value) for value in metrics.values() if not isinstance(value, str))


def test_the_attenuator_learns_is_saved_and_its_spread_is_logged():
    run = metarl_l2f.train(TINY | NO_EVALUATION | {"train.iterations": 4})
    static = metarl_l2f.train(TINY | NO_EVALUATION | {"algo": "l2f_static"})
    with tiny_setup() as setup:
        fresh = setup.initial_state()
        loaded = setup.state_of(checkpoint_of(run.path))
    assert not torch.equal(*(state["attenuator"]["output.bias"] for state in (loaded, fresh)))
    assert loaded["embedding_mean_square"][:5].all()  # the gradient means
    assert 0 < abs(run.metrics[-1]["gamma/output.weight"] - 1) < 1
    assert run.metrics[-1]["gamma_spread/output.weight"] > 1e-4
    assert static.metrics[-1]["gamma_spread/output.weight"] < 1e-6


@pytest.mark.parametrize("algo", ["maml", "l2f", "fomaml"])
def test_training_learns_to_adapt_and_the_wrong_tasks_episodes_remove_the_gain(algo):
    sizes = {"env.horizon": 20, "train.tasks": 10, "train.episodes": 10, "policy.hidden": [16, 16]}
    choices = TINY | sizes | {"algo": algo, "train.iterations": 40, "trpo.max_kl": 0.03}
    run = metarl_l2f.train(choices | NO_EVALUATION)
    with tiny_setup(choices) as setup:
        state, key = setup.state_of(checkpoint_of(run.path)), Key(0, "test")
        tasks = setup.rollouts.sample_tasks(40, key)
        found = stages(setup, tasks, 20, 1, key, state)
        before, right = (stage.trajectories.returns().mean() for stage in found)
        wrong = setup.rollouts.collect(found[1].actor, tasks[::-1], 20, 1, key).returns().mean()
    # Standing still scores 20 × −0.383, the mean distance to a goal.
    assert right > max(before, -7.66) + 1.5
    assert wrong < before
