"""The meta-update against the oracle, finite differences and its own definitions."""

import itertools

import pytest
import torch
from oracle import network
from problems import Problem
from torch.testing import assert_close

from metarl_l2f.adaptation.adam import zero_moments
from metarl_l2f.common.pool import TaskPool
from metarl_l2f.common.tensors import flattened, replaced
from metarl_l2f.rl.algorithms.maml.batches import fisher_samples
from metarl_l2f.rl.algorithms.maml.optimisers import Promp
from metarl_l2f.rl.config import PrompSettings
from metarl_l2f.rl.maths.trpo import TrpoSettings, trpo_step

UNITS = {"attenuation": "task", "per_unit": True, "attenuator_width": 4, "reward_spans": 2}
METHODS = {
    "maml": {},
    "replayed noise": {"replay": "noise", "attenuation": "task", "inner_steps": 2},
    "replayed noise, discrete": {"replay": "noise", "discrete": True},
    "two steps": {"inner_steps": 2},
    "discrete": {"discrete": True},
    "fomaml": {"first_order": True, "inner_steps": 2},
    "l2f": UNITS,
    "l2f, deviation left alone": UNITS | {"attenuate_std": False},
    "l2f, one weighted batch": UNITS | {"resample": False, "importance_weights": True},
    "l2f before every step": UNITS | {"every_step": True, "inner_steps": 2},
    "l2f with contrast": UNITS | {"contrast": 0.3},
    "l2f_resample": {"attenuation": "task"},
    "l2f, discrete, two steps": {"attenuation": "task", "discrete": True, "inner_steps": 2},
    "l2f_static": {"attenuation": "static"},
    "l2f_paper": {"attenuation": "task", "resample": False},
    "l2f, limited": {"attenuation": "task", "limit_unadapted": True, "embedding": "rich"},
    "mamlpp": {"learned_rates": "layer", "inner_steps": 2, "multi_step_iterations": 9},
    "meta_sgd": {"learned_rates": "parameter"},
    "anil_l2f": {"adapted": "head", "attenuation": "task"},
    "context": {"adapted": "context"},
    "warp_l2f": {"warp": True, "attenuation": "task"},
    "emaml_l2f": {"outer": "emaml", "attenuation": "task"},
    "own rule": {"module": "examples.gated:Gated"},
}
PROMP_METHODS = {
    "promp": {"inner_steps": 2},
    "promp_l2f": {"attenuation": "task", "discrete": True},
    "mmaml": {"modulation": True, "inner_steps": 2},
    "mmaml_l2f": {"modulation": True, "attenuation": "task"},
}
SECOND_ORDER = [name for name in METHODS if name != "fomaml"]


def directions(objective, count=3):
    draws = torch.Generator().manual_seed(2)
    vectors = torch.randn(count, len(objective.parameters), generator=draws).double()
    return vectors / vectors.norm(dim=1, keepdim=True)


def loss_slope(objective, direction, size=1e-5):
    ahead, behind = (
        objective.loss_and_kl(objective.parameters + sign * size * direction)[0] for sign in (1, -1)
    )
    return (ahead - behind) / (2 * size)


@pytest.mark.parametrize("method", METHODS)
def test_adapted_weights_gradient_fisher_and_step_equal_the_oracles(method):
    problem = Problem(**METHODS[method])
    objective, oracle = problem.objective(), problem.oracle()
    for index, task in enumerate(oracle.tasks):
        expected = oracle.samplers(oracle.theta, task)[-1]
        for name in problem.meta["initial"]:
            assert_close(problem.sampled.iterates[-1][name][index], expected[name])
    assert_close(objective.gradient, oracle.gradient())

    product, matrix = objective.fisher(1.0), oracle.fisher()
    for vector in directions(objective):
        assert_close(product(vector), matrix @ vector)

    settings = TrpoSettings(fisher_fraction=1, damping=1e-2, cg_iterations=200)
    outcome = trpo_step(objective, settings)
    assert outcome.refusal is None
    assert_close(outcome.parameters, oracle.step(matrix, max_kl=0.01, damping=1e-2))


