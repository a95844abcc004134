"""A new batched environment is one module and one YAML file."""

import shutil
from pathlib import Path

from helpers import read_returns

from metarl_l2f import envs


def test_rl2_learns_a_new_family_that_only_a_memory_can_solve(command, monkeypatch):
    shutil.copytree(Path(__file__).with_name("new_family"), "mine")
    monkeypatch.setattr(envs, "__path__", [*envs.__path__, str(Path("mine").absolute())])
    words = "algo=rl2 algo.memory=16 train.iterations=30 train.tasks=200 train.episodes=4 out=run"
    output = command("train-rl", "--config-dir", "mine", "env=lever_choice", *words.split())
    assert (output.status, output.err) == (0, "")
    first, *_, last = (step["mean"] for step in read_returns("run/eval")["steps"])
    # Without a memory a third of the pulls pay. With one, the third and all later ones can.
    assert first < 0.5
    assert last > 0.9
    assert "env.levers=0" in command("eval-rl", "run=run", "env.levers=0").err


def test_an_unknown_family_gets_the_nearest_name(command):
    assert "Did you mean 'ant_dir'" in command("train-rl", "env.name=ant_dirr").err
