"""Against the real package, which `make install` provides."""

from contextlib import closing

import imageio.v3 as imageio
import metaworld
import numpy as np
import pytest
from helpers import TINY, read_returns, worker_processes

from metarl_l2f import UserError, train
from metarl_l2f.envs.metaworld import Ml1Settings, Ml10Settings


@pytest.fixture
def few_goals(monkeypatch):
    """Meta-World resets an environment for each goal that it draws."""
    monkeypatch.setattr(metaworld, "_N_GOALS", 3)


def sample(family, split, count):
    return family.sample_tasks(count, split, np.random.default_rng(0))


def test_ml10_keeps_the_packages_split(few_goals):
    family, benchmark = Ml10Settings().build(), metaworld.env_dict.ML10_V3
    for split, own in {"train": "train", "validation": "train", "test": "test"}.items():
        names = [task["name"] for task in sample(family, split, len(benchmark[own]))]
        assert sorted(names) == sorted(benchmark[own])
    with pytest.raises(UserError, match="reach-v3 is not in that split"):
        family.reset([{"name": "reach-v3", "split": "test", "goal": 0}], 1, [])


@pytest.mark.parametrize("split", ["train", "test"])
def test_an_ml1_episode_is_the_packages_own(few_goals, split):
    benchmark = metaworld.ML1("reach-v3", seed=4)
    env = benchmark.train_classes["reach-v3"]()
    with closing(Ml1Settings(goal_seed=4).build()) as family:
        for task in sample(family, split, 2):
            env.set_task(getattr(benchmark, f"{split}_tasks")[task["goal"]])
            observation, _ = env.reset()
            np.testing.assert_allclose(family.reset([task], 1, [])[0, 0], observation, atol=1e-6)
            assert not observation[-3:].any()  # the goal is hidden
            for _ in range(60):
                action = np.append(20 * (env._target_pos - env.tcp_center), 0)
                step = family.step(action[None, None])
                observation, reward, _, _, info = env.step(action.clip(-1, 1))
                assert step.rewards.item() == reward
                assert step.infos["success"].item() == info["success"]
            assert info["success"]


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
