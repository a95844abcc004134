"""The checkpoints that come with the package."""

from pathlib import Path

import pytest

import metarl_l2f
from metarl_l2f.runs import shipped


@pytest.mark.parametrize(
    ("env", "task", "far_above_untrained"),
    [
        ("nav2d", {"goal": [0.4, -0.3]}, -25),
        ("halfcheetah_vel", {"velocity": 1.8}, -180),
        ("halfcheetah_dir", {"direction": -1}, 200),
    ],
)
def test_each_loads_and_adapts_far_better_than_an_untrained_policy(env, task, far_above_untrained):
    run = metarl_l2f.load_run(f"shipped:{env}", {"device": "cpu"})
    assert run.settings["env"]["name"] == env
    before, after = run.adapt(task).returns
    assert after > max(before, far_above_untrained)


def test_output_goes_under_the_working_directory(command):
    files = set(shipped.FOLDER.iterdir())
    words = ["run=shipped:nav2d", "video.tasks=1", "eval.steps=0", "env.horizon=5"]
    assert command("render", *words).status == 0
    assert Path("runs/shipped/nav2d/videos/horizon-5/task_1.mp4").is_file()
    assert set(shipped.FOLDER.iterdir()) == files


def test_a_misspelt_name_gets_the_list(command):
    assert "Did you mean 'shipped:nav2d'" in command("eval-rl", "run=shipped:nav").err
