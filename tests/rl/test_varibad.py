"""VariBAD: its belief, its loss, and where its gradients stop."""

from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import NO_EVALUATION, TINY, TRAINING_KEY, gym_choices, tiny_setup
from torch.distributions import Normal, kl_divergence
from torch.testing import assert_close

import metarl_l2f
from metarl_l2f.common.tensors import as_vector, flattened, from_vector
from metarl_l2f.rl.algorithms.varibad import pieces
from metarl_l2f.rl.iteration import run_iteration
from metarl_l2f.rl.trials.buffer import with_trials

VARIBAD = {"algo": "varibad", "algo.memory": 7, "algo.latent": 2, "algo.sequence_length": 5}
VARIBAD |= {"algo.belief_steps": 2, "algo.decoder_hidden": [6], "algo.transition_weight": 0.5}


@pytest.fixture(scope="module")
def ragged():
    """Trials whose episodes end at different times, as played and as the buffer gives them back."""
    with tiny_setup(VARIBAD | gym_choices("Echo") | {"workers": 1}) as setup:
        algorithm, (state, _) = setup.algorithm, run_iteration(setup, setup.initial_state(), 1)
        tasks = setup.rollouts.sample_tasks(3, TRAINING_KEY)
        played = setup.rollouts.collect(algorithm.actor(state), tasks, 1, 3, TRAINING_KEY)
    (part,) = with_trials({}, 1, played, 1).values()
    rows = part["rows"].split(part["lengths"].sum(1).tolist())
    assert len(set(map(len, rows))) > 1
    return algorithm, state, played, algorithm.cutter.replayed(state, rows)


def test_the_encoder_reads_the_same_steps_in_rollouts_in_ppo_and_from_the_buffer(ragged):
    algorithm, state, played, replayed = ragged
    trials = algorithm.trials(algorithm.actor(state), played)
    assert_close(replayed.inputs[trials.mask], trials.inputs[trials.mask])
    states = algorithm._states(state["vae"], replayed.inputs)
    last = states[np.arange(3), replayed.lengths - 1]
    assert_close(last, torch.tensor(played.memory.carry[:, 0]), atol=1e-5, rtol=0)


def test_ppo_starts_from_the_policy_that_acted(ragged):
    algorithm, state, played, _ = ragged
    actor = algorithm.actor(state)
    trials = algorithm.trials(actor, played)
    policy, _ = algorithm.network.heads(state["network"], algorithm.policy_inputs(state, trials))
    carry = torch.zeros(3, 1, 7)
    for time in range(trials.mask.shape[1]):
        acting, carry = algorithm.network.step(actor._tensors, carry, trials.inputs[:, [time]])
        assert_close(acting.mean[:, 0], policy.mean.view(3, -1, acting.mean.shape[-1])[:, time])


def test_a_belief_knows_nothing_of_later_steps_or_of_its_own_actions_reward(ragged):
    algorithm, state, played, _ = ragged
    actor, changed = algorithm.actor(state), played.rewards.copy()
    changed[:, :, 1, 0] += 5
    own, other = (
        algorithm.policy_inputs(state, algorithm.trials(actor, one))
        for one in (played, type(played)(**vars(played) | {"rewards": changed}))
    )
    for trial, length in enumerate(played.mask[:, 0, 0].sum(-1)):
        assert torch.equal(own[trial, : length + 1], other[trial, : length + 1])
        assert not torch.equal(own[trial, length + 1], other[trial, length + 1])


