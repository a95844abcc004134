import csv
import itertools
import json
from collections import Counter
from contextlib import closing
from math import pi, radians
from pathlib import Path

import gymnasium
import imageio.v3 as imageio
import mujoco
import numpy as np
import pytest
from helpers import ROOT, TINY, assert_same_episodes, first_batch, read_returns, tiny_setup
from hypothesis import given
from hypothesis import strategies as st

from metarl_l2f import UserError, load_run, train
from metarl_l2f.envs.fs10 import arm
from metarl_l2f.envs.fs10.config import Fs10MujocoSettings
from metarl_l2f.envs.fs10.observation import Observation
from metarl_l2f.envs.fs10.simulation import scene_model
from metarl_l2f.envs.fs10.solvers import Solver
from metarl_l2f.envs.fs10.split import TEST_TASKS, TRAINING_TASKS
from metarl_l2f.envs.fs10.tasks import RULES, UP, nearness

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


def site(batch, name):
    """[episode, 3], in the table's frame."""
    return batch.site_xpos[:, batch.model.site(name).id]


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
    np.testing.assert_allclose(last_seen(steps).height, first.height, atol=4e-3)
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
    assert (shaken.height[still_playing] / 4 > 0.4).all()
    assert (np.linalg.norm(shaken.to_part, axis=1) < 0.015).all()
    assert ((dropped.height / 4 + dropped.to_part)[still_playing, 2] < 0.1).all()


def test_shut_fingers_that_press_on_a_block_do_not_take_it():
    def press(observations):
        speeds = 10 * Observation.read(observations).to_part
        return np.pad(np.sign(speeds) * np.abs(speeds) ** 0.5, ((0, 0), (0, 2))) - np.eye(5)[4]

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
    offsets = first.to_part, last_seen(steps).to_part
    before, after = (np.hypot(x, y) + np.abs(z) for x, y, z in map(np.transpose, offsets))
    expected = np.sqrt(before + 0.01) - np.sqrt(after + 0.01) + 1
    np.testing.assert_allclose(sum(step.rewards[0] for step in steps), expected, atol=1e-5)
    assert (np.linalg.norm(offsets[1], axis=1) < 0.03).all()


@pytest.mark.parametrize(
    ("offset", "turn", "way"),
    [
        ((0.3, 0.4, 0), 0, 0.5 + 0.07 + 0.07),  # up to the funnel's rim, across, and down
        ((0.3, 0.4, 0.2), 0, 0.5 + 0.2),
        ((0.02, 0, 0), 0, 0.02 + 0.02 + 0.02),
        ((0.01, 0, 0), 0, 0.01),  # on the flat bottom
        ((0, 0, 0), 0.9, 0.05 + 0.05),  # back up to turn
    ],
)
def test_nearness_follows_the_way_through_a_funnel(offset, turn, way):
    assert nearness(np.array([offset]), UP, 0.07, turn) == pytest.approx(-np.sqrt(way + 0.01))


@each_task
def test_solving_a_task_earns_more_than_stopping_short_of_it(task):
    """Otherwise the best policy would dawdle."""
    _, solved, _ = play(task, Solver(task, 1), 1)
    lasted, solver, clock = (
        sum(not step.terminated.item() for step in solved),
        Solver(task, 1),
        itertools.count(),
    )

    def stopping(observations):
        actions = solver(observations)
        return actions if next(clock) < lasted - 4 else actions * np.eye(5)[4] / 2

    _, stopped, _ = play(task, stopping, 1)
    earned = [sum(step.rewards.item() for step in steps) for steps in (solved, stopped)]
    assert stopped[-1].terminated.item() or earned[0] > earned[1] + 0.5
    assert earned[0] > 1.3


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize("name", TRAINING_TASKS + TEST_TASKS)
def test_version_0_plays_as_it_was_released(name):
    recorded = json.loads((ROOT / "tests/data/fs10_version_0.json").read_bytes())[name]
    env = gymnasium.make("metarl_l2f/FS10Mujoco-v0")
    env.unwrapped.set_task({"name": name})
    env.reset(seed=0)
    steps = [env.step(action) for action in np.random.default_rng(1).uniform(-1, 1, (8, 5))]
    found = [*steps[-1][0], sum(step[1] for step in steps)]
    np.testing.assert_allclose(found, recorded, atol=1e-4)


