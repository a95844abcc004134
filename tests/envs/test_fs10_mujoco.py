import csv
import itertools
import json
from collections import Counter
from contextlib import closing
from math import pi, radians

import gymnasium
import imageio.v3 as imageio
import mujoco
import numpy as np
import pytest
from helpers import TINY, assert_same_episodes, first_batch, read_returns, tiny_setup
from hypothesis import given
from hypothesis import strategies as st

from metarl_l2f import UserError, load_run, train
from metarl_l2f.envs.fs10 import arm
from metarl_l2f.envs.fs10.config import Fs10MujocoSettings
from metarl_l2f.envs.fs10.observation import Observation
from metarl_l2f.envs.fs10.simulation import scene_model
from metarl_l2f.envs.fs10.solvers import Solver
from metarl_l2f.envs.fs10.split import TEST_TASKS, TRAINING_TASKS, sample_tasks
from metarl_l2f.envs.fs10.tasks import RULES

ALL = [{"name": name} for name in TRAINING_TASKS + TEST_TASKS]
ALL.append({"name": "slide_cabinet_open", "variation": 1})
FS10 = {"env": "fs10_mujoco"}
each_task = pytest.mark.parametrize("task", ALL, ids=lambda task: "-".join(map(str, task.values())))


def play(task, policy, episodes, steps=60, **settings):
    """The first observations, each step, and the batch of simulations as it ended."""
    family = Fs10MujocoSettings(**settings).build()
    first = observations = family.reset([task], episodes, [np.random.default_rng(0)])
    taken = []
    for _ in range(steps):
        taken.append(family.step(policy(observations[0])[None]))
        observations = taken[-1].observations
    return Observation.read(first[0]), taken, family._playing[0][0].simulation.batch


def constant(*action):
    return lambda observations: np.tile(action, (len(observations), 1))


def last_seen(steps):
    return Observation.read(steps[-1].observations[0])


def test_the_arm_has_the_pandas_kinematics():
    model = scene_model("reach")
    data = mujoco.MjData(model)
    data.qpos[:7] = (0, 0, 0, -1.57079, 0, 1.57079, -0.7853)
    mujoco.mj_forward(model, data)
    np.testing.assert_allclose(data.site("tip").xpos, (0.5545, 0, 0.5211), atol=1e-4)
    np.testing.assert_allclose(data.site("tip").xmat[2::3], (0, 0, -1), atol=1e-4)
    np.testing.assert_allclose(
        model.jnt_range[[3, 5]], [(-3.0718, -0.0698), (-0.0175, 3.7525)], atol=1e-4
    )


@each_task
def test_the_solver_succeeds_and_earns_one_sparse_reward(task):
    _, steps, batch = play(task, Solver(task, 20), 20, reward="sparse")
    succeeded = steps[-1].terminated[0]
    assert succeeded.mean() >= 0.9
    np.testing.assert_array_equal(sum(step.rewards[0] for step in steps), succeeded)
    assert not batch.warning[..., 1].any()


@each_task
def test_doing_nothing_never_succeeds_and_nothing_drifts(task):
    first, steps, _ = play(task, constant(0, 0, 0, 0, 0), 8)
    assert not steps[-1].terminated.any()
    np.testing.assert_allclose(last_seen(steps).tip, first.tip, atol=1e-3)
    # An umbrella comes to lean in its stand.
    np.testing.assert_allclose(last_seen(steps).to_part, first.to_part, atol=0.05)


@each_task
def test_placements_vary_and_start_clear_of_the_arm(task):
    first, _, batch = play(task, None, 40, steps=0)
    assert first.to_part[:, :2].std(0).min() > 0.01
    for episode in range(40):
        data = batch.get_data(episode)
        mujoco.mj_forward(batch.model, data)
        assert (data.contact.dist > -1e-3).all()
        assert (batch.model.geom_contype[data.contact.geom] != 1).all()  # 1 is the arm's


