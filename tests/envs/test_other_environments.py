"""Other people's environments work, or fail at start-up with the cause and the fix."""

from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from helpers import (
    NO_EVALUATION,
    TINY,
    checkpoint_of,
    first_batch,
    for_training,
    gym_choices,
    line,
    tiny_setup,
)
from hypothesis import given
from hypothesis import strategies as st

import metarl_l2f
from metarl_l2f import UserError
from metarl_l2f.envs.spaces import Spaces

BOX = spaces.Box(-1, 1, (1,))
LARGEST = np.finfo(np.float32).max


@pytest.fixture
def family():
    """Built in this process, which is quicker than a worker."""
    return lambda *name, **kwargs: for_training(TINY | line(*name, **kwargs)).env.build()


def play(family, seed=0):
    rng = np.random.default_rng(seed)
    tasks = family.sample_tasks(2, "train", rng)
    family.reset(tasks, 2, [rng, rng])
    return tasks, family.step(np.zeros((2, 2, 1), np.float32))


@pytest.mark.parametrize(
    ("name", "quirk", "message"),
    [
        ("NormalizeObservation", None, r"NormalizeObservation.*policy\.observations=running"),
        ("NormalizeReward", None, r"NormalizeReward.*policy\.observations=running"),
        ("Worded", None, "ImgObsWrapper"),
        ("Line", "old_gym", "GymV21CompatibilityV0"),
        ("Line", "one_value", r"shape \(1,\).*shape \(3,\)"),
        ("Line", "two_rewards", r"reward with shape \(2,\)"),
        ("Line", "remembers", r"carries state.*env\.stateful=true"),
    ],
)
def test_what_would_spoil_a_run_is_refused(family, name, quirk, message):
    with pytest.raises(UserError, match=message):
        family(name, **({"quirk": quirk} if quirk else {})).examine(3)


def test_a_refusal_comes_before_any_folder_and_state_can_be_accepted():
    choices = TINY | NO_EVALUATION | line(quirk="remembers") | {"out": "run"}
    with pytest.raises(UserError, match="carries state"):
        metarl_l2f.train(choices)
    assert not Path("run").exists()
    assert len(metarl_l2f.train(choices | {"env.stateful": True}).metrics) == 2


@pytest.mark.parametrize("quirk", ["own_state", "space", "nested"])
def test_an_environments_own_generators_follow_the_seed(family, quirk):
    (tasks, step), (again, repeat) = (play(family(quirk=quirk)) for _ in range(2))
    assert tasks == again != play(family(quirk=quirk), seed=1)[0]
    assert tasks[0] != tasks[1]
    np.testing.assert_array_equal(step.rewards, repeat.rewards)
    assert family(quirk=quirk).examine(3) == []


def test_tasks_that_cannot_be_seeded_get_a_message(family):
    (warning,) = family(quirk="entropy").examine(3)
    assert "other tasks from the same seed" in warning


def test_tasks_that_cannot_be_told_apart_get_a_message_and_training_goes_on(command):
    words = [f"{key}={value}" for key, value in (TINY | NO_EVALUATION | line("Deaf")).items()]
    output = command("train-rl", *words, "out=run")
    assert output.status == 0
    assert "cannot be told apart" in output.err
    assert checkpoint_of("run").progress.iteration == 2


def test_arrays_of_one_value_is_success_and_equal_tensors_all_work(family):
    tasks, step = play(family("TensorTask", quirk="arrays"), seed=3)
    assert sorted(task > 0.5 for task in tasks) == [False, True]
    np.testing.assert_allclose(step.rewards[:, 0], [-task for task in tasks])
    assert step.infos["success"][:, 0].tolist() == [task > 0.5 for task in tasks]


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (-LARGEST, LARGEST, [-2, -0.5, 0, 3]),
        (5, np.inf, [5, 5.5, 6, 9]),
        (5, LARGEST, [5, 5.5, 6, 9]),
        (-np.inf, -5, [-8, -6.5, -6, -5]),
        (0, np.inf, [0, 0, 0, 3]),
        (10, 30, [10, 15, 20, 30]),
    ],
)
def test_actions_spread_over_what_the_bounds_leave(low, high, expected):
    chosen = Spaces(BOX, spaces.Box(low, high, (1,)))
    assert chosen.to_env(np.float32([[-2], [-0.5], [0], [3]])).ravel().tolist() == expected


@given(st.permutations([2, 3, 4]))
def test_an_image_with_its_axes_in_another_order_is_refused(shape):
    nested = Spaces(spaces.Dict(image=spaces.Box(0, 1, (2, 3, 4))), BOX)
    if shape == [2, 3, 4]:
        assert nested.flatten({"image": np.zeros(shape)}).shape == (24,)
    else:
        with pytest.raises(UserError, match=r"shape \(2, 3, 4\)"):
            nested.flatten({"image": np.zeros(shape)})


@pytest.mark.slow
def test_a_step_that_never_returns_is_stopped_and_the_run_resumes():
    choices = TINY | NO_EVALUATION | line(quirk="hangs") | {"out": "run"}
    with pytest.raises(UserError, match=r"did not answer for 2 s.*rollouts\.simulator_timeout"):
        metarl_l2f.train(
            choices | {"rollouts.simulator_timeout": 2}, lambda row: Path("hang").touch()
        )
    Path("hang").unlink()
    assert len(metarl_l2f.train(choices | {"resume": True}).metrics) == 2


def test_trajectories_keep_termination_apart_from_truncation():
    with tiny_setup(gym_choices("Echo") | {"policy.observations": "raw"}) as setup:
        batch = first_batch(setup, tasks=3, episodes=30)
    # Echo terminates at odd lengths and truncates at even ones. The horizon is 8.
    lengths = batch.observations[..., 0, 1]
    assert {7, 8, 9} <= set(lengths.ravel())
    np.testing.assert_array_equal(batch.terminated, (lengths % 2 == 1) & (lengths <= 8))
    np.testing.assert_array_equal(batch.truncated, (lengths % 2 == 0) | (lengths > 8))
    np.testing.assert_array_equal(batch.final_observations[..., 0], np.minimum(lengths, 8))
