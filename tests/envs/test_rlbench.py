import os
import sys
from contextlib import closing
from importlib.util import find_spec

import imageio.v3 as imageio
import numpy as np
import pytest
import rlbench_stand_in as stand_in
from helpers import (
    TINY,
    assert_same_episodes,
    for_training,
    read_returns,
    stages,
    tiny_setup,
    worker_processes,
)

from metarl_l2f import UserError, load_run
from metarl_l2f.envs.family import SimulatorError
from metarl_l2f.envs.fs10.split import TEST_TASKS, TRAINING_TASKS
from metarl_l2f.envs.rlbench import RlbenchSettings
from metarl_l2f.envs.rlbench.waypoints import kept_values
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.rollouts.sampler import Sampler, SamplerSpec

WIDEST = stand_in.ROBOT_VALUES + 28
RLBENCH = {"env": "rlbench_fs10", "workers": 1}
REACH, BOX = {"name": "reach_target"}, {"name": "close_box"}


@pytest.fixture
def simulator(tmp_path, monkeypatch):
    """The folder of a stand-in that this process and its workers import as rlbench and pyrep."""
    folder = tmp_path / "simulator"
    stand_in.write_packages(folder)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("COPPELIASIM_ROOT", str(folder))
    monkeypatch.setattr(stand_in.Environment, "launched_in", None)
    yield folder
    for name in list(sys.modules):
        if name.split(".")[0] in ("rlbench", "pyrep") or name.endswith("rlbench.adapter"):
            del sys.modules[name]


def start(family, task, seed=0):
    return family.reset([task], 1, [np.random.default_rng(seed)])[0, 0]


def own_calls(folder, name):
    return [call for call in stand_in.calls(folder)[os.getpid()] if call.split()[0] == name]


def test_the_split_is_rlbenchs(simulator):
    from metarl_l2f.envs.rlbench.adapter import TASK_CLASSES

    assert [TASK_CLASSES[name] for name in TRAINING_TASKS] == stand_in.FS10_V1["train"]
    assert [TASK_CLASSES[name] for name in TEST_TASKS] == stand_in.FS10_V1["test"]


def test_observations_are_padded_to_the_widest_of_all_fifteen_tasks(simulator):
    family = RlbenchSettings().build()
    observation = start(family, REACH)
    assert observation.shape == (WIDEST,)
    goal = observation[stand_in.ROBOT_VALUES :]
    assert goal[:3].all()
    assert not goal[3:].any()


@pytest.mark.parametrize(("version", "shown"), [(0, 7), (1, 0)])
def test_only_version_0_shows_the_waypoints(simulator, version, shown):
    family = RlbenchSettings(version=version).build()
    assert family.info.spaces.features == WIDEST + shown
    for observation in start(family, BOX), family.step(np.zeros((1, 1, 8))).observations:
        assert (observation == stand_in.WAYPOINT).sum() == shown
        assert np.count_nonzero(observation[..., stand_in.ROBOT_VALUES :]) == 7 + shown


def test_joints_and_force_sensors_have_values_beside_their_pose():
    objects = [("lid", "JOINT"), ("waypoint1", "PATH"), ("scale", "FORCE_SENSOR")]
    assert kept_values(objects).tolist() == [True] * 8 + [False] * 7 + [True] * 13


@pytest.fixture
def set_up(simulator, monkeypatch):
    """All that check-rlbench looks for. `xdpyinfo` is a script that lists extensions."""
    (simulator / "libcoppeliaSim.so").touch()
    (simulator / "xdpyinfo").write_text("#!/bin/sh\necho RENDER $EXTENSION\n")
    (simulator / "xdpyinfo").chmod(0o755)
    monkeypatch.setenv("PATH", str(simulator), prepend=os.pathsep)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{simulator}/", prepend=os.pathsep)
    monkeypatch.setenv("QT_QPA_PLATFORM_PLUGIN_PATH", str(simulator))
    monkeypatch.setenv("DISPLAY", ":pretend")
    monkeypatch.setenv("EXTENSION", "GLX")
    return simulator