def plain_losses(algorithm, weights, trials):
    """The paper's sums over all beliefs and all steps of each trial, for beliefs without noise."""
    network, decoders, found = algorithm.network, algorithm.vae, []
    for trial, length in enumerate(trials.lengths):
        own = [field[trial, :length] for field in trials[:-1]]
        inputs, observations, actions, changes, following, rewards = own
        means, log_stds = network.beliefs(
            weights, network.states(weights, torch.zeros(1, 7), inputs[None])
        )[0].chunk(2, -1)
        earlier, sums = Normal(torch.zeros(2), 1), torch.zeros(3)
        for mean, log_std in zip(means, log_stds, strict=True):
            task = mean.expand(length, 2)
            paid = decoders._reward.shared(
                weights["reward"], torch.cat([task, actions, changes, following], 1)
            )
            moved = decoders._transition.shared(
                weights["transition"], torch.cat([task, observations, actions], 1)
            )
            kl = kl_divergence(belief := Normal(mean, log_std.exp()), earlier).sum()
            sums += torch.stack(
                [(paid - rewards).square().sum(), (moved - changes).square().mean(1).sum(), kl]
            )
            earlier = belief
        found.append(sums / length)
    return torch.stack(found).sum(0)


def test_the_sampled_loss_estimates_the_papers_sums(ragged, monkeypatch):
    algorithm, state, _, trials = ragged
    monkeypatch.setattr(pieces, "SEQUENCES", 20_000)
    weights = state["vae"]
    sample = algorithm.cutter.pieces(
        trials, algorithm._states(weights, trials.inputs), np.random.default_rng(0)
    )
    found = algorithm.vae.losses(weights, sample._replace(noise=0 * sample.noise))
    steps_of_pieces = 5 * np.ceil(trials.lengths / 5).sum()
    assert_close(
        found * steps_of_pieces, plain_losses(algorithm, weights, trials), rtol=0.04, atol=0
    )


def test_the_losss_gradient_goes_through_the_sample_and_the_earlier_belief(ragged):
    algorithm, state, _, trials = ragged
    sample = algorithm.cutter.pieces(
        trials, algorithm._states(state["vae"], trials.inputs), np.random.default_rng(0)
    )
    sample = sample._make(x.double() if x.is_floating_point() else x for x in sample)
    vector = as_vector(state["vae"]).double().requires_grad_()

    def losses(at):
        return algorithm.vae.losses(from_vector(at, state["vae"]), sample)

    way = torch.randn(len(vector), dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    slopes = (losses(vector + 1e-7 * way) - losses(vector - 1e-7 * way)) / 2e-7
    assert_close(
        torch.autograd.functional.jacobian(losses, vector) @ way, slopes, rtol=1e-4, atol=0
    )


def test_ppo_trains_only_the_policy_and_the_decoders_only_the_belief():
    with tiny_setup(VARIBAD) as setup:
        algorithm, (state, _) = setup.algorithm, run_iteration(setup, setup.initial_state(), 1)
        actor, rng = algorithm.actor(state), np.random.default_rng(0)
        played = setup.rollouts.collect(actor, [{"goal": [0.3, 0.3]}], 2, 2, TRAINING_KEY)
        by_ppo, _ = algorithm.improved_policy(state, algorithm.trials(actor, played), rng, 2)
        by_decoders, _ = algorithm.improved_belief(state, rng, 2)

    def changed(after, part):
        pairs = zip(*(flattened(one[part]).values() for one in (state, after)), strict=True)
        return {not torch.equal(*pair) for pair in pairs}

    assert (changed(by_ppo, "network"), changed(by_ppo, "vae")) == ({True}, {False})
    assert (changed(by_decoders, "network"), changed(by_decoders, "vae")) == ({False}, {True})


@pytest.mark.parametrize("by_place", [True, False])
def test_render_draws_the_belief_if_the_decoder_reads_places_alone(command, by_place):
    keys = {"env": "gridworld", "out": "run", "algo.rewards_by_place": by_place}
    metarl_l2f.train(TINY | NO_EVALUATION | VARIBAD | keys)
    assert ("belief.png" in command("render", "run=run", "video.tasks=1").out) == by_place
    assert Path("run/videos/belief.png").exists() == by_place
    assert not by_place or Path("run/videos/belief.png").stat().st_size
