"""PEARL: its posterior, SAC's losses, what the encoder reads, and where gradients stop."""

import numpy as np
import pytest
import torch
from helpers import gym_choices, stages, tiny_setup
from torch.distributions import Normal, TanhTransform, TransformedDistribution
from torch.testing import assert_close

from metarl_l2f.adaptation.adam import Descent
from metarl_l2f.common.tensors import flattened
from metarl_l2f.envs.spaces import vector_spaces
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.policies.distributions import Squashed
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.rl.algorithm import REPLAY
from metarl_l2f.rl.algorithms.pearl.config import PearlSettings
from metarl_l2f.rl.algorithms.pearl.network import Networks
from metarl_l2f.rl.algorithms.pearl.sampling import Experience
from metarl_l2f.rl.iteration import run_iteration
from metarl_l2f.rl.trials.algorithm import normalisers_of

PEARL = {"algo": "pearl", "algo.latent": 2, "algo.updates": 2, "algo.encoder_hidden": [6]}
PEARL |= {
    "algo.update_tasks": 3,
    "algo.batch": 5,
    "algo.context_steps": 4,
    "algo.reads_changes": True,
    "algo.target_entropy": -0.5,
    "algo.entropy_fall": 0.8,
    "algo.decay_iterations": 8,
    "algo.action_penalty": 0.3,
}
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def learner():
    """With a batch in which some episodes end."""
    with tiny_setup(PEARL | gym_choices("Echo") | {"workers": 1}) as setup:
        algorithm, (state, _) = setup.algorithm, run_iteration(setup, setup.initial_state(), 1)
    experience = Experience(state, algorithm.networks, algorithm.spaces, CPU)
    batch = experience.batch(np.random.default_rng(0), 0.97)
    assert 0 < batch.terminated.mean() < 1
    return algorithm, state, batch


def test_the_product_of_gaussians_by_hand():
    networks = Networks(PearlSettings(), PolicySettings(), vector_spaces(1, 1))
    # N(1, 1) and N(4, 1/2) have precisions 1 and 2.
    mean, log_std = networks.posterior(torch.tensor([[1.0 * 1, 1], [4 * 2, 2]]).sum(0))
    assert (mean.item(), log_std.exp().item() ** 2) == pytest.approx((3, 1 / 3))
    assert [part.item() for part in networks.posterior(torch.zeros(2))] == [0, 0]


def test_a_squashed_sample_has_the_density_of_a_transformed_normal():
    mean, log_std, noise = torch.randn(3, 6, 2, generator=torch.Generator().manual_seed(0)).double()
    actions, log_probs = Squashed(mean, log_std / 2).sample_and_log_prob(noise)
    plain = TransformedDistribution(Normal(mean, (log_std / 2).exp()), TanhTransform())
    assert_close(log_probs, plain.log_prob(actions).sum(-1))


def test_the_losses_are_those_of_a_loop_over_transitions(learner):
    algorithm, state, batch = learner
    networks, judge, actor, sac = (
        algorithm.networks,
        state["judge"],
        state["actor"],
        algorithm.sac(state, 3),
    )
    temperature, errors, kls, gains, log_probs = actor["log_temperature"].exp(), [], [], [], []

    def acting(observation, task, noise):
        seen = torch.cat([observation, task])[None, None]
        return seen, *networks.policy(actor["policy"], seen).sample_and_log_prob(noise)

    for number in range(3):
        context, embedding_noise, *fields = (field[number] for field in batch)
        weighted, precisions = networks.evidence(judge["encoder"], context[None])[0].chunk(2, -1)
        variance = 1 / precisions.sum(0)
        mean = variance * weighted.sum(0)
        kls.append((variance + mean**2 - 1 - variance.log()).sum() / 2)
        task = mean + variance.sqrt() * embedding_noise[0]
        for observation, action, reward, discount, following, ends, noise, next_noise in zip(
            *fields, strict=True
        ):
            seen, drawn, log_prob = acting(following, task, next_noise)
            later = networks.values(state["target"], seen, drawn).min() - temperature * log_prob
            aim = reward + discount * (sac.terminal_value if ends else later.item())
            seen, drawn, log_prob = acting(observation, task, noise)
            errors.append((networks.values(judge["critics"], seen, action[None, None]) - aim) ** 2)
            penalty = 0.3 * networks.policy(actor["policy"], seen).mean.square().sum()
            gains.append(
                networks.values(judge["critics"], seen, drawn).min()
                - temperature * log_prob
                - penalty
            )
            log_probs.append(log_prob)

    error, kl, embeddings = sac.critic_losses(judge, state["target"], actor, batch)
    assert_close(error, torch.stack(errors).mean())
    assert_close(kl, torch.stack(kls).mean())
    shortfall = (0.5 + 0.8 * 2 / 8) * batch.actions.shape[-1] - torch.stack(log_probs).mean()
    expected = actor["log_temperature"] * shortfall - torch.stack(gains).mean()
    assert_close(sac.actor_loss(actor, judge["critics"], embeddings, batch), expected)


