"""RL²: its memory, its batched forward pass, its update, and the commands around it."""

import csv
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from helpers import (
    NO_EVALUATION,
    TINY,
    TINY_WORDS,
    TRAINING_KEY,
    assert_same_episodes,
    assert_same_run,
    for_training,
    gym_choices,
    read_returns,
    stages,
    tiny_setup,
)
from torch import nn
from torch.testing import assert_close

import metarl_l2f
from metarl_l2f.common.tensors import as_vector, flattened, from_vector, under
from metarl_l2f.envs.family import FamilyInfo
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.rl.algorithm import Context
from metarl_l2f.rl.algorithms.rl2 import Rl2
from metarl_l2f.rl.iteration import run_iteration
from metarl_l2f.rl.maths.advantages import AdvantageSettings, generalised_advantages
from metarl_l2f.rl.maths.ppo import clipped_objective
from metarl_l2f.rl.rollouts.sampler import Sampler, SamplerSpec
from metarl_l2f.rl.trials.ppo import Sequences, Trials

RL2 = {"algo": "rl2", "algo.memory": 7, "algo.sequence_length": 5, "algo.minibatches": 2}
GOALS = [{"goal": [0.4, 0.4]}, {"goal": [-0.4, -0.4]}, {"goal": [0.4, -0.4]}]
BANDIT = gym_choices("Levers") | {"env.horizon": 1, "workers": 1}


def trained_actor(setup):
    """After one iteration, so that no normaliser is the identity."""
    state, _ = run_iteration(setup, setup.initial_state(), 1)
    return state, setup.algorithm.actor(state)


def plain_states(weights, actor, played, task, lane):
    """One trial's GRU states by torch's own cell, a step at a time, as the paper describes it."""
    cell = nn.GRUCell(7, 7)
    cell.load_state_dict(under("gru", weights["memory"]))
    state, action, reward, states = torch.zeros(7), np.zeros(played.actions.shape[-1]), 0.0, []
    for episode, time in np.argwhere(played.mask[task, lane]):
        at = task, lane, episode, time
        seen = (played.observations[at] - actor.observations.mean) * actor.observations.scale
        paid = (reward - actor.rewards.mean) * actor.rewards.scale
        x = torch.tensor([*seen, *action.clip(-1, 1), *paid, time == 0]).float().clamp(-10, 10)
        hidden = (weights["memory"]["input.weight"] @ x + weights["memory"]["input.bias"]).relu()
        state = cell(hidden, state).detach()
        states.append(state)
        action, reward = played.actions[at], played.rewards[at]
    return torch.stack(states)


@pytest.fixture(scope="module")
def ragged():
    """Trials whose episodes end at different times, with the algorithm and state behind them."""
    with tiny_setup(
        RL2 | gym_choices("Echo") | {"workers": 1, "algo.wait_out_episodes": True}
    ) as setup:
        state, actor = trained_actor(setup)
        tasks = setup.rollouts.sample_tasks(2, TRAINING_KEY)
        played = setup.rollouts.collect(actor, tasks, 3, 3, TRAINING_KEY)
    assert len(np.unique(played.mask.sum(-1))) > 3
    return setup.algorithm, state, actor, played


def test_a_lanes_memory_holds_its_own_trial_and_nothing_else(ragged):
    algorithm, state, actor, played = ragged
    trials = algorithm.trials(actor, played)
    batched, _, _ = algorithm.replay(state["network"], trials)
    for trial, (task, lane) in enumerate(np.ndindex(2, 3)):
        expected = plain_states(state["network"], actor, played, task, lane)
        assert_close(batched[trial][trials.mask[trial]], expected, atol=1e-5, rtol=0)
        assert_close(torch.tensor(played.memory.carry[task, lane]), expected[-1], atol=1e-5, rtol=0)