@pytest.mark.skipif(sys.platform != "linux", reason="RLBench needs Linux")
@pytest.mark.parametrize(
    ("absent", "remedy"),
    [
        ("COPPELIASIM_ROOT", "export COPPELIASIM_ROOT="),
        ("libcoppeliaSim.so", "Unpack https://"),
        ("LD_LIBRARY_PATH", "export LD_LIBRARY_PATH="),
        ("QT_QPA_PLATFORM_PLUGIN_PATH", "export QT_QPA"),
        ("pyrep/errors.py", "pip uninstall pyrep"),
        ("DISPLAY", "-screen 0 1024x768x24 +extension GLX +render -noreset"),
        ("EXTENSION", "+extension GLX"),
    ],
)
def test_the_check_names_the_one_thing_that_is_missing(
    set_up, command, monkeypatch, absent, remedy
):
    monkeypatch.delenv(absent) if absent.isupper() else (set_up / absent).unlink()
    status, out, _ = command("check-rlbench")
    assert (status, out.count("MISSING")) == (1, 1)
    assert remedy in out
    assert not stand_in.calls(set_up)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="RLBench needs Linux")
def test_the_check_then_tries_the_simulator(set_up, command):
    status, out, _ = command("check-rlbench")
    assert (status, out.splitlines()[-1]) == (0, "ok       The camera draws")
    assert f"The widest has {WIDEST} values" in out
    stand_in.plan_faults(set_up, "launch crash")
    assert "It crashed" in command("check-rlbench").err


def test_a_task_wider_than_the_recorded_width_is_refused(simulator):
    family = RlbenchSettings(observation_width=40).build()
    assert start(family, REACH).shape == (40,)
    with pytest.raises(UserError, match=r"close_box gave 44 .* env\.observation_width=44"):
        start(family, BOX)


def test_a_seed_decides_the_placement_and_a_task_is_loaded_only_when_it_changes(simulator):
    family = RlbenchSettings(observation_width=WIDEST).build()
    first, other, again = (start(family, REACH, seed) for seed in (1, 2, 1))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()
    for variation in (1, 0):
        start(family, {"name": "slide_cabinet_open", "variation": variation})
    loaded = own_calls(simulator, "get_task")
    assert loaded == ["get_task ReachTarget", "get_task SlideCabinetOpen"]
    assert own_calls(simulator, "reset")[-2:] == ["reset 1", "reset 0"]


def test_actions_are_clipped_and_the_gripper_changes_only_when_told(simulator):
    family = RlbenchSettings(observation_width=WIDEST).build()
    start(family, REACH)
    seen = [
        family.step(np.array([[[-9, 0, 0, 0, 0, 0, 0, command]]], np.float32)).observations[0, 0]
        for command in (0, -0.4, -2, 0.4, 0.9)
    ]
    assert [observation[0] for observation in seen] == [1, 1, 0, 0, 1]
    assert seen[-1][1] == pytest.approx(-5 * 0.05)


def test_success_is_rewarded_and_ends_the_episode(simulator):
    family = RlbenchSettings(observation_width=WIDEST).build()
    goal = start(family, REACH)[stand_in.ROBOT_VALUES :][:3]
    action = np.pad(goal / 0.15, (0, 5))[None, None]
    steps = [family.step(action) for _ in range(3)]
    outcomes = [(s.rewards.item(), s.terminated.item(), s.infos["success"].item()) for s in steps]
    assert (outcomes[0], outcomes[-1]) == ((0, False, 0), (1, True, 1))


def test_a_failed_reset_is_retried_but_not_for_ever(simulator):
    family = RlbenchSettings(observation_width=WIDEST).build()
    errors = ("TaskEnvironmentError", "BoundaryError", "WaypointError", "RuntimeError")
    stand_in.plan_faults(simulator, *(f"reset {error}" for error in errors))
    start(family, REACH)
    assert len(own_calls(simulator, "reset")) == 5
    stand_in.plan_faults(simulator, *["reset RuntimeError"] * 6)
    with pytest.raises(SimulatorError, match="5 resets of reach_target failed"):
        start(family, REACH)


def test_a_simulator_that_cannot_start_gets_the_install_steps(simulator):
    stand_in.plan_faults(simulator, "launch PyRepError")
    with pytest.raises(UserError, match=r"(?s)PyRep failed in launch.*export COPPELIASIM_ROOT"):
        RlbenchSettings().build()


def test_pypis_pyrep_gets_the_install_steps(simulator):
    (simulator / "pyrep/errors.py").unlink()
    with pytest.raises(UserError, match=r"(?s)cannot be imported.*pyrep is another project"):
        RlbenchSettings().build()