@pytest.mark.parametrize("method", PROMP_METHODS)
def test_promps_steps_equal_torchs_adam_on_the_oracles_loss(method):
    problem = Problem(outer="promp", **PROMP_METHODS[method])
    objective, oracle = problem.objective(), problem.oracle()
    assert_close(objective.gradient, oracle.gradient())
    # Far enough for ratios to be clipped.
    far = objective.parameters + 2 * directions(objective)[0]
    assert_close(objective.loss_and_kl(far), torch.stack(oracle.loss_and_kl(far)))
    outcome, _ = Promp(PrompSettings(rate=0.01)).step(
        objective, {"adam": zero_moments(problem.meta)}, 1
    )
    assert_close(outcome.parameters, oracle.adam_steps(rate=0.01, epochs=5))


def test_promps_inner_ratio_changes_the_meta_gradient_and_not_the_adapted_weights():
    maml, promp = Problem(), Problem(outer="promp")
    assert_close(promp.sampled.iterates, maml.sampled.iterates)
    plain = maml.objective().gradient
    assert (promp.objective().gradient - plain).norm() > 0.05 * plain.norm()


@pytest.mark.parametrize("method", SECOND_ORDER)
def test_kl_is_half_the_fisher_form_and_the_gradient_is_the_slope(method):
    objective = Problem(**METHODS[method]).objective()
    product, size = objective.fisher(1.0), 1e-3
    for vector in directions(objective):
        _, kl = objective.loss_and_kl(objective.parameters + size * vector)
        assert_close(kl, 0.5 * size**2 * (vector @ product(vector)), rtol=0.01, atol=0)
        assert_close(objective.gradient @ vector, loss_slope(objective, vector))


def test_first_order_gradient_differs_unless_the_inner_rate_is_zero():
    first, second = (Problem(first_order=flag).objective().gradient for flag in (True, False))
    assert (first - second).norm() > 0.05 * second.norm()
    first, second = (Problem(first_order=flag, inner_rate=0).objective() for flag in (True, False))
    assert_close(first.gradient, second.gradient)


def test_l2f_with_gamma_one_is_maml_exactly():
    maml, l2f = Problem(), Problem(attenuation="task", resample=False)
    meta = replaced(l2f.meta, flattened(maml.meta))
    for name in ("output.weight", "output.bias"):
        meta["attenuator"][name].zero_()
    l2f.sampled = maml.sampled._replace(meta=meta, features=l2f.sampled.features)
    plain, attenuated = maml.objective(), l2f.objective()
    shared = len(plain.parameters)
    assert torch.equal(attenuated.loss, plain.loss)
    assert torch.equal(attenuated.gradient[:shared], plain.gradient)


def test_every_tensor_of_the_attenuator_gets_gradient():
    objective = Problem(attenuation="task").objective()
    attenuator = objective.unflatten(objective.gradient)["attenuator"].values()
    assert len(attenuator) == 4
    assert all(gradient.abs().max() > 1e-6 for gradient in attenuator)


def test_subsampled_product_is_a_fisher_product_near_the_exact_one():
    objective = Problem(lengths=(4000, 3000, 150), attenuation="task").objective()
    exact, subsampled = objective.fisher(1.0), objective.fisher(0.1)
    u, v, _ = directions(objective)
    assert_close(u @ subsampled(v), v @ subsampled(u))
    assert v @ subsampled(v) > 0
    assert 1e-6 < (subsampled(v) - exact(v)).norm() / exact(v).norm() < 0.2


def test_subsample_supplies_only_the_jacobian():
    # At an inner rate this high, weights adapted on the subsample would be far from the real ones.
    problem = Problem(lengths=(4000, 4000), first_order=True, inner_rate=5.0)
    batches = problem.sampled.batches
    batches[-1] = batches[-1].subsample(200)
    objective = problem.objective()
    vector = directions(objective)[0]
    assert_close(objective.fisher(0.05)(vector), objective.fisher(1.0)(vector))


