"""Tasks from `env.vary`, against stock environments that are set up by hand."""

from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import TINY, TINY_WORDS, bandit, for_training, read_returns

import metarl_l2f
from metarl_l2f import UserError
from metarl_l2f.config.overrides import parse_one
from metarl_l2f.config.studies import read_study


def family(name, vary, **keys):
    config = for_training({"env": "gym", "env.id": name, "env.vary": vary} | keys)
    return closing(config.env.build())


def draws(name, vary, count=200):
    with family(name, vary) as own:
        return own.sample_tasks(count, "train", np.random.default_rng(0))


def played(own, task, action, steps=5):
    """The unwrapped instance that played, and its last observation."""
    own.reset([task], 1, [np.random.default_rng(0)])
    for _ in range(steps):
        step = own.step(np.array([[action]]))
    return own._envs[0].unwrapped, step.observations[0, 0]


def test_ranges_and_choices():
    vary = {"length": [0.1, 2.0], "gravity": [1.0, 5.0, 9.0], "force_mag.choices": [-10, 10]}
    tasks = draws("CartPole-v1", vary)
    lengths = np.array([task["length"] for task in tasks])
    assert 0.1 <= lengths.min() < 0.2
    assert 1.9 < lengths.max() <= 2.0
    assert {task["gravity"] for task in tasks} == {1, 5, 9}
    assert {task["force_mag"] for task in tasks} == {-10, 10}
    assert tasks == draws("CartPole-v1", dict(reversed(vary.items())))


def test_whole_numbers_stay_whole_only_where_the_environment_has_them():
    goals = np.array([task["goal"] for task in draws("examples.grid:Grid-v0", {"goal": [0, 4]})])
    assert set(goals.ravel()) == {0, 1, 2, 3, 4}
    assert (goals[:, 0] != goals[:, 1]).any()
    assert len({task["length"] for task in draws("CartPole-v1", {"length": [1, 2]})}) == 200


def test_derived_attributes_follow_the_task():
    with family("CartPole-v1", {"length": [0.1, 2.0], "masspole": [0.1, 1.0]}) as own:
        for length, mass in (1.5, 0.4), (0.2, 0.9):
            core, _ = played(own, {"length": length, "masspole": mass}, [1])
            assert (core.length, core.masspole) == (length, mass)
            assert core.polemass_length == pytest.approx(length * mass)
            assert core.total_mass == pytest.approx(1 + mass)


def test_a_constructor_argument_gives_the_physics_of_the_stock_environment():
    with family("Pendulum-v1", {"g": [2.0, 15.0]}) as own:
        start = played(own, {"g": 3.0}, [0.5], steps=1)[0].state.copy()
        _, seen = played(own, {"g": 3.0}, [0.5], steps=2)
    stock = gymnasium.make("Pendulum-v1", g=3.0).unwrapped
    stock.reset()
    stock.state = start
    np.testing.assert_allclose(seen, stock.step(np.array([1.0]))[0], rtol=1e-5)


def test_mujoco_fields_are_set_from_the_original_model_each_time():
    stock = gymnasium.make("InvertedPendulum-v5").unwrapped.model
    vary = {"body_mass": [0.5, 4.0], "gravity": [1.0, 20.0], "geom_friction": [0.5, 2.0]}
    with family("InvertedPendulum-v5", vary) as own:
        ends = []
        for factor in (3.0, 2.0):
            task = {"body_mass": factor, "gravity": 4.0, "geom_friction": factor}
            core, seen = played(own, task, [0.1], steps=2)
            np.testing.assert_allclose(core.model.body_mass, factor * stock.body_mass)
            np.testing.assert_allclose(
                core.model.geom_friction[:, 0], factor * stock.geom_friction[:, 0]
            )
            assert core.model.opt.gravity.tolist() == [0, 0, -4]
            ends.append(seen)
    assert 0 < ends[0][2] < ends[1][2]  # the heavier cart is slower


@pytest.mark.parametrize(
    ("name", "vary", "message"),
    [
        ("CartPole-v1", {"lenght": [0.1, 2]}, "Did you mean: length"),
        ("InvertedPendulum-v5", {"body_mas": [1, 2]}, "Did you mean: body_mass"),
        ("InvertedPendulum-v5", {"body_mass": [0, 2]}, "Keep it above 0"),
        ("CartPole-v1", {"length": [2, 1]}, "runs backwards"),
        ("CartPole-v1", {"length": 2}, "is not a list"),
        ("CartPole-v1", {"length": ["long", "short"]}, "has a number"),
        ("CartPole-v1", "length", "names nothing to vary"),
        ("examples.bandit:Bandit-v0", {"arms": [2, 5]}, "other observations or actions"),
        ("CartPole-v1", {"steps_beyond_terminated": [1, 2]}, "overwrites"),
    ],
)
def test_mistakes_are_named(name, vary, message):
    with pytest.raises(UserError, match=message):
        draws(name, vary)


def test_braces_that_a_shell_has_split_are_joined():
    whole = parse_one(["env.vary={length:[0.1,2.0],g:[1,2]}"])
    assert parse_one([f"env.vary={x}" for x in ("length:[0.1", "2.0]", "g:[1", "2]")]) == whole


def test_other_ranges_are_labelled_and_a_misspelling_leaves_no_folder(command):
    words = ["env=gym", "env.id=CartPole-v1", "workers=1", *TINY_WORDS, "out=run"]
    assert "length" in command("train-rl", *words, "env.vary={lenght:[0.1,2.0]}").err
    assert not Path("run").exists()
    assert command("train-rl", *words, "env.vary={length:[0.1,2.0]}").status == 0
    assert read_returns("run/eval")["distribution"] == "held out"
    shown = command("eval-rl", "run=run", "env.vary.length=[3.0,4.0]", "out=far", "workers=1")
    assert "changed distribution" in shown.out
    assert all(3 <= float(t["task"].split("=")[1]) <= 4 for t in read_returns("far")["tasks"])


def test_a_vec_env_tells_the_task_that_it_plays():
    keys = {"env": "gym", "env.id": "user_code:Console-v0", "env.vary.wanted": [-1, 1]}
    env = metarl_l2f.make_vec_env(keys, n_envs=12, tell_task=True)
    wanted = env.reset()[:, -1]
    assert set(wanted) == {-1, 0, 1}
    assert env.step(np.tile([1, 0], (12, 1)))[1].tolist() == (wanted == 0).tolist()


@pytest.mark.parametrize("algo", ["random", "pretrain", "scratch", "oracle"])
def test_baselines_learn_a_bandit(algo):
    sizes = {"eval.tasks": 12, "eval.episodes": 40, "eval.steps": 3, "eval.controls": False}
    training = {"train.iterations": 25 if algo == "oracle" else 1, "train.validate_every": 0}
    keys = bandit(2) | {"env.vary.chances": [[0.0, 1.0], [1.0, 0.0]], "policy.hidden": [8]}
    run = metarl_l2f.train(keys | sizes | training | {"algo": algo, "train.tasks": 8})
    steps = read_returns(run.path / "eval")["steps"]
    assert steps[-1]["ci95"][0] > 0.7  # a policy that ignores the task has 0.5
    assert steps[-1]["episodes"] == (0 if algo == "oracle" else 120)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["POPGym CartPole, direction of force", "MiniGrid, start"])
def test_other_packages_train(name):
    keys = read_study("families", None, {})[1].subject_keys(name)
    run = metarl_l2f.train(keys | TINY | {"workers": 1})
    assert len({task["task"] for task in read_returns(run.path / "eval")["tasks"]}) > 1
