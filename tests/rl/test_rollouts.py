"""Collecting episodes in threads and worker processes, from built-in and users' environments."""

import numpy as np
import pytest
from helpers import (
    TINY,
    assert_same_episodes,
    first_batch,
    gym_choices,
    stages,
    tiny_setup,
    wait_until,
    worker_processes,
)
from user_code import Level

import metarl_l2f
from metarl_l2f import UserError
from metarl_l2f.rl.keys import Key


@pytest.mark.parametrize("choices", [{}, {"env": "halfcheetah_vel"}, gym_choices("Echo")])
def test_any_number_of_workers_gives_the_same_distinct_episodes(choices):
    batches = []
    for workers in (1, 3):
        with tiny_setup(choices | {"workers": workers, "policy.hidden": [100, 100]}) as setup:
            batches.append(first_batch(setup, tasks=3, episodes=20))
    assert_same_episodes(*batches)
    assert len(np.unique(batches[0].actions[:, :, 0, 0, 0])) == 60


def test_workers_keep_the_task_and_give_each_episode_exactly_its_own_steps():
    levels = np.array([3.0, -7.0, 11.0])
    choices = gym_choices("Echo", offset=0.5) | {"algo": "maml", "policy.observations": "raw"}
    with tiny_setup(choices) as setup:
        tasks = list(map(Level, levels))
        for *_, batch in stages(setup, tasks, 10, 1):
            clock, own_length = batch.observations[..., 0], batch.observations[..., 0, 1]
            lengths = np.minimum(own_length, TINY["env.horizon"])
            assert len(np.unique(lengths)) > 4
            np.testing.assert_array_equal(batch.mask.sum(-1), lengths)
            np.testing.assert_array_equal(clock[batch.mask], batch.mask.nonzero()[3])
            np.testing.assert_array_equal(batch.returns(), lengths * (levels[:, None, None] + 0.5))
            assert (
                len(np.unique(batch.observations[..., 0, 2])) == 30
            )  # from NumPy's global generator


def test_a_task_and_a_split_on_a_wrapper_are_used():
    with tiny_setup(gym_choices("Wrapped")) as setup:
        for split, level in (("train", 10), ("validation", 10), ("test", 20)):
            for *_, batch in stages(setup, 2, 3, 1, Key(0, split)):
                assert set(batch.rewards[batch.mask]) == {level}
        assert setup.rollouts.info.held_out_splits == ("test",)


@pytest.mark.slow
def test_samplers_open_and_close_three_times_and_leave_no_process():
    returns = []
    for _ in range(3):
        with tiny_setup(gym_choices("Echo") | {"workers": 1}) as setup:
            returns.append(first_batch(setup).returns().tolist())
            assert worker_processes()
        wait_until(lambda: not worker_processes())
    assert returns[0] == returns[1] == returns[2]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raises", r"ZeroDivisionError: the gearbox broke\n  at .*user_code.py:\d+"),
        ("dies", "worker process died"),
        ("nan", "reward that is NaN"),
        ("redraws", "changes its task in reset"),
    ],
)
def test_a_failing_environment_stops_the_run_with_its_cause(fault, cause):
    with pytest.raises(UserError, match=cause):
        metarl_l2f.train(TINY | gym_choices("Echo", fault=fault) | {"workers": 1})
    wait_until(lambda: not worker_processes())


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"env.id": "CartPole-v1"}, "has no sample_tasks method"),
        ({"env.id": "user_code:Echoo-v0"}, "Did you mean: `Echo`"),
        ({"env.id": "user_code:Wrapped-v0", "eval.tasks": 11}, "gave 10 test tasks"),
        ({"env.horizon": None}, "env.horizon=100"),
    ],
)
def test_an_unusable_environment_is_refused_before_a_folder_is_made(choices, cause, tmp_path):
    with pytest.raises(UserError, match=cause):
        metarl_l2f.train(TINY | gym_choices("Echo") | {"workers": 1} | choices)
    assert not list(tmp_path.iterdir())