@pytest.mark.parametrize("method", [{"attenuation": "task"}, {"inner_steps": 2, "outer": "emaml"}])
def test_a_subsampled_hessian_changes_only_the_second_order_term(method):
    def objectives(**more):
        problem = Problem(lengths=(4000, 3000), **method, **more)
        return problem.objective(), problem.objective(hessian_fraction=0.5)

    (exact, subsampled), (first, its_subsample) = objectives(), objectives(first_order=True)
    assert_close(subsampled.loss, exact.loss)
    assert_close(subsampled.loss_and_kl(exact.parameters), exact.loss_and_kl(exact.parameters))
    assert_close(its_subsample.gradient, first.gradient)
    error, term = subsampled.gradient - exact.gradient, exact.gradient - first.gradient
    assert 1e-6 < error.norm() / term.norm() < 2


@pytest.mark.parametrize(
    ("available", "fraction", "count"),
    [(8000, 0.05, 400), (2000, 0.05, 200), (2000, 0.025, 100), (1000, 0.1, 200), (60, 0.05, 60)],
)
def test_a_small_batch_gives_a_subsample_more_than_its_share(available, fraction, count):
    assert fisher_samples(available, fraction) == count


def test_cutting_tasks_into_chunks_changes_nothing(monkeypatch):
    problem = Problem(attenuation="task")
    whole = problem.objective()
    vector = directions(whole)[0]
    expected = whole.gradient, whole.fisher(1.0)(vector)
    monkeypatch.setattr(TaskPool, "slices", lambda *_: [slice(0, 2), slice(2, 4)])
    cut = problem.objective()
    assert_close((cut.gradient, cut.fisher(1.0)(vector)), expected)


def test_a_rejected_step_leaves_the_weights_exactly():
    objective = Problem().objective()
    before = objective.parameters.clone()
    objective.gradient = -objective.gradient  # so that every step goes uphill
    outcome = trpo_step(objective, TrpoSettings())
    assert outcome.refusal.startswith("rejected")
    assert torch.equal(outcome.parameters, before)


def test_with_several_steps_warp_layers_learn_from_one_step_at_each_iterate():
    problem = Problem(warp=True, inner_steps=2)
    objective, plain = problem.objective(), problem.oracle()
    warp, total = problem.meta["warp"]["hidden1"].clone().requires_grad_(), 0
    for task in plain.tasks:
        iterates = plain.samplers(plain.theta, task)
        for iterate, (support, query) in zip(
            iterates, itertools.pairwise(task.batches), strict=False
        ):
            point = {
                name: w.detach().requires_grad_() for name, w in iterate.items() if name != "warp"
            }

            def loss(weights, batch):
                policy = plain.distribution(network(weights | {"warp": warp}, batch.inputs))
                return -(batch.advantages * policy.log_prob(batch.actions)).mean()

            slopes = torch.autograd.grad(loss(point, support), [*point.values()], create_graph=True)
            total += loss(
                {n: w - 0.3 * g for (n, w), g in zip(point.items(), slopes, strict=True)}, query
            )
    expected = objective.unflatten(plain.gradient())
    expected["warp"]["hidden1"] = torch.autograd.grad(total / len(plain.tasks), warp)[0]
    assert_close(objective.unflatten(objective.gradient), expected)
    assert trpo_step(objective, TrpoSettings()).refusal is None


def test_only_replayed_noise_predicts_the_step_that_a_fresh_batch_gives():
    """From other weights the same noise draws other actions, which the step then follows."""

    def error(replay):
        problem = Problem(replay=replay)
        model, (meta, _, features, (batch, _), _) = problem.model, problem.sampled
        moved = meta | {
            "initial": {n: w + 0.01 * (n != "log_std") for n, w in meta["initial"].items()}
        }
        old, new = (
            model.distribution(model.start(m, features), batch.inputs) for m in (meta, moved)
        )
        fresh = batch._replace(actions=batch.actions - old.mean + new.mean, scores=None)
        real = model.step(moved, model.start(moved, features), fresh, 0)
        predicted = model.replay(moved, problem.sampled)[-1]
        return max((real[name] - predicted[name]).abs().max() for name in real)

    assert error("noise") < 1e-12
    assert error("actions") > 1e-3