def test_nothing_is_earned_after_a_terminal_state(learner):
    algorithm, state, _ = learner
    paid = Normaliser.of_state(state["reward_normaliser"])
    zero = -paid.mean.item() * paid.scale.item()
    assert algorithm.sac(state, 3).terminal_value == pytest.approx(
        sum(zero * 0.97**k for k in range(999)), rel=1e-5
    )


def test_the_encoder_learns_from_the_critics_values_and_from_nothing_else(learner):
    algorithm, state, batch = learner
    sac, judge, actor = (
        algorithm.sac(state, 3),
        Descent(state["judge"], 1),
        Descent(state["actor"], 1),
    )

    def of_encoder(loss):
        leaves = list(judge.weights["encoder"].values())
        found = torch.autograd.grad(loss, leaves, retain_graph=True, materialize_grads=True)
        return torch.cat([one.flatten() for one in found])

    error, _, embeddings = sac.critic_losses(judge.weights, state["target"], actor.constants, batch)
    assert of_encoder(error).any()
    loss = sac.actor_loss(actor.weights, judge.constants["critics"], embeddings, batch)
    assert not of_encoder(loss).any()
    assert actor.gradient(loss).any()

    # With critics that ignore their inputs, only the target could still depend on the embedding.
    blind = {name: 0 * value for name, value in state["judge"]["critics"].items()}
    error, *_ = sac.critic_losses(
        judge.weights | {"critics": blind}, state["target"], actor.constants, batch
    )
    assert not of_encoder(error).any()


def test_an_episodes_embedding_is_one_draw_from_the_posterior_of_all_earlier_transitions():
    with tiny_setup(PEARL) as setup:
        algorithm, (state, _) = setup.algorithm, run_iteration(setup, setup.initial_state(), 1)
        first, second, third = stages(setup, [{"goal": [5, 5]}], 500, 2, state=state)
    seen, paid, changed = normalisers_of(state)
    evidence = 0
    for played in (first.trajectories, second.trajectories):
        changes = (
            changed(played.next_observations() - played.observations)
            * ~played.last_steps()[..., None]
        )
        parts = seen(played.observations), played.actions, paid(played.rewards[..., None]), changes
        context = algorithm.networks.context(*(torch.tensor(part[0, :, 0]) for part in parts))
        evidence += algorithm.networks.evidence(state["judge"]["encoder"], context).sum(1)
    prior_draws, last = (
        first.trajectories.memory.carry[0, :, :2],
        torch.tensor(third.trajectories.memory.carry[0]),
    )
    assert (prior_draws.mean(), prior_draws.std()) == pytest.approx((0, 1), abs=0.1)
    assert_close(
        last[:, :2], algorithm.networks.posterior(evidence).sample(last[:, -2:]), atol=1e-5, rtol=0
    )
    assert abs(np.corrcoef(prior_draws[:, 0], last[:, -2])[0, 1]) < 0.15


@pytest.mark.parametrize(("every", "changes"), [(None, []), (3, [3, 6])])
def test_the_embedding_changes_within_an_episode_only_if_asked(every, changes):
    with tiny_setup(PEARL | {"algo.resample_every": every}) as setup:
        actor = stages(setup, 1, 1, 0)[0].actor
        (carry, action, reward), embeddings = (
            actor.initial_memory((1, 1), setup.algorithm.spaces),
            [],
        )
    for time in range(8):
        _, carry, _ = actor.act(
            carry, action + time, action, reward, np.full((1, 1), not time), action
        )
        embeddings.append(carry[0, 0, 0])
    assert (np.flatnonzero(np.diff(embeddings)) + 1).tolist() == changes


