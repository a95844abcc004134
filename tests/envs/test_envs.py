"""The built-in families, against hand arithmetic, plain MuJoCo and their Gymnasium forms."""

import copy
from importlib.resources import files

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from helpers import for_training, tiny_setup

from metarl_l2f.envs import opengl
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.rl.keys import Key

IDS = {
    "nav2d": "metarl_l2f/Navigation2D-v0",
    "halfcheetah_vel": "metarl_l2f/HalfCheetahVel-v0",
    "halfcheetah_dir": "metarl_l2f/HalfCheetahDir-v0",
}


def family(name, **choices):
    return for_training({"env": name, **choices}).env.build(threads=2)


def generators(count):
    return [np.random.default_rng(seed) for seed in range(count)]


@pytest.fixture(autouse=True)
def _quiet_mujoco():
    mujoco.set_mju_user_warning(lambda message: None)  # Gymnasium's model has a deprecated option
    yield
    mujoco.set_mju_user_warning(None)


@pytest.mark.parametrize(("distance", "reward"), [("plain", -0.5), ("squared", -0.25)])
def test_navigation_by_hand(distance, reward):
    env = gymnasium.make(IDS["nav2d"], distance=distance).unwrapped
    env.set_task({"goal": [0.4, -0.45]})
    env.reset()
    position, got, terminated, _, _ = env.step(np.array([7.0, -0.5]))  # clipped to 1
    np.testing.assert_allclose(position, [0.1, -0.05])
    assert got == pytest.approx(reward)  # a 0.3, 0.4, 0.5 triangle
    assert not terminated
    env.set_task({"goal": [0.109, -0.009]})
    env.reset()
    assert env.step(np.array([1.0, 0.0]))[2]


def test_shifted_start_keeps_the_goals_and_moves_the_start():
    plain, shifted = family("nav2d"), family("nav2d", **{"env.start": "shifted"})
    tasks, moved = (f.sample_tasks(50, "test", np.random.default_rng(0)) for f in (plain, shifted))
    assert [task["goal"] for task in tasks] == [task["goal"] for task in moved]
    assert not plain.reset(tasks, 2, generators(50)).any()
    assert 0.4 < np.abs(shifted.reset(moved, 2, generators(50))).max() <= 0.5


@pytest.mark.filterwarnings("ignore:.*(infinity|different from the unwrapped)")
@pytest.mark.parametrize("name", IDS)
def test_gymnasium_form_passes_check_env_and_matches_the_batch(name):
    check_env(gymnasium.make(IDS[name]).unwrapped)
    batch, rng = family(name), np.random.default_rng(0)
    tasks = batch.sample_tasks(5, "train", rng)
    observations = batch.reset(tasks, 1, generators(5))
    envs = [gymnasium.make(IDS[name]) for _ in tasks]
    for index, env in enumerate(envs):
        env.unwrapped.set_task(tasks[index])
        np.testing.assert_array_equal(env.reset(seed=index)[0], observations[index, 0])
    for time in range(1, batch.info.horizon + 1):
        actions = rng.normal(size=(5, 1, batch.info.spaces.action_size)).astype(np.float32)
        step = batch.step(actions)
        for index, env in enumerate(envs):
            observation, reward, terminated, truncated, _ = env.step(actions[index, 0])
            np.testing.assert_array_equal(observation, step.observations[index, 0])
            assert (reward, terminated) == (step.rewards[index, 0], step.terminated[index, 0])
            assert truncated == (time == batch.info.horizon)


@pytest.mark.parametrize(
    ("name", "task", "task_reward"),
    [
        ("halfcheetah_vel", {"velocity": 1.5}, lambda v: -abs(v - 1.5)),
        ("halfcheetah_dir", {"direction": -1}, lambda v: -v),
    ],
)
def test_cheetah_equals_a_single_mjdata_of_gymnasiums_model(name, task, task_reward):
    model = mujoco.MjModel.from_xml_path(
        str(files("gymnasium") / "envs/mujoco/assets/half_cheetah.xml")
    )
    data, batch, rng = mujoco.MjData(model), family(name), np.random.default_rng(7)
    batch.reset([task] * 3, 4, generators(3))
    noise = np.random.default_rng(1).standard_normal((4, 18))[2]  # task 1, episode 2
    data.qpos[:], data.qvel[:] = 0.01 * noise[:9], 0.1 * noise[9:]
    for _ in range(100):
        actions = rng.normal(size=(3, 4, 6))
        step = batch.step(actions)
        data.ctrl[:] = control = actions[1, 2].clip(-1, 1)
        mujoco.mj_step(model, data)
        mujoco.mj_subtreeVel(model, data)
        expected = np.concatenate([data.qpos[1:], data.qvel, data.body("torso").subtree_com])
        np.testing.assert_allclose(step.observations[1, 2], expected, atol=1e-4)
        reward = task_reward(data.body("torso").subtree_linvel[0]) - 0.05 * control @ control
        assert step.rewards[1, 2] == pytest.approx(reward, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "task", "task_reward"),
    [
        ("ant_vel", {"velocity": 2.5}, lambda v: 1 - abs(v - 2.5)),
        ("ant_dir", {"direction": -1}, lambda v: -v),
    ],
)
def test_ant_equals_a_single_mjdata_with_its_contact_forces(name, task, task_reward):
    xml = (files("gymnasium") / "envs/mujoco/assets/ant.xml").read_text()
    xml = xml.replace('timestep="0.01"', 'timestep="0.02"')
    model = mujoco.MjModel.from_xml_string(
        xml.replace('density="5.0"', 'density="5" solimp=".8 .8 .01"')
    )
    data, batch, rng = mujoco.MjData(model), family(name), np.random.default_rng(7)
    batch.reset([task] * 3, 4, generators(3))
    noise = np.random.default_rng(1).standard_normal((4, 29))[2]  # task 1, episode 2
    start = np.array([0, 0, 0.55, 1, 0, 0, 0, 0, 1, 0, -1, 0, -1, 0, 1])
    data.qpos[:], data.qvel[:] = start + 0.01 * noise[:15], 0.1 * noise[15:]
    touches = 0
    for _ in range(40):
        actions = rng.normal(size=(3, 4, 8)) * np.reshape([3, 0.1, 3], (3, 1, 1))
        step = batch.step(actions)
        data.ctrl[:] = control = actions[1, 2].clip(-1, 1)
        before = copy.copy(data)  # sensors are read before the step's integration
        for compute in (mujoco.mj_forward, mujoco.mj_subtreeVel, mujoco.mj_rnePostConstraint):
            compute(model, before)
        mujoco.mj_step(model, data)
        forces, torso = before.cfrc_ext.clip(-1, 1).ravel(), before.body("torso")
        expected = [data.qpos, data.qvel, forces, data.body("torso").xmat, torso.subtree_com]
        np.testing.assert_allclose(step.observations[1, 2], np.concatenate(expected), atol=1e-4)
        costs = 0.005 * control @ control + 0.0005 * forces @ forces
        reward = task_reward(torso.subtree_linvel[0]) + 0.05 - costs
        assert step.rewards[1, 2] == pytest.approx(reward, abs=1e-5)
        touches += forces.any()
    assert touches > 10