def test_an_episode_that_ends_early_is_discounted_until_the_horizon(ragged):
    algorithm, _, actor, played = ragged
    trials, settings = algorithm.trials(actor, played), AdvantageSettings(discount=0.9)
    rewards = trials.rewards.double()
    found = generalised_advantages(rewards, torch.zeros_like(rewards), settings, trials.waits)
    times = algorithm.env.horizon * np.arange(3)[:, None] + np.arange(played.mask.shape[-1])
    expected = (0.9**times * played.rewards * played.mask).sum((2, 3))
    np.testing.assert_allclose(found[:, 0], expected.ravel())
    assert for_training(RL2 | gym_choices("Echo")).algo.wait_out_episodes


@pytest.mark.parametrize("choices", [{"env": "ant_dir"}, BANDIT], ids=["continuous", "discrete"])
def test_acting_step_by_step_equals_the_batched_forward_pass(choices):
    with tiny_setup(RL2 | choices | {"policy.output_scale": 5}) as setup:
        state, actor = trained_actor(setup)
        tasks, spaces = setup.rollouts.sample_tasks(2, TRAINING_KEY), setup.rollouts.info.spaces
        played = setup.rollouts.collect(actor, tasks, 2, 4, TRAINING_KEY)
    trials = setup.algorithm.trials(actor, played)
    _, policy, _ = setup.algorithm.replay(state["network"], trials)
    noise = spaces.noise(np.random.default_rng(0), 2, 2, trials.mask.shape[1])
    expected = policy.sample(torch.tensor(noise).view(1, -1, noise.shape[-1])).view_as(
        trials.actions
    )

    memory, step = actor.initial_memory((2, 2), spaces), 0
    assert played.mask.all()
    for episode, time in np.ndindex(played.mask.shape[2:]):
        at, starts = np.s_[:, :, episode, time], np.full((2, 2), time == 0)
        action, carry, _ = actor.act(
            memory.carry,
            played.observations[at],
            memory.action,
            memory.reward,
            starts,
            noise[:, :, step],
        )
        assert_close(torch.tensor(action).flatten(0, 1), expected[:, step], atol=1e-4, rtol=0)
        memory, step = type(memory)(carry, played.actions[at], played.rewards[at]), step + 1


def test_stages_carry_memory_across_episodes_and_never_across_tasks_or_trials():
    with tiny_setup(RL2) as setup:
        state, actor = trained_actor(setup)
        found = stages(setup, GOALS, 2, 2, state=state)
        other = stages(setup, [GOALS[0], GOALS[0], GOALS[2]], 2, 2, state=state)
        again = stages(setup, GOALS, 2, 2, state=state)
        forgetful = setup.rollouts.collect(actor, GOALS, 2, 1, TRAINING_KEY.next_batch())
    assert [stage.episodes_used for stage in found] == [0, 1, 2]
    whole = type(forgetful).join([stage.trajectories for stage in found], axis=2)
    expected = plain_states(state["network"], actor, whole, task=1, lane=1)[-1]
    assert_close(torch.tensor(whole.memory.carry[1, 1]), expected, atol=1e-5, rtol=0)
    assert not np.allclose(found[1].trajectories.actions[..., 0, :], forgetful.actions[..., 0, :])

    last, changed = (one[-1].trajectories.actions for one in (found, other))
    assert [np.array_equal(*pair) for pair in zip(last, changed, strict=True)] == [
        True,
        False,
        True,
    ]
    assert_same_episodes(found[-1].trajectories, again[-1].trajectories)