@pytest.mark.parametrize(
    ("name", "joint", "threshold"),
    [
        ("close_box", "hinge", 2.6),
        ("close_microwave", "hinge", radians(40)),
        ("toilet_seat_down", "hinge", 1.7),
        ("slide_cabinet_open", "right_door", 0.06),
        ("close_fridge", "hinge", radians(30)),
        ("open_box", "hinge", pi / 2),
        ("open_microwave", "hinge", radians(80)),
        ("toilet_seat_up", "hinge", 1.4),
        ("open_fridge", "hinge", radians(70)),
    ],
)
def test_a_joint_task_has_fs10s_threshold_and_room_for_it_one_way(name, joint, threshold):
    family = Fs10MujocoSettings().build()
    family.reset([{"name": name}], 2, [np.random.default_rng(0)])
    group = family._playing[0][0]
    position, model = group.simulation.joint(joint), group.simulation.batch.model
    room = model.joint(joint).range - position[0]
    assert (np.abs(room) > threshold).tolist() == [
        "close" in name or "down" in name,
        "open" in name or "up" in name,
    ]
    position += np.sign(room.sum()) * threshold * np.array([0.99, 1.01])
    assert group.rules.succeeded(group.simulation).tolist() == [False, True]


@pytest.mark.parametrize("name", ["plug_charger_in_power_supply", "put_umbrella_in_umbrella_stand"])
def test_an_object_in_its_place_counts_only_once_it_is_let_go(name):
    solver = Solver({"name": name}, 4)

    def never_letting_go(observations):
        actions = solver(observations)
        actions[Observation.read(observations).gripper[:, 1] > 0, -1] = -1
        return actions

    _, steps, batch = play({"name": name}, never_letting_go, 4)
    assert not steps[-1].terminated.any()
    assert batch.sensor("left_prong_in" if "plug" in name else "umbrella_in_stand").data.all()