def test_without_coppeliasim_the_command_stops_before_any_worker(command, monkeypatch, tmp_path):
    monkeypatch.delenv("COPPELIASIM_ROOT", raising=False)
    monkeypatch.setattr("metarl_l2f.rl.rollouts.choice.Simulators", None)
    status, _, err = command("train-rl", "env=rlbench_fs10")
    assert status == 1
    assert "pip install git+https://github.com/stepjam/RLBench.git" in err
    assert "env=fs10_mujoco" in err
    assert not list(tmp_path.iterdir())


def test_a_cluster_is_refused(simulator, command):
    assert "Use rollouts=local" in command("train-rl", "env=rlbench_fs10", "rollouts=dask").err


@pytest.mark.slow
def test_a_run_trains_records_its_width_and_is_filmed(simulator, command, tmp_path):
    choices = TINY | RLBENCH | {"workers": 2, "train.tasks": 2, "train.iterations": 1}
    words = [f"{key}={value}" for key, value in (choices | {"eval.tasks": 2}).items()]
    assert command("train-rl", *words, "out=run").status == 0
    assert load_run("run").settings["env"]["observation_width"] == WIDEST
    results = read_returns("run/eval")
    assert set(results["steps"][1]["groups"]) < set(TEST_TASKS)
    assert set(results["training_tasks"]["steps"][1]["groups"]) < set(TRAINING_TASKS)

    logs = stand_in.calls(simulator)
    assert os.getpid() not in logs
    assert [calls[0] for calls in logs.values()] == ["launch camera=False"] * 2
    # Only one worker measures. The other loads a task to train on, one of each set to score and one
    # for the wrong-task control, however many batches and episodes those take.
    loads = sorted(sum(call.startswith("get_task") for call in calls) for calls in logs.values())
    assert loads[0] <= 4
    assert 15 < loads[1] <= 19

    assert command("render", "run=run", "video.tasks=1", "workers=1").status == 0
    frames = imageio.imread(tmp_path / "run/videos/task_1.mp4", plugin="FFMPEG", index=None)
    assert np.abs(frames[0].astype(int) - frames[-1]).mean() > 1
    assert not worker_processes()


@pytest.mark.slow
def test_a_hung_a_crashed_and_a_failing_simulator_are_restarted(simulator, caplog):
    stand_in.plan_faults(simulator, "step pass", "step hang", "reset crash", "step RuntimeError")
    choices = RLBENCH | {"env.observation_width": WIDEST, "rollouts.simulator_timeout": 2}
    choices["algo"] = "maml"  # which plays a whole batch at step 0
    key, tasks = Key(0, "train"), [REACH, BOX]
    with tiny_setup(choices) as setup:
        ((_, actor, troubled),) = stages(setup, tasks, 3, 0, key)
    assert len(stand_in.calls(simulator)) == 4
    assert caplog.text.count("Restarting a simulator") == 3
    assert not worker_processes()

    config = for_training(TINY | choices)
    with closing(Sampler(SamplerSpec(config.env))) as sampler:
        assert_same_episodes(troubled, sampler.collect(actor, tasks, 3, 1, key))
    assert len({episode.tobytes() for task in troubled.observations for episode in task}) == 6


@pytest.mark.slow
def test_restarts_are_bounded(simulator, command):
    stand_in.plan_faults(simulator, *["launch crash"] * 9)
    status, _, err = command("train-rl", "env=rlbench_fs10", "rollouts.simulator_restarts=1")
    assert status == 1
    assert "still fails after 1 restart" in err
    assert "check-rlbench" in err
    assert len(stand_in.calls(simulator)) == 2
    assert not worker_processes()


@pytest.mark.coppeliasim
@pytest.mark.skipif(
    not (find_spec("rlbench") and os.environ.get("COPPELIASIM_ROOT")), reason="needs CoppeliaSim"
)
def test_on_the_real_simulator(command, tmp_path):
    choices = TINY | RLBENCH | {"train.tasks": 10, "train.episodes": 1, "train.iterations": 1}
    words = [f"{key}={value}" for key, value in (choices | {"eval.tasks": 5}).items()]
    assert command("train-rl", *words, "out=run").status == 0
    assert load_run("run").settings["env"]["observation_width"] >= 31 + 6
    assert set(read_returns("run/eval")["steps"][0]["groups"]) == set(TEST_TASKS)
    assert command("render", "run=run", "video.tasks=1", "workers=1").status == 0
    frames = imageio.imread(tmp_path / "run/videos/task_1.mp4", plugin="FFMPEG", index=None)
    assert (frames[0] != frames[-1]).any()