def test_a_simulator_that_plays_one_episode_at_a_time_keeps_each_lanes_memory():
    with tiny_setup(RL2) as setup:
        state, actor = trained_actor(setup)
    sampler = Sampler(SamplerSpec(setup.config.env))
    sampler._family.info = replace(sampler._family.info, is_batched=False)
    played = sampler.collect(actor, GOALS, 2, 3, TRAINING_KEY)
    assert played.mask.shape == (3, 2, 3, 8)
    for task, lane in np.ndindex(3, 2):
        expected = plain_states(state["network"], actor, played, task, lane)[-1]
        assert_close(torch.tensor(played.memory.carry[task, lane]), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    "env", [{"env": "halfcheetah_vel"}, gym_choices("Echo")], ids=["threads", "processes"]
)
def test_a_resumed_run_on_other_workers_equals_an_unbroken_one(env):
    choices = TINY | NO_EVALUATION | RL2 | env | {"train.tasks": 5, "train.iterations": 3}
    metarl_l2f.train(choices | {"out": "whole", "workers": 2})
    metarl_l2f.train(choices | {"out": "broken", "workers": 1, "train.iterations": 1})
    metarl_l2f.train({"out": "broken", "resume": True, "train.iterations": 3, "workers": 1})
    assert_same_run("whole", "broken")


def test_advantages_run_across_a_trials_episodes_and_stop_at_its_end():
    with tiny_setup(RL2 | {"advantage.discount": 0.5, "advantage.gae_lambda": 1}) as setup:
        algorithm, state = setup.algorithm, setup.initial_state()
    rewards, mask = torch.tensor([[1.0, 0, 4], [2, 0, 0]]), torch.tensor([[1, 1, 1], [1, 0, 0]]) > 0
    values = torch.tensor([[1.0, 0, 1], [0, 9, 9]])
    advantages, targets, _ = algorithm._targets(
        state, Trials(None, None, rewards, mask, None), values
    )
    returns = torch.tensor([1 + 0.25 * 4, 0.5 * 4, 4, 2])
    for found, expected in ((targets, returns), (advantages, returns - values[mask])):
        assert_close(found[mask], (expected - expected.mean()) / expected.std(correction=0))


def test_the_clipped_objective_by_hand():
    ratios, advantages = torch.tensor([1.5, 1.5, 0.5, 0.5, 1.1]), torch.tensor([2.0, -2, 2, -2, 1])
    assert clipped_objective(ratios, advantages, 0.2).tolist() == pytest.approx(
        [2.4, -3, 1, -1.6, 1.1]
    )


@pytest.mark.parametrize(
    "actions", [gymnasium.spaces.Box(-1, 1, (2,)), gymnasium.spaces.Discrete(3)]
)
def test_the_gradient_is_that_of_ppos_loss_on_the_real_steps(actions):
    with tiny_setup(RL2 | {"algo.entropy": 0.3}) as setup:
        env = FamilyInfo(Spaces(gymnasium.spaces.Box(-1, 1, (2,)), actions), 4, np.ones(2), 1)
        algorithm = Rl2(Context(setup.config, env, setup.algorithm.pool, None))
    torch.manual_seed(0)
    network, like = algorithm.network, algorithm.initial_state(TRAINING_KEY)["network"]
    vector = (as_vector(like) + 0.1 * torch.randn_like(as_vector(like))).double()
    first, (log_probs, advantages, targets) = (
        torch.randn(3, 7).double(),
        torch.randn(3, 3, 4).double(),
    )
    inputs = torch.randn(3, 4, 4 + env.spaces.policy_outputs).double()
    taken = torch.randint(3, (3, 4, 1)) if env.spaces.choices else torch.randn(3, 4, 2).double()
    mask = torch.arange(4) < torch.tensor([[4], [1], [3]])
    part = Sequences(inputs, taken, mask, log_probs - 1, advantages, targets)

    def loss(at):
        weights = from_vector(at, like)
        policy, values = network.heads(weights, network.states(weights, first, inputs), inputs)
        own = (
            torch.distributions.Categorical(logits=policy.logits)
            if env.spaces.choices
            else torch.distributions.Normal(policy.mean, policy.log_std.exp())
        )
        ratios = (own.log_prob(taken.view(1, 12, -1)).sum(-1).view(3, 4) - part.log_probs).exp()
        gain = torch.minimum(ratios * advantages, ratios.clamp(0.8, 1.2) * advantages)
        gain += 0.3 * own.entropy().sum(-1).view(3, 4)
        return (0.5 * (values.view(3, 4) - targets) ** 2 - gain)[mask].sum()

    way = torch.randn_like(vector)
    slope = (loss(vector + 1e-7 * way) - loss(vector - 1e-7 * way)) / 2e-7
    assert_close(algorithm._gradient(vector, like, part, first) @ way, slope, rtol=1e-5, atol=0)


