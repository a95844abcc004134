"""The families of RL², VariBAD and PEARL, against hand arithmetic, statistics and plain MuJoCo."""

from importlib.resources import files

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import for_training
from scipy import stats

from metarl_l2f import UserError

IDS = {
    "bandit": "Bandit-v0",
    "tabular_mdp": "TabularMdp-v0",
    "gridworld": "Gridworld-v0",
    "semicircle": "Semicircle-v0",
    "ant_goal": "AntGoal-v0",
    "hopper_params": "HopperParams-v0",
    "walker_params": "WalkerParams-v0",
}


def settings(name, **keys):
    return for_training({"env": name} | {f"env.{key}": x for key, x in keys.items()}).env


def generators(count):
    return [np.random.default_rng(seed) for seed in range(count)]


def single(name, task):
    env = gymnasium.make(f"metarl_l2f/{IDS[name]}").unwrapped
    env.set_task(task)
    return env, env.reset(seed=0)[0]


def sampled(name, count, split="train"):
    return settings(name).build().sample_tasks(count, split, np.random.default_rng(0))


@pytest.mark.filterwarnings("ignore:.*(infinity|different from the unwrapped)")
@pytest.mark.parametrize("name", IDS)
def test_a_batch_plays_each_task_as_a_lone_gymnasium_environment_does(name):
    check_env(gymnasium.make(f"metarl_l2f/{IDS[name]}").unwrapped, skip_render_check=True)
    batch, tasks = settings(name).build(threads=2), sampled(name, 3)
    spaces, rng = batch.info.spaces, np.random.default_rng(0)
    for order in (tasks[::-1], tasks):  # so that a batch has held other tasks before
        first = batch.reset(order, 1, generators(3)[::-1])
    env, observation = single(name, tasks[2])
    np.testing.assert_array_equal(spaces.flatten(observation), first[2, 0])
    for _ in range(min(12, batch.info.horizon)):
        shape = 3, 1, spaces.action_size
        actions = rng.integers(5, size=shape) if spaces.choices else rng.normal(0, 0.2, shape)
        step, (observation, reward, *_) = batch.step(actions), env.step(actions[2, 0])
        np.testing.assert_array_equal(spaces.flatten(observation), step.observations[2, 0])
        assert reward == step.rewards[2, 0]


@pytest.mark.parametrize("name", ["bandit", "tabular_mdp", "gridworld", "semicircle"])
def test_a_picture_shows_the_move(name):
    family = settings(name).build()
    family.reset(sampled(name, 1), 1, generators(1))
    before = family.render()
    family.step(np.ones((1, 1, family.info.spaces.action_size), int))
    assert before.shape == (320, 320, 3)
    assert (family.render() != before).any()


def test_an_arm_pays_with_its_chance_and_chances_are_uniform():
    family = settings("bandit", arms=3).build()
    family.reset([{"chances": [0, 0.3, 1]}] * 3, 5000, generators(3))
    rewards = family.step(np.repeat(np.arange(3), 5000).reshape(3, -1, 1)).rewards
    np.testing.assert_allclose(rewards.mean(1), [0, 0.3, 1], atol=0.02)
    chances = np.ravel([task["chances"] for task in sampled("bandit", 500)])
    assert stats.kstest(chances, "uniform").pvalue > 0.01


def test_the_pulls_set_a_trials_length_unless_that_is_typed():
    choices = {"env": "bandit", "algo": "rl2", "env.pulls": 7}
    configs = for_training(choices), for_training(choices | {"eval.steps": 2})
    assert [(one.train.episodes, one.eval.steps) for one in configs] == [(7, 6), (7, 2)]
    with pytest.raises(UserError, match="fixes no trial"):
        for_training({"train.episodes": "trial"})


def test_an_mdp_moves_and_pays_as_its_tables_say():
    own, task = settings("tabular_mdp"), {"mdp": 3}
    family, mdp = own.build(), own.mdp(task)
    assert (family.reset([task], 20_000, generators(1)).argmax(-1) == 0).all()
    first, second = (family.step(np.full((1, 20_000, 1), action)) for action in (2, 4))
    reached = mdp.transitions[0, 2]
    np.testing.assert_allclose(first.observations[0].mean(0), reached, atol=0.01)
    np.testing.assert_allclose(
        second.observations[0].mean(0), reached @ mdp.transitions[:, 4], atol=0.01
    )
    assert (first.rewards.mean(), first.rewards.std()) == pytest.approx(
        (mdp.rewards[0, 2], 1), abs=0.03
    )
    assert second.rewards.mean() == pytest.approx(reached @ mdp.rewards[:, 4], abs=0.03)


def test_mdps_have_flat_dirichlet_rows_and_normal_means():
    transitions, rewards = zip(
        *map(settings("tabular_mdp").mdp, sampled("tabular_mdp", 40)), strict=True
    )
    assert stats.kstest(np.ravel(np.array(transitions)[..., 0]), stats.beta(1, 9).cdf).pvalue > 0.01
    assert stats.kstest(np.ravel(rewards), stats.norm(1).cdf).pvalue > 0.01


