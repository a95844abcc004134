"""Each RL method as a user runs it, and the pieces that the oracle does not see."""

from dataclasses import replace
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import (
    NO_EVALUATION,
    TINY,
    TRAINING_KEY,
    assert_same_run,
    checkpoint_of,
    first_batch,
    for_training,
    gym_choices,
    stages,
    tiny_setup,
)
from torch.testing import assert_close

import metarl_l2f
from metarl_l2f.common.tensors import flattened
from metarl_l2f.config.kinds import RL
from metarl_l2f.rl.algorithms.maml.adaptation import RecordedAdaptation
from metarl_l2f.rl.algorithms.maml.modulation import Modulation
from metarl_l2f.rl.algorithms.maml.outer_losses import ExplorationCredit
from metarl_l2f.rl.iteration import run_iteration

GOALS = [{"goal": [0.4, 0.4]}, {"goal": [-0.4, -0.4]}]
NETWORK = {"hidden1.weight", "hidden1.bias", "output.weight", "output.bias", "log_std"}
PLAIN = ["mamlpp", "meta_sgd", "anil", "mmaml", "warp", "context", "emaml", "promp"]


def recorded(setup, state, lanes=4):
    """What adapting as in training samples, and the weights at each of its stages."""
    maml = setup.algorithm
    adaptation = RecordedAdaptation(maml.variant, state, setup.rollouts, GOALS, lanes, TRAINING_KEY)
    found = [(one, adaptation.weights) for one in islice(adaptation.stages(), maml.inner_steps + 1)]
    adaptation.prepare(last := found[-1][0].trajectories)
    return adaptation.meta_batch(last), [weights for _, weights in found]


@pytest.mark.parametrize("algo", PLAIN)
def test_a_method_with_l2f_differs_only_as_documented(algo):
    plain, combined = (for_training({"algo": name}).algo for name in (algo, f"{algo}_l2f"))
    changes = {"name": f"{algo}_l2f", "attenuation": "task"}
    changes |= {"inner_steps": 1} if algo == "mmaml" else {}
    assert combined == plain.model_copy(update=changes)


def test_every_file_has_the_name_that_it_is_chosen_by():
    for name in RL.groups.options("algo"):
        assert RL.groups.method(name)["name"] == name


@pytest.mark.parametrize("algo", [f"{name}_l2f" for name in PLAIN] + ["mmaml"])
def test_an_update_trains_every_meta_parameter_on_the_episodes_that_it_sampled(algo):
    with tiny_setup({"algo": algo, "policy.initial_std": 0.5}) as setup:
        state, _ = run_iteration(setup, setup.initial_state(), 1)
        after, metrics = run_iteration(setup, state, 2)
        sampled, _ = recorded(setup, after)
    assert metrics["accepted"]
    before, model = flattened(state), setup.algorithm.model
    unchanged = {
        name for name, w in flattened(sampled.meta).items() if torch.equal(before[name], w)
    }
    # A context has one γ, and so one hidden unit, which may start out dead.
    assert not {name for name in unchanged if not (algo == "context_l2f" and "attenuator" in name)}
    samplers = model.replay(after, sampled)
    for weights, batch in zip(samplers, sampled.batches, strict=True):
        ratios = batch.ratios(model.distribution(weights, batch.inputs))
        assert_close(ratios, torch.ones_like(ratios), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("algo", "adapted"),
    [
        ("anil", {"output.weight", "output.bias", "log_std"}),
        ("context", {"context"}),
        ("warp", NETWORK),
    ],
)
def test_a_step_changes_only_what_the_method_adapts(algo, adapted):
    with tiny_setup({"algo": algo}) as setup:
        _, (before, after) = recorded(setup, setup.initial_state())
    assert {name for name in before if not torch.equal(before[name], after[name])} == adapted


@pytest.mark.parametrize("algo", ["mmaml_l2f", "warp_l2f", "meta_sgd", "oracle"])
def test_a_resumed_run_equals_an_unbroken_one(algo):
    choices = TINY | NO_EVALUATION | {"algo": algo, "policy.observations": "running"}
    metarl_l2f.train(choices | {"out": "whole", "train.iterations": 3})
    metarl_l2f.train(choices | {"out": "broken", "train.iterations": 1})
    metarl_l2f.train({"out": "broken", "resume": True, "train.iterations": 3, "device": "cpu"})
    assert_same_run("whole", "broken")