def test_a_held_block_stays_in_the_hand_and_falls_when_released():
    task, clock = {"name": "pick_and_lift"}, itertools.count()
    solver = Solver(task, 4)

    def shake_then_release(observations):
        time, actions = next(clock), solver(observations)
        held = Observation.read(observations).gripper[:, 1] > 0
        actions[held] = (0, (-1) ** (time // 3), 1, 1, 0)
        return actions if time < 55 else constant(0, 0, 0, 0, 1)(observations)

    _, steps, _ = play(task, shake_then_release, 4, steps=70)
    still_playing = ~steps[-1].terminated[0]
    assert still_playing.any()
    shaken, dropped = last_seen(steps[:55]), last_seen(steps)
    assert (shaken.tip[still_playing, 2] > 0.4).all()
    assert (np.linalg.norm(shaken.to_part, axis=1) < 0.015).all()
    assert ((dropped.tip + dropped.to_part)[still_playing, 2] < 0.1).all()


def test_shut_fingers_that_press_on_a_block_do_not_take_it():
    def press(observations):
        return np.pad(10 * Observation.read(observations).to_part, ((0, 0), (0, 2))) - [
            0,
            0,
            0,
            0,
            1,
        ]

    _, steps, batch = play({"name": "pick_and_lift"}, press, 8, steps=30)
    assert (batch.sensor("left_touch").data * batch.sensor("right_touch").data).any()
    assert not any(Observation.read(step.observations).gripper[..., 1].any() for step in steps)


def test_the_other_cabinet_door_earns_nothing_and_looks_the_same():
    right, left = ({"name": "slide_cabinet_open", "variation": index} for index in range(2))
    _, as_asked, _ = play(right, Solver(right, 4), 4, steps=15)
    _, mistaken, batch = play(left, Solver(right, 4), 4, steps=30)
    np.testing.assert_array_equal(as_asked[-1].observations, mistaken[14].observations)
    assert (batch.joint("right_door").qpos > 0.06).all()
    assert not mistaken[-1].terminated.any()


def test_the_shaped_return_is_the_progress_made_plus_the_sparse_one():
    task = {"name": "reach_target"}
    first, steps, _ = play(task, Solver(task, 5), 5, steps=20)
    before, after = (np.linalg.norm(seen.to_part, axis=1) for seen in (first, last_seen(steps)))
    expected = np.sqrt(before + 0.01) - np.sqrt(after + 0.01) + 1
    np.testing.assert_allclose(sum(step.rewards[0] for step in steps), expected, atol=1e-5)
    assert (after < 0.03).all()


@pytest.mark.parametrize("axis", range(3))
def test_an_end_effector_action_is_the_tips_velocity(axis):
    _, steps, _ = play({"name": "open_box"}, constant(*np.eye(5)[axis] * 0.2), 1, steps=8)
    velocity = (last_seen(steps).tip - last_seen(steps[:4]).tip)[0] / (4 * 0.05)
    np.testing.assert_allclose(velocity, np.eye(3)[axis] * 0.2 * 0.6, atol=0.005)


def test_a_joint_action_is_radians_a_second_and_is_clipped():
    action = (0.5, 0, 0, 0.2, 0, 0, -7, 0)
    _, steps, _ = play({"name": "open_box"}, constant(*action), 1, 6, actions="joint_velocity")
    np.testing.assert_allclose(last_seen(steps).speeds[0], np.clip(action[:7], -1, 1), atol=0.07)


@given(st.sampled_from(ALL), st.tuples(*[st.sampled_from([-1, 0, 1])] * 5))
def test_any_constant_push_keeps_the_physics_stable_and_the_hand_in_its_workspace(task, action):
    _, steps, batch = play(task, constant(*action), 2, steps=40)
    tip = last_seen(steps).tip
    assert not batch.warning[..., 1].any()
    assert (np.hypot(tip[:, 0], tip[:, 1]) < arm.RADII[1] + 0.03).all()
    assert (tip[:, 2] > 0).all()


def test_scattered_bodies_keep_their_distance():
    poses = RULES["reach_target"][0].place(np.random.default_rng(0), 300)
    for one, other in itertools.combinations(poses.values(), 2):
        assert np.linalg.norm((one - other)[:, :3], axis=1).min() >= 0.2


@given(st.integers(1, 60), st.sampled_from(["train", "validation", "test"]), st.integers(0, 99))
def test_batches_are_balanced_and_only_the_test_split_has_test_tasks(count, split, seed):
    drawn = Counter(
        task["name"] for task in sample_tasks(count, split, np.random.default_rng(seed))
    )
    names = TEST_TASKS if split == "test" else TRAINING_TASKS
    counts = [drawn[name] for name in names]
    assert sum(counts) == count
    assert max(counts) - min(counts) <= 1


def test_episodes_depend_on_neither_the_workers_nor_the_rest_of_the_batch():
    batches = []
    for workers in (1, 2):
        with tiny_setup(FS10 | {"workers": workers}) as setup:
            first_batch(setup, tasks=20, episodes=2)  # leaves used simulations behind
            batches.append(first_batch(setup, tasks=[ALL[9], ALL[3], ALL[9], ALL[9]], episodes=2))
    assert_same_episodes(*batches)


def test_the_gymnasium_environment_is_a_batch_of_one():
    task = {"name": "unplug_charger"}
    _, steps, _ = play(task, Solver(task, 1), 1)
    env, solver = gymnasium.make("metarl_l2f/FS10Mujoco-v0"), Solver(task, 1)
    env.unwrapped.set_task(task)
    observation, _ = env.reset(seed=0)
    for step in steps:
        observation, reward, terminated, _, info = env.step(solver(observation[None])[0])
        np.testing.assert_array_equal(observation, step.observations[0, 0])
        assert reward == step.rewards.item()
        if terminated:
            break
    assert info == {"success": True}
    env.unwrapped.set_task({"name": "open_box", "variation": 1})
    with pytest.raises(UserError, match="is not a task of fs10_mujoco"):
        env.reset()


def test_each_scene_is_drawn_with_its_furniture_where_the_episode_has_it():
    with closing(Fs10MujocoSettings().build()) as family:
        pictures = []
        for task, seed in [(ALL[1], 0), (ALL[2], 0), (ALL[1], 1), (ALL[1], 0)]:
            family.reset([task], 1, [np.random.default_rng(seed)])
            pictures.append(family.render().astype(int))
    changes = [np.abs(picture - pictures[0]).mean() > 0.5 for picture in pictures[1:]]
    assert changes == [True, True, False]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fs10")
    sizes = {"env.horizon": 25, "train.tasks": 2, "train.iterations": 1, "eval.tasks": 10}
    for seed in (0, 1):
        adapting = {"algo": "maml", "algo.inner_rate": 0.5, "eval.episodes": 6, "eval.steps": 2}
        train(TINY | FS10 | sizes | adapting | {"seed": seed, "out": folder / str(seed)})
    return folder


def test_evaluation_gives_success_for_each_task_with_training_and_test_tasks_apart(runs, command):
    results = read_returns(runs / "0/eval")
    for tasks, names in ((results, TEST_TASKS), (results["training_tasks"], TRAINING_TASKS)):
        for step in tasks["steps"]:
            assert sorted(step["groups"]) == sorted(names)
            shares = [group["success"]["mean"] for group in step["groups"].values()]
            assert step["success"]["mean"] == pytest.approx(np.mean(shares))
    rows = list(csv.DictReader((runs / "0/eval/success.csv").read_text().splitlines()))
    assert Counter(row["tasks"] for row in rows) == {"training": 11 * 3, "test": 6 * 3}
    assert imageio.imread(runs / "0/eval/success.png").std() > 10

    out = command("eval-rl", f"run={runs / '0'}", "eval.split=validation", "eval.steps=0").out
    assert all(name in out for name in TRAINING_TASKS)
    assert not any(name in out for name in TEST_TASKS)


def test_a_comparison_averages_each_tasks_success_across_seeds(runs, command, tmp_path):
    for seed, share in ((0, 0.2), (1, 0.5)):
        results = read_returns(runs / f"{seed}/eval")
        results["training_tasks"]["steps"][1]["groups"]["close_box"]["success"]["mean"] = share
        copy = tmp_path / f"runs/{seed}"
        (copy / "eval").mkdir(parents=True)
        (copy / "eval/returns.json").write_text(json.dumps(results))
        for name in ("config.yaml", "metrics.jsonl"):
            (copy / name).write_bytes((runs / str(seed) / name).read_bytes())
    assert "35.0%" in command("compare", "runs").out
    rows = csv.DictReader((tmp_path / "comparison/success.csv").read_text().splitlines())
    (row,) = (row for row in rows if (row["task"], row["step"]) == ("close_box", "1"))
    assert (row["tasks"], float(row["mean"])) == ("training", pytest.approx(0.35))


def test_a_run_is_filmed_and_adapts_from_python(runs, command):
    words = [f"run={runs / '1'}", "video.tasks=1", "eval.steps=0", "env.horizon=4", "out=videos"]
    assert command("render", *words).status == 0
    frames = imageio.imread("videos/task_1.mp4", plugin="FFMPEG", index=None)
    assert np.abs(frames[0].astype(int) - frames[-1]).mean() > 0.1
    with pytest.raises(UserError, match=r"Write one as \{'name': 'open_box'\}"):
        load_run(runs / "1").adapt({"name": "OpenBox"})


@pytest.mark.parametrize(("reward", "warnings"), [("sparse", 1), ("shaped", 0)])
def test_training_says_once_when_few_episodes_earn_a_reward(reward, warnings, command, caplog):
    choices = TINY | FS10 | {"env.reward": reward, "eval.after_training": False, "out": "run"}
    out = command("train-rl", *(f"{key}={value}" for key, value in choices.items())).out
    assert caplog.text.count("episodes earned any reward") == warnings
    assert out.count("0.0% of episodes rewarded") == 2 * warnings
    assert [row["rewarded"] for row in load_run("run").metrics] == [1 - warnings] * 2