@pytest.mark.parametrize("axis", range(3))
def test_an_end_effector_action_is_the_root_of_the_tips_velocity_in_the_hands_frame(axis):
    tips = []
    for steps in (14, 18):
        actions = iter([np.eye(5)[3]] * 10 + [-0.4 * np.eye(5)[axis]] * 8)
        *_, batch = play({"name": "open_box"}, lambda _, a=actions: next(a)[None], 1, steps)
        tips.append(site(batch, "tip")[0])
    x, y, _ = batch.site_xmat[0, batch.model.site("tip").id, ::3]
    assert np.arctan2(y, x) == pytest.approx(10 * 0.05 * 2, abs=0.1)
    frame = np.array([[x, y, 0], [-y, x, 0], [0, 0, 1]])
    np.testing.assert_allclose((tips[1] - tips[0]) / 0.2, -0.16 * 0.6 * frame[axis], atol=0.006)


def test_offsets_are_seen_from_the_hand():
    _, steps, batch = play({"name": "open_fridge"}, constant(0, 0, 0, 1, 0), 3, steps=10)
    rotations = batch.site_xmat[:, batch.model.site("tip").id].reshape(3, 3, 3)
    along_the_hand = np.vecdot(site(batch, "part") - site(batch, "tip"), rotations[..., 0])
    np.testing.assert_allclose(last_seen(steps).to_part[:, 0], along_the_hand, atol=2e-3)


def test_a_joint_action_is_radians_a_second_and_is_clipped():
    action = (0.5, 0, 0, 0.2, 0, 0, -7, 0)
    _, steps, _ = play({"name": "open_box"}, constant(*action), 1, 6, actions="joint_velocity")
    np.testing.assert_allclose(
        steps[-1].observations[0, 0, -10:-3], np.clip(action[:7], -1, 1), atol=0.07
    )


@given(st.sampled_from(ALL), st.tuples(*[st.sampled_from([-1, 0, 1])] * 5))
def test_any_constant_push_keeps_the_physics_stable_and_the_hand_in_its_workspace(task, action):
    *_, batch = play(task, constant(*action), 2, steps=40)
    tip = site(batch, "tip")
    assert not batch.warning[..., 1].any()
    assert (np.hypot(tip[:, 0], tip[:, 1]) < arm.RADII[1] + 0.04).all()
    assert (tip[:, 2] > 0).all()


def test_scattered_bodies_keep_their_distance():
    poses = RULES["reach_target"][0].place(np.random.default_rng(0), 300)
    for one, other in itertools.combinations(poses.values(), 2):
        assert np.linalg.norm((one - other)[:, :3], axis=1).min() >= 0.2


@given(st.integers(1, 60), st.sampled_from(["train", "validation", "test"]), st.integers(0, 99))
def test_batches_are_balanced_and_only_the_test_split_has_test_tasks(count, split, seed):
    tasks = Fs10MujocoSettings().sample_tasks(count, split, np.random.default_rng(seed))
    drawn = Counter(task["name"] for task in tasks)
    names = TEST_TASKS if split == "test" else TRAINING_TASKS
    counts = [drawn[name] for name in names]
    assert sum(counts) == count
    assert max(counts) - min(counts) <= 1