@pytest.mark.parametrize("algo", ["context_l2f", "mmaml", "oracle"])
def test_a_method_inside_the_network_is_diagnosed_and_acts(algo, command):
    run = metarl_l2f.train(TINY | NO_EVALUATION | {"algo": algo, "out": "run"})
    words = ["diagnose.tasks=2", "diagnose.gammas=[]", "diagnose.history=false"]
    assert command("diagnose", "run=run", *words)[::2] == (0, "")
    one, other = (run.adapt(goal).act(np.zeros(2)) for goal in GOALS)
    assert not np.array_equal(one, other)


def test_anil_with_l2f_reads_something_of_a_softmax_head():
    choices = gym_choices("Levers") | {"algo": "anil_l2f", "env.horizon": 1, "train.episodes": 20}
    run = metarl_l2f.train(TINY | NO_EVALUATION | choices | {"workers": 1})
    assert checkpoint_of(run.path).tensors["embedding_mean_square"].all()


def test_a_probe_share_keeps_l2f_to_mamls_episodes():
    with tiny_setup() as setup:
        found, (sampled, _) = stages(setup, GOALS, 8, 2), recorded(setup, setup.initial_state(), 8)
    assert [(s.episodes_used, s.trajectories.mask.shape[1]) for s in found] == [
        (0, 2),
        (8, 8),
        (16, 8),
    ]
    assert [batch.size[1] for batch in sampled.batches] == [2 * 8, 6 * 8, 8 * 8]
    # Five means, all the entries of these five small layers, and four spans of rewards.
    assert sampled.features["embedding"].shape == (2, 5 + 16 + 8 + 16 + 2 + 2 + 4)


def test_emamls_credit_by_hand():
    rewards, mask = np.float32([[[1, 3]], [[8, 100]]]), np.array([[[True, True]], [[True, False]]])
    played = SimpleNamespace(rewards=rewards[:, None], mask=mask[:, None])
    credit = ExplorationCredit().features(None, played)["credit"]
    np.testing.assert_allclose(
        credit, np.array([2 - 4, 8 - 4]) / np.sqrt((9 + 1 + 16) / 3), rtol=1e-6
    )


def test_mmamls_encoder_gets_evenly_spaced_real_steps():
    with tiny_setup({"env.horizon": 50}) as setup:
        batch = first_batch(setup)
    mask = batch.mask & (np.arange(50) < 4)
    batch = replace(batch, mask=mask, rewards=np.where(mask, batch.rewards, np.float32("nan")))
    points = Modulation(setup.config.policy, setup.rollouts.info).episode_features(
        batch, np.asarray
    )["episodes"][1, 2]
    second = [
        *batch.observations[1, 2, 0, 3],
        *batch.actions[1, 2, 0, 3],
        batch.rewards[1, 2, 0, 3],
        1,
    ]
    assert points[1].tolist() == second
    assert points.shape == (17, 6)
    assert not points[2:].any()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("algo=anil policy.module=my:Net", "built-in MLP"),
        ("algo=mmaml policy.hidden=[]", "policy.hidden"),
        ("algo=maml algo.outer=promp", "algo.name=my_variant"),
        ("algo=maml algo.name=x algo.probe_share=0.5", "algo.attenuation=task"),
        ("algo.name=x algo.every_step=true", "algo.inner_steps above 1"),
        ("algo.name=x algo.importance_weights=true", "algo.resample=false"),
        ("algo=promp algo.contrast=1", "TRPO"),
        ("algo=promp algo.name=x algo.limit_unadapted=true", "promp.kl_weight"),
        ("algo=pretrain algo.name=x algo.warp=true", "Leave out algo.warp"),
        ("algo=oracle env=fs10_mujoco", "not numbers"),
    ],
)
def test_pieces_that_do_not_fit_are_refused(words, message, command):
    output = command("train-rl", *words.split())
    assert output.status == 1
    assert message in output.err


def test_learned_rates_are_not_silently_kept_when_another_rate_is_asked_for():
    run = metarl_l2f.train(TINY | NO_EVALUATION | {"algo": "meta_sgd"})
    with pytest.raises(metarl_l2f.UserError, match="learned its own rates"):
        run.evaluate({"algo.inner_rate": 0.01})


def test_replayed_noise_takes_the_same_inner_step_and_another_outer_one():
    noise, actions = (
        metarl_l2f.train(TINY | NO_EVALUATION | {"algo.replay": replay}).metrics
        for replay in ("noise", "actions")
    )
    assert noise[0]["return_post"] == pytest.approx(actions[0]["return_post"], rel=1e-5)
    assert noise[1]["return_post"] != pytest.approx(actions[1]["return_post"], rel=1e-5)