@pytest.mark.parametrize("name", ["tabular_mdp", "hopper_params"])
def test_no_two_splits_share_a_task(name):
    seeds = [
        [next(iter(task.values())) for task in sampled(name, 50, split)]
        for split in ("train", "validation", "test")
    ]
    assert len(np.unique(seeds)) == 150


def test_the_gridworld_by_hand():
    env, start = single("gridworld", {"goal": [2, 1]})
    steps = [env.step(action) for action in (4, 2, 2, 1, 0, 1)]  # left, right, right, up, stay, up
    assert [start.tolist()] + [step[0].tolist() for step in steps] == [
        [0, 0], [0, 0], [1, 0], [2, 0], [2, 1], [2, 1], [2, 2],
    ]  # fmt: skip
    assert [step[1] for step in steps] == [-0.1, -0.1, -0.1, 1, 1, -0.1]
    goals = [tuple(task["goal"]) for task in sampled("gridworld", 42)]
    assert sorted(goals) == sorted(2 * [cell for cell in np.ndindex(5, 5) if max(cell) > 1])


def test_the_semicircle_pays_only_near_its_goal():
    env, _ = single("semicircle", {"goal": [0, 1]})
    rewards = [env.step(np.array([0, 0.75]))[1] for _ in range(13)]
    assert rewards == pytest.approx([0] * 10 + [0.825, 0.9, 0.975])
    x, y = np.transpose([task["goal"] for task in sampled("semicircle", 500)])
    np.testing.assert_allclose(np.hypot(x, y), 1)
    assert stats.kstest(np.arctan2(y, x) / np.pi, "uniform").pvalue > 0.01


def test_the_goal_ant_is_paid_by_its_distance_and_never_falls():
    env, _ = single("ant_goal", {"goal": [1.0, -2.0]})
    for action in np.random.default_rng(0).normal(size=(60, 8)):
        seen, reward, fell, *_ = env.step(action)
        costs = abs(seen[0] - 1) + abs(seen[1] + 2) + 0.1 * np.square(action.clip(-1, 1)).sum()
        assert reward == pytest.approx(-costs - 5e-4 * np.square(seen[29:]).sum(), abs=1e-5)
        assert (len(seen), fell) == (113, False)
    radii = np.hypot(*np.transpose([task["goal"] for task in sampled("ant_goal", 500)]))
    assert stats.kstest((radii / 3) ** 2, "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    ("name", "file", "substeps", "is_up"),
    [
        ("hopper_params", "hopper", 4, lambda height, angle: height > 0.7 and abs(angle) < 0.2),
        ("walker_params", "walker2d", 5, lambda height, angle: 0.8 < height < 2 and abs(angle) < 1),
    ],
)
def test_a_varied_body_equals_one_mjdata_of_a_changed_model(name, file, substeps, is_up):
    model = mujoco.MjModel.from_xml_path(str(files("gymnasium") / f"envs/mujoco/assets/{file}.xml"))
    own, data = settings(name), mujoco.MjData(model)
    for field, powers in own.powers({"body": 5}).items():
        assert 2 < np.abs(powers).max() <= 3
        getattr(model, field)[:] *= (1.3 if field == "dof_damping" else 1.5) ** powers
    mujoco.mj_setConst(model, data)
    noise = np.random.default_rng(1).uniform(-0.005, 0.005, (2, 2 * model.nq))[1]
    data.qpos[:], data.qvel[:] = model.qpos0 + noise[: model.nq], noise[model.nq :]
    batch, rng, fell = own.build(threads=2), np.random.default_rng(0), False
    batch.reset([{"body": 4}, {"body": 5}], 2, generators(2))
    while not fell:
        actions, before = rng.normal(0, 0.5, (2, 2, model.nu)), data.qpos[0]
        step, data.ctrl[:] = batch.step(actions), actions[1, 1].clip(-1, 1)
        mujoco.mj_step(model, data, substeps)
        seen = np.concatenate([data.qpos[1:], data.qvel.clip(-10, 10)])
        np.testing.assert_allclose(step.observations[1, 1], seen, atol=1e-5)
        speed, fell = (data.qpos[0] - before) / (0.002 * substeps), not is_up(*data.qpos[1:3])
        assert step.rewards[1, 1] == pytest.approx(speed + 1 - 0.001 * data.ctrl @ data.ctrl)
        assert step.terminated[1, 1] == fell


@pytest.mark.parametrize("name", ["hopper_params", "walker_params"])
def test_what_an_oracle_sees_of_a_body_is_as_large_as_one_power(name):
    """A power that is uniform within ±3 has a mean square of 3."""
    own = settings(name)
    features = np.array([own.task_features({"body": seed}) for seed in range(200)])
    assert np.square(features).sum(1).mean() == pytest.approx(3, rel=0.05)
    assert np.linalg.matrix_rank(features) == features.shape[1] > 40


@pytest.mark.parametrize(
    ("name", "task", "message"),
    [
        ("bandit", {"chances": [0.5, 0.5]}, "Give 5"),
        ("bandit", {"chances": [2] * 5}, "with one for each arm"),
        ("gridworld", {"goal": [5, 0]}, "off the grid"),
        ("hopper_params", {"mass": 2}, "the seed that draws it"),
    ],
)
def test_a_task_that_is_not_the_familys_is_named(name, task, message):
    assert message in settings(name).task_problem(task)
