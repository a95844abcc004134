"""Steps that a KL sizes, and L2F's start."""

import numpy as np
import pytest
import torch
from helpers import NO_EVALUATION, TINY, bandit, for_training, read_returns, stages, tiny_setup
from torch.distributions import Normal, kl_divergence

import metarl_l2f
from metarl_l2f import UserError


def kls(before, after):
    """[task], by torch's own formula, on the states behind the step."""
    played = before.trajectories
    inputs = torch.from_numpy(before.actor.normaliser(played.observations)).flatten(1, 3)
    policies = (one.actor.policy(one.actor._tensors, inputs) for one in (before, after))
    old, new = (Normal(mean, log_std.exp()) for mean, log_std in policies)
    mask = torch.from_numpy(played.mask).flatten(1)
    return ((kl_divergence(old, new).sum(-1) * mask).sum(1) / mask.sum(1)).numpy()


@pytest.mark.parametrize("kl", [0.003, 0.5])
def test_each_task_moves_by_the_kl_and_later_steps_by_less(kl):
    with tiny_setup({"algo": "maml", "algo.inner_rate": None, "algo.inner_kl": kl}) as setup:
        found = stages(setup, tasks=3, lanes=6, steps=3)
    np.testing.assert_allclose(kls(*found[:2]), kl, rtol=0.02)
    assert (kls(*found[1:3]) <= 1.01 * kl / 4).all()
    assert (kls(*found[2:4]) <= 1.01 * kl / 8).all()


def test_the_kl_is_logged_and_a_typed_rate_stays_a_rate():
    def first_kl(**keys):
        keys = {f"algo.{key}": value for key, value in keys.items()}
        return metarl_l2f.train(TINY | NO_EVALUATION | {"algo": "maml"} | keys).metrics[0][
            "inner_kl"
        ]

    assert first_kl(inner_rate=None, inner_kl=0.2) == pytest.approx(0.2, rel=0.02)
    # The KL of a short step grows with the square of its length.
    assert first_kl(inner_rate=0.02) / first_kl(inner_rate=0.01) == pytest.approx(4, rel=0.05)
    with pytest.raises(UserError, match="inner_kl would change nothing"):
        for_training({"algo.inner_rate": 0.1, "algo.inner_kl": 0.1})


def test_l2f_starts_as_the_identity_and_its_paper_form_at_about_a_half():
    def gammas(keys):
        row = metarl_l2f.train(TINY | NO_EVALUATION | keys).metrics[0]
        return np.array([value for key, value in row.items() if key.startswith("gamma/")])

    assert gammas({}).tolist() == [1] * 5
    assert (abs(gammas({"preset": "paper"}) - 0.5) < 0.25).all()


def test_a_bandit_adapts_by_default_and_training_lengthens_its_step():
    sizes = {"train.iterations": 6, "eval.tasks": 40, "algo": "maml"}
    run = metarl_l2f.train(bandit() | sizes)
    results = read_returns(run.path / "eval")
    _, first, *later = (step["mean"] for step in results["steps"])
    assert results["gain"]["ci95"][0] > 0.1
    assert results["controls"]["wrong_task"]["step_1_lead"]["ci95"][0] > 0.1
    assert min(later) > first - 0.03
    assert run.metrics[0]["inner_kl"] == pytest.approx(2, rel=0.02)
    assert run.metrics[-1]["inner_kl"] > 3


@pytest.mark.parametrize(
    "algo",
    ["fomaml", "mamlpp", "meta_sgd", "anil_l2f", "context", "warp", "mmaml", "emaml", "promp"],
)
def test_every_variant_trains_under_a_kl(algo):
    keys = {"algo": algo, "algo.inner_rate": None, "algo.inner_kl": 0.05, "train.iterations": 6}
    rows = metarl_l2f.train(TINY | NO_EVALUATION | keys).metrics
    assert [row["inner_kl"] for row in rows] == pytest.approx([0.05] * 6, rel=0.02)
    assert any(row["accepted"] for row in rows)
