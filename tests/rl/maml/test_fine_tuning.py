import numpy as np
import pytest
import torch
from helpers import TINY, stages, tiny_setup
from pretend_gpu import pretend_gpu
from scipy.stats import norm

from metarl_l2f import UserError, load_run, train
from metarl_l2f.common.pool import TaskPool
from metarl_l2f.envs.spaces import vector_spaces
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.policies.policy import Policy
from metarl_l2f.rl.algorithm import Actor
from metarl_l2f.rl.algorithms.maml import critic_tuning, fine_tuning
from metarl_l2f.rl.algorithms.maml.batches import Batch
from metarl_l2f.rl.algorithms.maml.fine_tuning import CorrelatedNoise, FineTuner
from metarl_l2f.rl.config import EvalSettings
from metarl_l2f.rl.keys import Key

LINEAR = Policy(PolicySettings(hidden=()), vector_spaces(2, 1))
START = {"output.weight": (1, 2), "output.bias": (1,), "log_std": (1,)}
FS10 = {"env": "fs10_mujoco", "env.horizon": 25}
REACH = [{"name": "reach_target"}]


def tuner(**settings):
    return FineTuner(LINEAR, EvalSettings(**settings), TaskPool(torch.device("cpu"), 1))


def problem(tasks=1, samples=400, real=400):
    """A standard normal policy, and advantages that favour actions along the first input."""
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((tasks, samples, 2)) * [3, 0.5]
    actions = rng.standard_normal((tasks, samples, 1))
    advantages = actions[..., 0] * (inputs[..., 0] + inputs[..., 1])
    weights = np.tile(np.arange(samples) < real, (tasks, 1)) / real
    fields = inputs, actions, norm.logpdf(actions[..., 0]), advantages, advantages, weights
    start = {name: torch.zeros(tasks, *shape).double() for name, shape in START.items()}
    return start, Batch(*map(torch.tensor, fields))


def test_a_natural_step_is_the_closed_form_one_at_the_kl_asked_for():
    start, batch = problem()
    found = tuner(later_update="natural", later_kl=1e-3).improved(start, batch)
    x = np.column_stack([batch.inputs[0], np.ones(400)])
    a, advantages = batch.actions[0, :, 0].numpy(), batch.advantages[0].numpy()
    gradient = np.append(x.T @ (a * advantages), (a**2 - 1) @ advantages) / 400
    fisher = np.diag([0, 0, 0, 2.0]) + np.pad(x.T @ x / 400, (0, 1))
    damped = fisher + fine_tuning.DAMPING * np.eye(4)
    direction = np.linalg.solve(damped, gradient)
    expected = direction * np.sqrt(2e-3 / (direction @ damped @ direction))
    np.testing.assert_allclose(
        np.concatenate([w.flatten() for w in found.values()]), expected, atol=1e-9
    )


@pytest.mark.parametrize("update", ["natural", "ppo"])
def test_a_tasks_step_ignores_the_padding_and_the_other_tasks(update):
    start, batch = problem(tasks=2, real=300)
    together = tuner(later_update=update).improved(start, batch)
    alone = tuner(later_update=update).improved(
        {k: w[1:] for k, w in start.items()}, batch.at(np.s_[1:, :300])
    )
    torch.testing.assert_close({name: w[1:] for name, w in together.items()}, alone)
    assert (alone["output.weight"] > 0.01).all()


def test_more_ppo_epochs_go_further_until_the_clip_stops_them():
    start, batch = problem()
    slopes = [
        tuner(later_update="ppo", later_epochs=epochs).improved(start, batch)["output.weight"][
            0, 0, 0
        ]
        for epochs in (1, 10, 300)
    ]
    assert slopes[0] == pytest.approx(4 * fine_tuning.ADAM_RATE, rel=0.05)
    assert slopes[0] < slopes[1] < slopes[2] < 1200 * fine_tuning.ADAM_RATE / 2


def test_the_noise_floor_holds_after_a_step():
    found = tuner(later_update="natural", later_std=3).improved(*problem())
    assert found["log_std"].exp().item() == pytest.approx(3)


def test_cloning_finds_the_demonstrated_policy_and_leaves_its_noise():
    start, batch = problem()
    found = tuner().cloned(start, batch._replace(actions=batch.inputs[..., :1] * 0.1 - 0.2))
    np.testing.assert_allclose(
        torch.cat([w.flatten() for w in found.values()]), [0.1, 0, -0.2, 0], atol=0.01
    )


class Echo(Actor):
    def act(self, carry, observation, last_action, last_reward, starts, noise):
        return noise, carry, {}

    def of_tasks(self, tasks):
        return self


def test_correlated_noise_keeps_its_spread():
    with tiny_setup() as setup:
        task = {"goal": [9.0, 9.0]}
        played = setup.rollouts.collect(
            CorrelatedNoise(Echo(), 0.7, 2), [task], 4000, 1, Key(0, "test")
        )
    noise = played.actions[0, :, 0, :, 0]
    np.testing.assert_allclose(noise.std(0), 1, atol=0.04)
    np.testing.assert_allclose(np.corrcoef(noise.T)[0, :3], [1, 0.7, 0.49], atol=0.04)


def adapted(choices, tasks, steps, lanes=8):
    with tiny_setup(choices | {"eval.steps": steps}) as setup:
        return stages(setup, tasks, lanes, steps)