def test_held_out_tasks_are_validations_alone_and_are_labelled_so(command):
    held = ["close_box", "reach_target"]
    settings, rng = Fs10MujocoSettings(hold_out=held), np.random.default_rng(0)
    assert {task["name"] for task in settings.sample_tasks(40, "train", rng)} == set(
        TRAINING_TASKS
    ) - set(held)
    train(TINY | FS10 | {"env.hold_out": held, "eval.split": "validation", "out": "run"})
    assert read_returns("run/eval")["distribution"] == "held out"
    rows = csv.DictReader(Path("run/eval/success.csv").read_text().splitlines())
    assert {(row["tasks"], row["task"]) for row in rows} == {
        ("validation", x) for x in ["all", *held]
    }


def test_tasks_held_out_only_after_training_are_not_called_held_out(runs):
    keys = {"env.hold_out": ["close_box"], "eval.split": "validation", "eval.steps": 0}
    assert load_run(runs / "0").evaluate(keys)["distribution"] != "held out"


@pytest.mark.parametrize(
    ("names", "cause"),
    [(["open_box"], "no training task"), (["close_bx"], "close_box"), (TRAINING_TASKS, "no task")],
)
def test_only_some_training_tasks_can_be_held_out(names, cause):
    with pytest.raises(UserError, match=cause):
        Fs10MujocoSettings.parse({"hold_out": names})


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
    env, solver = gymnasium.make("metarl_l2f/FS10Mujoco-v1"), Solver(task, 1)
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


@pytest.mark.slow
def test_a_study_reports_success_for_each_task_across_seeds(command):
    sizes = {"env.horizon": 12, "train.iterations": 1, "eval.tasks": 10, "eval.episodes": 2}
    study = {"envs": ["fs10_mujoco"], "seeds": [1, 2], "methods": {"M": {"algo": "maml"}}}
    Path("mine.yaml").write_text(json.dumps(study | {"settings": TINY | sizes}))
    assert command("study", "mine.yaml", "out=out", "runs=runs", "jobs=1").status == 0
    file = next(Path("out/records").rglob("*seed1.json"))
    record = json.loads(file.read_bytes())
    record["evaluations"][""]["training_tasks"]["steps"][1]["groups"]["close_box"]["success"][
        "mean"
    ] = 0.5
    file.write_text(json.dumps(record))
    command("study", "mine.yaml", "out=out", "train=false")
    rows = csv.DictReader(Path("out/mine/success.csv").read_text().splitlines())
    rates = {(row["tasks"], row["task"], row["episodes"]): float(row["mean"]) for row in rows}
    assert (len(rates), rates["training", "close_box", "2"]) == (17 * 2, 0.25)
    assert imageio.imread("out/mine/success.png").std() > 10


def test_a_run_is_filmed_and_adapts_from_python(runs, command):
    assert "Raise eval.steps" in command("render", f"run={runs / '1'}", "video.steps=[3]").err
    words = [f"run={runs / '1'}", "video.tasks=1", "video.steps=[2]", "env.horizon=4", "out=videos"]
    assert command("render", *words).status == 0
    frames = imageio.imread("videos/task_1.mp4", plugin="FFMPEG", index=None)
    assert np.abs(frames[0].astype(int) - frames[-1]).mean() > 0.1
    assert frames.shape[2] < 2 * 320  # one panel
    with pytest.raises(UserError, match=r"Write one as \{'name': 'open_box'\}"):
        load_run(runs / "1").adapt({"name": "OpenBox"})


@pytest.mark.parametrize(("reward", "warnings"), [("sparse", 1), ("shaped", 0)])
def test_training_says_once_when_few_episodes_earn_a_reward(reward, warnings, command, caplog):
    choices = TINY | FS10 | {"env.reward": reward, "eval.after_training": False, "out": "run"}
    out = command("train-rl", *(f"{key}={value}" for key, value in choices.items())).out
    assert caplog.text.count("episodes earned any reward") == warnings
    assert out.count("0.0% of episodes rewarded") == 2 * warnings
    assert [row["rewarded"] for row in load_run("run").metrics] == [1 - warnings] * 2