def test_an_iteration_trains_every_weight():
    with tiny_setup(RL2) as setup:
        before, (after, _) = setup.initial_state(), trained_actor(setup)
    pairs = zip(*(flattened(state["network"]).values() for state in (before, after)), strict=True)
    assert not any(torch.equal(*pair) for pair in pairs)


def test_an_agent_goes_on_from_its_trial_and_needs_each_reward():
    run = metarl_l2f.train(TINY | NO_EVALUATION | RL2)
    one, other = (run.adapt(goal, steps=2) for goal in GOALS[:2])
    origin = np.zeros(2)
    assert len(one.returns) == 3
    assert not np.array_equal(one.act(origin), other.act(origin))
    with pytest.raises(metarl_l2f.UserError, match=r"agent\.observe"):
        one.act(origin)

    def second_action(*observed):
        agent = run.adapt(GOALS[0])
        agent.act(origin)
        agent.observe(*observed)
        return tuple(agent.act(origin))

    assert len({second_action(-0.1), second_action(-0.9), second_action(-0.1, True)}) == 3


def test_the_commands_put_it_beside_maml_on_episodes_used(command):
    words = [*TINY_WORDS, "eval.steps=2", "algo.inner_rate=0.3", "algo.memory=7"]
    assert command("train-rl", "-m", "algo=maml,rl2", *words, "out=sweep").status == 0
    steps = read_returns("sweep/algo-rl2/eval")["steps"]
    assert [(step["step"], step["episodes"]) for step in steps] == [(0, 0), (1, 1), (2, 2)]

    assert "Warning" not in command("compare", "sweep").out
    lines = Path("comparison/returns.md").read_text(encoding="utf-8").splitlines()[:4]
    header, _, maml, rl2 = ([cell.strip() for cell in line.split("|")] for line in lines)
    used = [title.split()[0] for title in header if title.endswith("used")]
    assert used == ["0", "1", "2", "4", "8"]
    assert (maml[2], rl2[2]) == ("maml", "rl2")
    assert [bool(row[header.index("1 episode used")]) for row in (maml, rl2)] == [False, True]
    rows = csv.DictReader(Path("comparison/returns.csv").read_text().splitlines())
    assert [row["episodes"] for row in rows] == ["0", "4", "8", "0", "1", "2"]

    assert command("render", "run=sweep/algo-rl2", "video.tasks=1")[::2] == (0, "")
    assert Path("sweep/algo-rl2/videos/task_1.mp4").stat().st_size
    assert "measure gradient steps" in command("diagnose", "run=sweep/algo-rl2").err
    assert (
        "would change nothing" in command("eval-rl", "run=sweep/algo-rl2", "algo.inner_rate=1").err
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("algo=rl2 algo.inner_rate=0.1", "only to methods such as algo=maml"),
        ("algo=maml algo.memory=8", "only to methods such as algo=rl2"),
        ("algo=rl2 trpo.max_kl=0.1", "only to methods that TRPO trains"),
        ("algo=rl2 eval.later_rate_factor=1", "only to methods that take gradient steps"),
        ("algo=rl2 algo.memmory=8", "Did you mean 'memory'"),
        ("algo=rl2 algo.memory=0", "algo.memory=0"),
        ("algo=rl2 policy.module=my:Net", "has networks of its own"),
        ("algo=rl2 algo.name=maml", "Give your variant its own"),
        ("algo.type=rl3", "Did you mean 'rl2'"),
        ("algo=rl2 train.tasks=100000000", "GB of memory"),
    ],
)
def test_settings_that_do_not_fit_are_refused(words, message, command, tmp_path):
    assert message in command("train-rl", *words.split()).err
    assert not any(tmp_path.iterdir())
