"""RLBench's own code behind our adapter, over a fake PyRep. Its licence keeps it out of CI.

RLBENCH_SOURCE=/a/clone/of/RLBench python -m pytest -m rlbench
"""

import os
import sys
from contextlib import closing
from pathlib import Path

import fake_pyrep
import numpy as np
import pytest

from metarl_l2f.envs.fs10.split import TEST_TASKS, TRAINING_TASKS
from metarl_l2f.envs.rlbench import RlbenchSettings

SOURCE = os.environ.get("RLBENCH_SOURCE") and Path(os.environ["RLBENCH_SOURCE"]).resolve()
pytestmark = [pytest.mark.rlbench, pytest.mark.skipif(not SOURCE, reason="needs RLBENCH_SOURCE")]

ROBOT_VALUES, JOINT_POSITIONS = 37, slice(8, 15)
# Two tasks have a state of their own. The others have a joint, a shape and a force sensor.
TASK_VALUES = {"reach_target": 3, "pick_and_lift": 6}
WIDEST = ROBOT_VALUES + 8 + 7 + 13


@pytest.fixture(autouse=True)
def _packages(tmp_path, monkeypatch):
    fake_pyrep.write_package(tmp_path / "fake")
    monkeypatch.syspath_prepend(tmp_path / "fake")
    monkeypatch.syspath_prepend(SOURCE)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    yield
    for name in list(sys.modules):
        if name.split(".")[0] in ("rlbench", "pyrep") or name.endswith("rlbench.adapter"):
            del sys.modules[name]


def start(family, task):
    return family.reset([task], 1, [np.random.default_rng(0)])[0, 0]


def step(family, *action):
    return family.step(np.array([[action]], np.float32))


@pytest.mark.parametrize("name", TRAINING_TASKS + TEST_TASKS)
def test_a_task_resets_moves_and_shows_no_waypoint(name):
    with closing(RlbenchSettings(observation_width=WIDEST).build()) as family:
        first = start(family, {"name": name})
        moved = step(family, 9, 0, 0, 0, 0, 0, -0.5, 0).observations[0, 0]
    np.testing.assert_allclose(
        (moved - first)[JOINT_POSITIONS], [0.05, 0, 0, 0, 0, 0, -0.025], atol=1e-6
    )
    assert fake_pyrep.WAYPOINT_HEIGHT not in np.append(first, moved)
    assert not first[ROBOT_VALUES + TASK_VALUES.get(name, WIDEST) :].any()


@pytest.mark.parametrize(("version", "waypoint_values"), [(0, 14), (1, 0)])
def test_the_widest_task_is_measured(version, waypoint_values):
    with closing(RlbenchSettings(version=version).build()) as family:
        assert family.info.spaces.features == WIDEST + waypoint_values


def test_success_is_rlbenchs_own_condition():
    with closing(RlbenchSettings(observation_width=WIDEST).build()) as family:
        start(family, {"name": "slide_cabinet_open", "variation": 1})
        outcomes = []
        for door in ("right_joint", "left_joint"):
            fake_pyrep.Object(door).set_joint_position(0.061)
            outcomes.append(step(family, *[0] * 8))
    assert [(one.rewards.item(), one.terminated.item()) for one in outcomes] == [(0, 0), (1, 1)]


def test_the_gripper_takes_the_block_only_when_told_to_close():
    with closing(RlbenchSettings(observation_width=WIDEST).build()) as family:
        start(family, {"name": "pick_and_lift"})
        fake_pyrep.world["detected"] = True
        assert [step(family, *[0] * 7, grip).rewards.item() for grip in (-0.4, -0.6)] == [0, 1]


def test_the_camera_draws_with_plain_opengl():
    with closing(RlbenchSettings(observation_width=WIDEST).build(filming=True)) as family:
        start(family, {"name": "reach_target"})
        assert family.render().shape == (256, 256, 3)
