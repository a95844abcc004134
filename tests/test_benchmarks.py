"""The speed baseline is a working MAML, so that beating it means something."""

import numpy as np
import pytest
from baseline import Baseline, Cheetah
from helpers import TINY, for_training

from metarl_l2f.envs.halfcheetah import OBSERVATION_SCALE


@pytest.mark.slow
def test_the_baseline_learns_to_navigate():
    sizes = {"env.horizon": 15, "train.tasks": 8, "train.episodes": 10, "policy.hidden": [16, 16]}
    baseline = Baseline(for_training(TINY | sizes | {"trpo.max_kl": 0.05}))
    returns = [baseline.iterate() for _ in range(20)]
    assert np.mean(returns[-5:]) > -15 * 0.383 + 1  # better than standing still


def test_the_baselines_cheetah_is_the_built_in_one():
    plain, family = Cheetah(), for_training({"env": "halfcheetah_vel"}).env.build()
    plain.task, plain.np_random = 1.5, np.random.default_rng(0)
    plain.reset()
    family.reset([{"velocity": 1.5}], 1, [np.random.default_rng(0)])
    for action in np.random.default_rng(1).normal(size=(30, 6)):
        (observation, reward, *_), step = plain.step(action), family.step(action[None, None])
        assert reward == pytest.approx(step.rewards.item(), abs=1e-6)
        scaled = step.observations[0, 0] * OBSERVATION_SCALE
        np.testing.assert_allclose(observation, scaled, atol=1e-5)