@pytest.mark.parametrize("algo", ["l2f", "random"])
def test_later_updates_begin_after_the_trained_step_and_learn_a_task(algo):
    choices, goal = {"algo": algo, "algo.inner_rate": 0.001}, [{"goal": [0.5, 0.5]}]
    natural, plain = (
        adapted(choices | {"eval.later_update": x}, goal, 6, 50) for x in ("natural", "gradient")
    )
    assert [stage.episodes_used for stage in natural] == list(range(0, 350, 50))
    np.testing.assert_array_equal(natural[1].trajectories.actions, plain[1].trajectories.actions)
    assert natural[-1].trajectories.returns().mean() > plain[-1].trajectories.returns().mean() + 1


def test_only_a_task_that_mostly_fails_forgets_and_only_its_output_layer():
    with tiny_setup({"env": "semicircle", "algo": "maml", "env.radius": 2}) as setup:
        played = stages(setup, [{"goal": [0, 1]}, {"goal": [9, 9]}], 4, 0)[0].trajectories
    start = {name: torch.ones(2, *shape) for name, shape in START.items()}
    found = critic_tuning.forgetting_failures(start, played)
    np.testing.assert_allclose(found["output.weight"], [[[1, 1]], [[0.3, 0.3]]])
    np.testing.assert_allclose(found["output.bias"], [[1], [0.3]])
    assert found["log_std"].tolist() == [[1], [1]]


def test_a_critic_learns_a_task_from_few_episodes_and_keeps_the_noise(monkeypatch):
    monkeypatch.setattr(critic_tuning, "CRITIC_STEPS", 60)
    monkeypatch.setattr(critic_tuning, "JOINT_STEPS", 60)
    choices = {"algo.inner_rate": 0.001, "env.horizon": 10, "eval.later_update": "critic"}
    goals = [{"goal": [0.5, 0.5]}, {"goal": [-0.5, 0.5]}]
    found = adapted(choices | {"eval.later_std": 1.2}, goals, 4, 20)
    assert [stage.episodes_used for stage in found] == [0, 20, 40, 60, 80]
    ends = found[-1].trajectories.final_observations.mean((1, 2))
    assert (ends * [[1, 1], [-1, 1]] > 0.15).all()
    np.testing.assert_allclose(np.exp(found[-1].actor.weights["log_std"]), 1.2, rtol=1e-6)
    alone = adapted(choices | {"eval.later_std": 1.2}, goals[:1], 2, 20)
    np.testing.assert_allclose(
        alone[2].trajectories.actions[0], found[2].trajectories.actions[0], atol=1e-2
    )


@pytest.mark.parametrize(("algo", "used"), [("random", [0, 10, 20]), ("l2f", [0, 12, 22])])
def test_demonstrations_teach_a_task_and_count_as_episodes(algo, used):
    found = adapted(
        FS10 | {"algo": algo, "eval.demonstrations": 10, "policy.hidden": [32]}, REACH, 2
    )
    assert [stage.episodes_used for stage in found] == used
    before, _, after = (stage.trajectories.returns().mean() for stage in found)
    assert after > before + 0.2


def test_a_gpu_takes_later_steps_as_the_cpu_does(monkeypatch):
    monkeypatch.setattr(critic_tuning, "CRITIC_STEPS", 2)
    monkeypatch.setattr(critic_tuning, "JOINT_STEPS", 2)
    choices = TINY | {"eval.steps": 2, "eval.later_update": "natural", "eval.tasks": 2}
    run = train(choices | {"train.iterations": 1, "eval.after_training": False})
    ppo = {"eval.later_update": "ppo", "eval.later_epochs": 1}
    for keys in ({}, ppo, {"eval.later_update": "critic"}):
        expected = run.evaluate(keys)["steps"][-1]["mean"]
        with pretend_gpu():
            found = run.evaluate(keys | {"device": "cuda"})["steps"][-1]["mean"]
        assert found == pytest.approx(expected, rel=1e-2)


@pytest.mark.slow
def test_a_result_from_demonstrations_says_so_and_is_not_compared_with_one_from_rewards(command):
    run = train(TINY | {"env": "fs10_mujoco", "eval.tasks": 1, "eval.steps": 1, "out": "rewards"})
    out = command("eval-rl", "run=rewards", "eval.demonstrations=1", "out=shown").out
    assert "clones 1 more scripted episode" in out
    assert "in eval.demonstrations" in "".join(command("compare", "rewards", "shown")[1:])
    with pytest.raises(UserError, match="needs a task"):
        load_run("rewards", {"eval.demonstrations": 1}).adapt(episodes=run.adapt(REACH[0]).episodes)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("eval.demonstrations=1", "nav2d has no scripted solvers"),
        ("env=fs10_mujoco env.version=0 eval.demonstrations=1", "need env.version=1"),
        ("env=fs10_mujoco algo=rl2 eval.demonstrations=1", "would change nothing"),
        ("env=bandit eval.later_update=critic", "needs continuous actions"),
        ("eval.later_kl=0.1", "only with eval.later_update=natural"),
        ("env=fs10_mujoco eval.later_rate_factor=1", "only with eval.later_update=gradient"),
        ("env=fs10_mujoco policy.initial_std=0.1", "is below policy.min_std=0.3"),
    ],
)
def test_settings_that_cannot_work_are_refused(command, words, cause):
    status, _, err = command("train-rl", *words.split())
    assert status == 1
    assert cause in err