def test_contexts_are_of_a_tasks_latest_trial_and_returns_stop_at_an_episodes_end():
    keys = {
        "algo.rounds": 2,
        "algo.update_tasks": 40,
        "algo.batch": 40,
        "algo.reads_changes": False,
    }
    with tiny_setup(PEARL | keys) as setup:
        algorithm, state = setup.algorithm, setup.initial_state()
    for iteration in (1, 2, 3):  # one task each, with episodes of 4 and 2 steps
        rows = torch.zeros(6, 9)
        rows[:, 0], rows[:, 1], rows[:, 4], rows[:, 5], rows[[3, 5], -1] = (
            iteration,
            torch.arange(6),
            1,
            torch.arange(6),
            1,
        )
        state[REPLAY][str(iteration)] = {"rows": rows, "lengths": torch.tensor([[4, 2]])}
    batch = Experience(state, algorithm.networks, algorithm.spaces, CPU).batch(
        np.random.default_rng(0), 0.5
    )
    visits = {
        (*set(one[:, 0].tolist()), *sorted(set(other[:, 0].tolist())))
        for one, other in zip(batch.context, batch.observations, strict=True)
    }
    assert visits == {(2, 2), (3, 1, 3)}
    assert set(batch.context[..., 1].flatten().tolist()) == {0, 1, 2, 3}
    columns = (
        batch.observations[..., 1:],
        batch.rewards,
        batch.discounts,
        batch.next_observations[..., :1],
    )
    assert torch.cat(columns, -1).flatten(0, 1).unique(dim=0).tolist() == [
        [0, 1.75, 0.125, 2],
        [1, 1.75, 0.125, 3],
        [2, 1.5, 0.25, 3],
        [3, 1, 0.5, 3],
        [4, 1.5, 0.25, 5],
        [5, 1, 0.5, 5],
    ]


def test_steps_without_reward_can_be_kept_from_the_encoder():
    with tiny_setup(PEARL | {"algo.rewarded_only": True}) as setup:
        algorithm, state = setup.algorithm, setup.initial_state()
        actor = stages(setup, 1, 1, 0)[0].actor
    for task, rewards in enumerate([[0, 1, 0, 2], [0, 0, 0, 0], [3, 0, 0, 0]]):
        rows = torch.zeros(4, 9)
        rows[:, 0], rows[:, 4], rows[[1, 3], -1] = task, torch.tensor(rewards), 1
        state[REPLAY][str(task + 1)] = {"rows": rows, "lengths": torch.tensor([[2, 2]])}
    experience, rng = (
        Experience(state, algorithm.networks, algorithm.spaces, CPU),
        np.random.default_rng(0),
    )
    batches = [experience.batch(rng, 0.5) for _ in range(10)]
    read = torch.cat([batch.context[..., [0, 4]].flatten(0, 1) for batch in batches])
    assert read.unique(dim=0).tolist() == [[0, 1], [0, 2], [2, 3]]
    assert all(batch.observations[:, 0, 0].equal(batch.context[:, 0, 0]) for batch in batches)

    carry, action, _ = actor.initial_memory((1, 2), algorithm.spaces)
    for time in range(2):
        starts = np.full((1, 2), not time)
        _, carry, _ = actor.act(carry, action, action, np.array([[0, 0.5]]), starts, action)
    assert carry[0, :, 2:6].any(-1).tolist() == [False, True]


def test_its_tasks_come_again_after_some_rounds():
    with tiny_setup(PEARL | {"algo.rounds": 2}) as setup:
        state, seen, collect = setup.initial_state(), [], setup.rollouts.collect
        setup.rollouts.collect = lambda actor, tasks, *rest: (
            seen.append(tasks) or collect(actor, tasks, *rest)
        )
        for iteration in (1, 2, 3):
            before, (state, _) = state, run_iteration(setup, state, iteration)
    assert seen[0] == seen[-1] != seen[4]
    for part in ("judge", "actor", "target"):
        pairs = zip(*(flattened(one[part]).values() for one in (before, state)), strict=True)
        assert not any(torch.equal(*pair) for pair in pairs)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("env=gridworld", "needs continuous actions"),
        ("train.episodes=1", "Raise train.episodes to 2"),
        ("advantage.discount=1", "below 1"),
        ("advantage.gae_lambda=0.5", "only to on-policy methods"),
        ("algo.buffer_megabytes=0.01", "Raise that, or lower train.tasks"),
        ("algo.buffer_megabytes=1e6 train.iterations=100000000", "The replay buffer needs"),
    ],
)
def test_settings_that_cannot_work_are_refused(command, tmp_path, words, message):
    assert message in command("train-rl", "algo=pearl", *words.split()).err
    assert not any(tmp_path.iterdir())
