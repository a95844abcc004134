"""Against the real package, which `make install` provides."""

from contextlib import closing
from functools import cache

import imageio.v3 as imageio
import metaworld
import numpy as np
import pytest
from helpers import TINY, read_returns, worker_processes
from metaworld.policies import ENV_POLICY_MAP

from metarl_l2f import UserError, train
from metarl_l2f.envs.metaworld import Ml1Settings, Ml10Settings, goals
from metarl_l2f.envs.metaworld.rewards import RULES


@pytest.fixture(scope="module")
def few_goals():
    """Meta-World resets an environment for each goal that it draws."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(metaworld, "_N_GOALS", 2)
        patch.setattr(goals, "_drawn", cache(goals._drawn.__wrapped__))
        yield metaworld.ML10(seed=0)


def sample(family, split, count):
    return family.sample_tasks(count, split, np.random.default_rng(0))


def test_ml10_keeps_the_packages_split(few_goals):
    family, benchmark = Ml10Settings().build(), metaworld.env_dict.ML10_V3
    for split, own in {"train": "train", "validation": "train", "test": "test"}.items():
        names = [task["name"] for task in sample(family, split, len(benchmark[own]))]
        assert sorted(names) == sorted(benchmark[own])
    with pytest.raises(UserError, match="reach-v3 is not in that split"):
        family.reset([{"name": "reach-v3", "split": "test", "goal": 0}], 1, [])


def test_every_goal_is_drawn_once_before_any_comes_again():
    tasks = sample(Ml1Settings().build(), "test", 50)
    assert sorted(task["goal"] for task in tasks) == list(range(50))
    tasks = sample(Ml10Settings().build(), "test", 200)
    assert len({(task["name"], task["goal"]) for task in tasks}) == 200


def assert_plays_as_the_package(family, tasks, own_tasks, steps):
    """Under the package's scripted policy, with noise. Gives the share of goals that it solved."""
    name, rng = tasks[0]["name"], np.random.default_rng(0)
    envs = [metaworld.ALL_V3_ENVIRONMENTS[name]() for _ in tasks]
    for env, task in zip(envs, own_tasks, strict=True):
        env.set_task(task)
    seen, solved = np.array([env.reset()[0] for env in envs]), np.zeros(len(envs))
    np.testing.assert_allclose(family.reset(tasks, 1, [])[:, 0], seen, atol=1e-6)
    policy = ENV_POLICY_MAP[name]()
    for _ in range(steps):
        assert not seen[:, -3:].any()
        seen[:, -3:] = [env._target_pos for env in envs]
        actions = np.array([policy.get_action(one).clip(-1, 1) for one in seen])
        actions = (actions + 0.2 * rng.standard_normal(actions.shape)).astype(np.float32)
        step = family.step(actions[:, None])
        outcomes = [env.step(a.clip(-1, 1)) for env, a in zip(envs, actions, strict=True)]
        seen, rewards, _, _, infos = map(np.array, zip(*outcomes, strict=True))
        np.testing.assert_allclose(step.observations[:, 0], seen, atol=1e-6)
        np.testing.assert_allclose(step.rewards[:, 0], rewards, atol=1e-5)
        assert step.infos["success"][:, 0].tolist() == [info["success"] for info in infos]
        solved = np.maximum(solved, step.infos["success"][:, 0])
    return solved.mean()


@pytest.mark.filterwarnings("ignore:Constant")  # the scripted policies' own gains
@pytest.mark.parametrize("name", RULES)
def test_a_batched_task_is_the_packages_own_up_to_its_success(few_goals, name):
    split = "train" if name in few_goals.train_classes else "test"
    own = [task for task in getattr(few_goals, f"{split}_tasks") if task.env_name == name]
    tasks = [{"name": name, "split": split, "goal": goal} for goal in range(2)]
    with closing(Ml10Settings().build()) as family:
        family.reset(tasks[::-1], 1, [])
        family.step(np.ones((2, 1, 4), np.float32))  # which must leave nothing behind
        assert assert_plays_as_the_package(family, tasks, own, 170) > 0


@pytest.mark.filterwarnings("ignore:Constant")
@pytest.mark.parametrize(("name", "split"), [("reach-v3", "train"), ("reach-wall-v3", "test")])
def test_ml1_has_the_packages_goals_whether_batched_or_not(few_goals, name, split):
    own = getattr(metaworld.ML1(name, seed=4), f"{split}_tasks")[1:]
    with closing(Ml1Settings(task=name, goal_seed=4).build()) as family:
        assert family.info.is_batched == (name == "reach-v3")
        tasks = [{"name": name, "split": split, "goal": 1}]
        assert assert_plays_as_the_package(family, tasks, own, 170) == 1


@pytest.mark.slow
def test_ml1_trains_in_workers_reports_success_and_is_filmed(command):
    choices = {"env": "metaworld_ml1", "env.task": "push-v3", "workers": 1, "train.iterations": 1}
    run = train(TINY | choices | {"out": "run", "eval.tasks": 2})
    results = read_returns("run/eval")
    assert (results["env"], results["distribution"]) == ("metaworld_ml1 (push-v3)", "held out")
    assert results["steps"][1]["success"]["mean"] == 0  # nothing is pushed in 8 steps
    assert run.metrics[0]["env_steps"] == 2 * 3 * 4 * 8
    assert command("render", "run=run", "video.tasks=1", "eval.steps=0", "workers=1").status == 0
    assert imageio.imread("run/videos/task_1.mp4", plugin="FFMPEG", index=None).std() > 10
    assert not worker_processes()


def test_a_misspelt_task_gets_a_suggestion():
    with pytest.raises(UserError, match="Did you mean 'pick-place-v3'"):
        Ml1Settings(task="pick-place-v2").build()


@pytest.mark.parametrize(
    ("function", "answer", "cause"),
    [("find_spec", None, "needs Meta-World"), ("version", "3.1.1", "3.1.1 is too old")],
)
def test_a_missing_or_old_package_gets_the_install_line(
    function, answer, cause, command, monkeypatch
):
    monkeypatch.setattr(f"metarl_l2f.envs.metaworld.{function}", lambda name: answer)
    status, _, err = command("train-rl", "env=metaworld_ml10")
    assert status == 1
    assert cause in err
    assert "pip install --no-deps metaworld==3.1.2" in err
