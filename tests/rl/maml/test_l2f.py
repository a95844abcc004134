"""What algo=l2f reads and attenuates. test_update.py holds its update against the oracle."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import NO_EVALUATION, TINY, assert_same_run, for_training, stages, tiny_setup
from torch.testing import assert_close

import metarl_l2f
from metarl_l2f.adaptation.config import AdaptationSettings
from metarl_l2f.adaptation.inner_loop import InnerLoop
from metarl_l2f.adaptation.l2f import TaskEmbedding
from metarl_l2f.common.settings import differences
from metarl_l2f.common.tensors import for_tasks
from metarl_l2f.policies.distributions import Gaussian
from metarl_l2f.rl.algorithms.maml.batches import Batch, MetaBatch, span_rewards
from metarl_l2f.rl.algorithms.maml.outer_losses import Contrast, EarlyReturn
from metarl_l2f.rl.iteration import run_iteration

VARIANT = {"algo.name": "variant"}


@pytest.mark.parametrize(
    ("steps", "spans", "expected"),
    [
        # The first episode earns 1, 2, 3, ... and the second 10, 10 before it ends.
        (16, 3, [(1 + 10) / 2, (2 + 3 + 4 + 10) / 2, sum(range(5, 17)) / 2]),
        (16, 1, [(sum(range(1, 17)) + 20) / 2]),
        (1, 3, [(1 + 10) / 2, 0, 0]),
    ],
)
def test_spans_of_rewards_by_hand(steps, spans, expected):
    time = np.arange(steps)
    rewards = np.float32([time + 1, np.where(time < 2, 10, np.nan)])[None, :, None]
    played = SimpleNamespace(rewards=rewards, mask=~np.isnan(rewards))
    assert span_rewards(played, spans).tolist() == [expected]


def test_a_centred_embedding_by_hand():
    moments = TaskEmbedding(is_normalised=True, is_centred=True)
    first = torch.tensor([[-101.0, 7], [-99, 7]])
    state = moments.after_seeing(moments.initial_state(2), first)
    assert moments.normalised(state, first).tolist() == [[-1, 0], [1, 0]]
    state = moments.after_seeing(state, first + 10)
    assert_close(state["embedding_mean"], torch.tensor([-99.0, 8]))
    assert_close(state["embedding_mean_square"], torch.tensor([0.9 + 0.1 * (64 + 100) / 2, 8.1]))


def test_a_units_factor_scales_its_filter_and_its_bias_and_nothing_else():
    inner = InnerLoop(AdaptationSettings(attenuation="task", per_unit=True))
    shapes = {"conv.weight": (2, 3, 1, 1), "conv.bias": (2,), "norm.weight": (2,), "table": (3, 2)}
    initial = {name: torch.ones(shape) for name, shape in shapes.items()}
    meta = inner.meta_parameters(initial, 4)
    embedding = torch.zeros(1, 4)
    plain = inner.start(meta, embedding, for_tasks(initial, 1))
    meta["attenuator"]["units.conv.weight.bias"] = torch.tensor([0.25, 0.5]).logit()
    found = inner.start(meta, embedding)
    ratios = {name: (found[name] / plain[name]).flatten().tolist() for name in shapes}
    assert ratios.pop("conv.weight") == pytest.approx([0.5] * 3 + [1] * 3)
    assert ratios.pop("conv.bias") == pytest.approx([0.5, 1])
    assert ratios == {"norm.weight": [1] * 2, "table": [1] * 6}


def test_untrained_attenuation_changes_nothing():
    with tiny_setup() as setup:
        state, (first,) = setup.initial_state(), stages(setup, 2, 4, 0)
        tasks = setup.rollouts.sample_tasks(2, setup.config.eval.key)
        (actor,) = setup.algorithm.control_actors(state, setup.rollouts, tasks, first).values()
    assert_close(actor.weights, first.actor.weights, rtol=0, atol=0)


def test_contrast_leads_by_hand():
    rewards, weights = torch.tensor([[1.0, 3], [2, 99], [8, 8]]), torch.tensor([0.5, 0.5])
    weights = torch.stack([weights, torch.tensor([1.0, 0]), weights])
    first = Batch(None, None, None, None, rewards, weights)
    expected = torch.tensor([-2 / 8**0.5, -2 / 8**0.5, 1])  # the last is 4 / √8, capped
    assert_close(Contrast(1).features(first, None)["lead"], expected)


@pytest.mark.parametrize(
    ("change", "same_as"),
    [
        ({"algo.attenuation": "none"}, {"algo": "maml"}),
        ({"algo.attenuation": "static"}, {"algo": "l2f_static"}),
    ],
)
def test_a_variant_drops_the_parts_of_l2f_that_it_cannot_use(change, same_as):
    states = []
    for choices in (VARIANT | change, same_as):
        with tiny_setup(choices) as setup:
            states.append(run_iteration(setup, setup.initial_state(), 1)[0])
    assert_close(*states, rtol=0, atol=0)


def test_attenuating_before_every_step_replays_what_it_sampled_and_resumes():
    choices = VARIANT | {"algo.every_step": True, "algo.inner_steps": 2, "algo.contrast": 0.3}
    choices = TINY | NO_EVALUATION | choices | {"trpo.fisher_fraction": 1}
    whole = metarl_l2f.train(choices | {"out": "whole", "train.iterations": 3})
    # Replaying other weights than those that sampled would break the KL limit at every length.
    assert all(row["accepted"] for row in whole.metrics)
    metarl_l2f.train(choices | {"out": "broken", "train.iterations": 1})
    metarl_l2f.train({"out": "broken", "resume": True, "train.iterations": 3, "device": "cpu"})
    assert_same_run("whole", "broken")
    once = metarl_l2f.train(choices | {"algo.every_step": False, "train.iterations": 3})
    assert once.metrics[-1]["return_post"] != whole.metrics[-1]["return_post"]


@pytest.mark.parametrize("env", ["nav2d", "halfcheetah_vel", "halfcheetah_dir"])
def test_maml_and_l2f_have_one_budget_and_untuned_they_share_every_setting(env):
    def differing(**choices):
        pair = (for_training({"env": env, "algo": algo} | choices) for algo in ("maml", "l2f"))
        return {k for k in differences(*(one.plain() for one in pair)) if not k.startswith("algo.")}

    assert differing() <= {"trpo.max_kl", "advantage.discount", "advantage.gae_lambda"}
    assert not differing(tuned="none")
    paper = for_training({"env": env, "preset": "paper"})
    assert (paper.policy.hidden, paper.trpo.hessian_fraction) == ((100, 100), None)


def test_the_early_return_weighs_each_batch_by_its_size():
    def batch(advantages):
        """Of actions that are twice as likely now as when they were sampled."""
        zeros = torch.zeros(1, len(advantages))
        log_probs = policy.log_prob(zeros[..., None]) - math.log(2)
        weights = zeros + 1 / len(advantages)
        return Batch(None, zeros[..., None], log_probs, torch.tensor([advantages]), None, weights)

    policy = Gaussian(torch.zeros(1, 1, 1), torch.zeros(1, 1, 1))
    part = MetaBatch({}, 1, {}, [batch([4.0]), batch([1.0, 2, 3]), batch([99.0])], [{}])
    loss = EarlyReturn(0.5)({-3: policy, -2: policy}, None, part)
    assert loss.item() == pytest.approx(-0.5 * 2 * (4 + 1 + 2 + 3) / 4)