@pytest.mark.filterwarnings("ignore:.*(infinity|different from the unwrapped)")
@pytest.mark.parametrize("name", ["AntVel-v0", "AntDir-v0"])
def test_an_ants_episode_ends_when_its_torso_leaves_the_heights(name):
    env = gymnasium.make(f"metarl_l2f/{name}", horizon=2000)
    check_env(env.unwrapped)
    env.reset(seed=0)
    rng, heights, terminated, truncated = np.random.default_rng(0), [], False, False
    while not (terminated or truncated):
        observation, _, terminated, truncated, _ = env.step(rng.choice([-1.0, 1.0], 8))
        heights.append(observation[2])
    assert terminated
    assert [0.2 <= height <= 1 for height in heights] == [True] * (len(heights) - 1) + [False]


def test_gymnasium_preset_follows_gymnasiums_own_cheetah():
    reference = gymnasium.make("HalfCheetah-v5", ctrl_cost_weight=0.05)
    batch, rng = family("halfcheetah_dir", preset="gymnasium"), np.random.default_rng(0)
    start = batch.reset([{"direction": 1}], 1, [np.random.default_rng(3)])
    np.testing.assert_allclose(start[0, 0, :17], reference.reset(seed=3)[0], atol=1e-6)
    for action in rng.uniform(-1, 1, (15, 6)):
        step, (observation, reward, *_) = batch.step(action[None, None]), reference.step(action)
        np.testing.assert_allclose(step.observations[0, 0, :17], observation, atol=1e-4)
        assert step.rewards.item() == pytest.approx(reward, abs=1e-5)
    tasks = family("halfcheetah_vel", preset="gymnasium").sample_tasks(100, "test", rng)
    assert 2.5 < max(task["velocity"] for task in tasks) <= 3


def test_splits_and_iterations_draw_from_separate_streams():
    keys = [Key(0, "train"), Key(0, "train", 1), Key(0, "validation"), Key(0, "test")]
    with tiny_setup() as setup:
        goals = [t["goal"][0] for key in keys for t in setup.rollouts.sample_tasks(50, key)]
    assert len(set(goals)) == 200


def test_actions_span_a_bounded_range_and_pass_through_an_unbounded_one():
    box = spaces.Box(np.float32([0, -np.inf]), np.float32([10, np.inf]))
    mapped = Spaces(box, box).to_env(np.array([[-3.0, -3.0], [0.5, 0.5]]))
    assert mapped.tolist() == [[0, -3], [7.5, 0.5]]


@pytest.mark.parametrize(
    ("platform", "environment", "library", "chosen"),
    [
        ("linux", {}, "EGL", "egl"),
        ("linux", {}, "OSMesa", "osmesa"),
        ("linux", {}, None, None),
        ("linux", {"MUJOCO_GL": "glfw"}, "EGL", "glfw"),
        ("linux", {"DISPLAY": ":0"}, "EGL", None),
        ("darwin", {}, "EGL", None),
        ("win32", {}, "EGL", None),
    ],
)
def test_opengl_is_chosen_only_on_headless_linux(platform, environment, library, chosen):
    environment = dict(environment)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(opengl.ctypes.util, "find_library", lambda name: name == library)
        patch.setattr(opengl.os, "environ", environment)
        patch.setattr(opengl.sys, "platform", platform)
        opengl.choose_headless_backend()
    assert environment.get("MUJOCO_GL") == chosen


def test_a_heavier_cheetah_has_every_mass_scaled():
    usual, heavy = (
        for_training({"env": "halfcheetah_vel", "env.mass": mass}).env.build()._model
        for mass in (1, 2)
    )
    assert heavy.body_mass.sum() == pytest.approx(28)
    np.testing.assert_allclose(heavy.body_inertia, 2 * usual.body_inertia)
