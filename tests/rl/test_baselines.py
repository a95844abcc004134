"""The VecEnv over the batched families, and the baselines."""

import numpy as np
import pytest
import torch
from helpers import NO_EVALUATION, TINY, checkpoint_of, stages, tiny_setup
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize
from torch.distributions import Normal, kl_divergence
from user_code import Level

import metarl_l2f
from metarl_l2f.common.tensors import flattened, mapped
from metarl_l2f.envs.task_numbers import task_numbers
from metarl_l2f.rl.keys import Key


def test_an_episode_that_ends_early_waits_with_its_return_unchanged():
    env = metarl_l2f.make_vec_env({"env": "nav2d", "env.horizon": 8}, 2, tell_task=True)
    observations = env.reset()
    goals = np.array([task["goal"] for task in env.tasks])
    np.testing.assert_allclose(observations, np.hstack([np.zeros((2, 2)), goals]), rtol=1e-6)
    history = []
    for _ in range(8):
        # The first heads for its goal and would leave it again. The second stands still.
        arrived = np.abs(observations[0, :2] - goals[0]).max() < 0.01
        actions = np.array([[1, 1] if arrived else 10 * (goals[0] - observations[0, :2]), [0, 0]])
        observations, rewards, dones, infos = env.step(actions)
        history.append((rewards[0], dones.any()))
    rewards, dones = np.transpose(history)
    length = int(np.ceil((np.abs(goals[0]).max() - 0.01) / 0.1))
    assert dones.tolist() == [0] * 7 + [1]
    assert not rewards[length:].any()
    assert infos[0]["episode"] == {"r": pytest.approx(rewards.sum()), "l": length}
    assert infos[1]["episode"] == {"r": pytest.approx(-8 * np.linalg.norm(goals[1])), "l": 8}
    assert [info["TimeLimit.truncated"] for info in infos] == [False, True]
    np.testing.assert_allclose(infos[0]["terminal_observation"][:2], goals[0], atol=0.01)
    assert not observations[:, :2].any()
    assert not np.allclose(observations[:, 2:], goals)


def test_a_seed_decides_the_tasks():
    env = metarl_l2f.make_vec_env({"env": "halfcheetah_vel"}, 3, tell_task=True)
    starts = []
    for seed in (1, 2, 1):
        env.seed(seed)
        starts.append(env.reset())
    assert [np.array_equal(starts[0], start) for start in starts] == [True, False, True]


def test_ppo_and_the_usual_wrappers_take_it():
    env = VecNormalize(VecMonitor(metarl_l2f.make_vec_env({"env": "ant_dir", "env.horizon": 4}, 4)))
    model = PPO("MlpPolicy", env, n_steps=4, batch_size=16, n_epochs=1, seed=0, device="cpu")
    model.set_logger(Logger(None, []))
    _, lengths = evaluate_policy(model.learn(32), env, 4, return_episode_rewards=True)
    assert lengths == [4] * 4
    assert env.render().std() > 10
    env.close()


@pytest.mark.parametrize(
    ("settings", "count", "message"),
    [
        ({"env": "gym", "env.id": "CartPole-v1"}, 1, "env.vary"),
        ({"env": "nav2d", "train.tasks": 3}, 1, "no use for train.tasks"),
        ({}, 10**9, "from 1 to 100,000"),
    ],
)
def test_what_cannot_be_a_vec_env_is_refused(settings, count, message):
    with pytest.raises(metarl_l2f.UserError, match=message):
        metarl_l2f.make_vec_env(settings, count)


@pytest.mark.parametrize(("tasks", "episodes"), [(25, 8), (200, 1)])
def test_the_oracle_uses_its_task_and_the_pretrained_policy_cannot(tasks, episodes):
    sizes = {"env.horizon": 10, "train.iterations": 25, "eval.tasks": 40, "policy.hidden": [16]}
    batch = {"train.tasks": tasks, "train.episodes": episodes, "trpo.max_kl": 0.05}
    returns = {}
    for algo in ("oracle", "pretrain"):
        run = metarl_l2f.train(TINY | NO_EVALUATION | sizes | batch | {"algo": algo})
        returns[algo] = run.evaluate({"eval.steps": 0})["steps"][0]["mean"]
        assert run.metrics[0]["env_steps"] == pytest.approx(200 * 10, rel=0.02)
    assert returns["pretrain"] == pytest.approx(-10 * 0.383, abs=0.6)  # as if it stood still
    assert returns["oracle"] > returns["pretrain"] + 1


def test_a_policy_that_takes_no_steps_plays_once_and_has_used_no_episodes():
    with tiny_setup({"algo": "oracle"}) as setup:
        first, *later = stages(setup, 3, 4, 3)
    assert all(stage.trajectories is first.trajectories for stage in later)
    assert [stage.episodes_used for stage in later] == [0, 0, 0]


def test_an_oracle_is_told_tasks_of_any_plain_form():
    task = {"word": "left", "place": np.array([[1, 2]]), "level": Level(0.5), "on": True}
    numbers = task_numbers(task)
    assert numbers[:4] == [0.5, 1, 1, 2]
    assert numbers[4:] != task_numbers(task | {"word": "right"})[4:]
    with pytest.raises(metarl_l2f.UserError, match="cannot be told"):
        task_numbers({"reward": len})


def test_a_baselines_step_moves_its_policy_by_no_more_than_the_limit():
    def moved(limit):
        choices = {"algo": "pretrain", "policy.initial_std": 0.05, "eval.baseline_kl": limit}
        with tiny_setup(choices) as setup:
            before, after = stages(setup, 4, 10, 1, Key(0, "validation"))
        inputs, mask = (
            torch.from_numpy(x).flatten(1, 3)
            for x in (before.trajectories.observations, before.trajectories.mask)
        )
        policies = (
            s.actor.policy(mapped(torch.tensor, s.actor.weights), inputs) for s in (before, after)
        )
        normals = (Normal(policy.mean, policy.log_std.exp()) for policy in policies)
        return (mask * kl_divergence(*normals).sum(-1)).sum(1) / mask.sum(1)

    assert moved(None).min() > 10
    assert 0.5 / 5 < moved(0.5).min() <= moved(0.5).max() <= 0.5


def test_the_random_start_is_mamls_before_any_update():
    run = metarl_l2f.train(TINY | NO_EVALUATION | {"algo": "random"})
    with tiny_setup({"algo": "maml"}) as setup:
        fresh = flattened(setup.initial_state())
    torch.testing.assert_close(checkpoint_of(run.path).tensors, fresh, rtol=0, atol=0)


def test_without_the_extra_the_vec_env_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr("metarl_l2f.common.errors.find_spec", lambda name: None)
    with pytest.raises(metarl_l2f.UserError, match=r"pip install '\.\[sb3\]'"):
        metarl_l2f.make_vec_env({}, 2)
