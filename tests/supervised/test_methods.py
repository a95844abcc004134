"""Each method's meta-gradient, against a plain loop, finite differences and hand arithmetic."""

import numpy as np
import plain
import pytest
import torch
from few_shot_helpers import CLASSIFICATION, REGRESSION, Toy, configure, meta_gradient, total_loss
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from metarl_l2f.adaptation.adam import zero_moments
from metarl_l2f.adaptation.config import InnerLoopSettings
from metarl_l2f.adaptation.inner_loop import InnerLoop
from metarl_l2f.adaptation.steps import step_weights
from metarl_l2f.supervised.adapting import Adaptation
from metarl_l2f.supervised.config import TrainSettings
from metarl_l2f.supervised.losses import nearest_neighbour, prototype_logits
from metarl_l2f.supervised.optimiser import outer_rate, outer_step

ALGOS = """maml fomaml l2f l2f_paper mamlpp meta_sgd anil warp warp_l2f l2f_scale l2f_affine
    l2f_static l2f_static_parameter l2f_static_filter l2f_static_network""".split()  # noqa: SIM905
COMPOSED = [
    {"algo": "anil", "algo.attenuation": "task", "algo.name": "anil_l2f"},
    {"algo": "mamlpp", "algo.attenuation": "task", "algo.warp": True, "algo.name": "all"},
    {"algo": "mamlpp", "algo.adapted": "head", "algo.name": "anilpp"},
    {"algo": "meta_sgd", "algo.first_order": True, "algo.name": "first_order_sgd"},
    {"algo": "maml", "algo.inner_clip": 0.05},
]
both_kinds = pytest.mark.parametrize("shape", [REGRESSION, CLASSIFICATION], ids=["mse", "softmax"])


@both_kinds
@pytest.mark.parametrize("choices", [{"algo": algo} for algo in ALGOS] + COMPOSED, ids=str)
def test_the_meta_gradient_is_the_plain_loops(choices, shape):
    toy = Toy(shape, **choices)
    algo = toy.method.config.algo
    shares = [0.5, 0.5] if algo.multi_step_iterations else [0, 1]
    expected = plain.meta_gradient(toy, algo, toy.episodes, shares)
    assert_close(meta_gradient(toy), expected)
    assert all(expected[name].any() for name in expected if name.startswith(("warp", "initial")))


def test_mmaml_modulates_by_a_bidirectional_lstm_of_the_support():
    toy = Toy(algo="mmaml")
    lstm = nn.LSTM(2, 40, 2, bidirectional=True).double()

    def code(meta, x, y):
        pairs = torch.cat([x, y], dim=1)
        states, _ = torch.func.functional_call(lstm, plain.part(meta, "encoder."), (pairs,))
        return torch.cat([states[-1, :40], states[0, 40:]])

    expected = plain.meta_gradient(toy, toy.method.config.algo, toy.episodes, [0, 1], code)
    assert_close(meta_gradient(toy), expected)
    assert expected["encoder.weight_ih_l0"].any()


@both_kinds
@pytest.mark.parametrize(
    ("choices", "is_exact"),
    [
        *(({"algo": algo}, True) for algo in ("maml", "mamlpp", "anil", "mmaml", "pretrain")),
        ({"algo": "l2f", "algo.differentiate_embedding": True}, True),
        ({"algo": "l2f"}, False),
        ({"algo": "fomaml"}, False),
        ({"algo": "maml", "algo.first_order_iterations": 1}, False),
    ],
    ids=str,
)
def test_only_exact_gradients_match_finite_differences(choices, is_exact, shape):
    toy, generator = Toy(shape, **choices), torch.Generator().manual_seed(2)
    meta = toy.meta
    direction = {n: torch.randn(v.shape, generator=generator).double() for n, v in meta.items()}
    ahead, behind = (
        total_loss(toy, {name: value + step * direction[name] for name, value in meta.items()})
        for step in (1e-8, -1e-8)
    )
    slope = sum((gradient * direction[name]).sum() for name, gradient in meta_gradient(toy).items())
    assert (float(slope) == pytest.approx(float(ahead - behind) / 2e-8, rel=1e-5)) == is_exact


def test_second_order_starts_after_the_first_order_iterations():
    toy = Toy(algo="maml", **{"algo.first_order_iterations": 3})
    assert_close(meta_gradient(toy, iteration=3), meta_gradient(Toy(algo="fomaml")))
    assert_close(meta_gradient(toy, iteration=4), meta_gradient(Toy(algo="maml")))


def test_l2f_with_gamma_one_is_maml():
    l2f, maml = Toy(algo="l2f"), Toy(algo="maml")
    l2f.meta.update(maml.meta)
    l2f.meta["attenuator.output.bias"].fill_(100)
    l2f.episodes = maml.episodes
    expected = meta_gradient(maml)
    assert_close({name: meta_gradient(l2f)[name] for name in expected}, expected)


@pytest.mark.parametrize(
    ("algo", "gammas"), [("network", 1), ("filter", 2 * (5 + 4 + 1)), ("parameter", 10 + 24 + 5)]
)
def test_a_static_scope_has_a_gamma_for_each_of_its_units(algo, gammas):
    meta = Toy(algo=f"l2f_static_{algo}").meta
    assert sum(value.numel() for value in plain.part(meta, "attenuator.").values()) == gammas


def test_the_prototypical_network_embeds_the_task_and_learns_from_its_own_loss():
    toy = Toy(CLASSIFICATION, tasks=1, algo="l2f_prototypes")
    x, y, query_x, query_y = (field[0] for field in toy.episodes[:4])
    own = {n: v.clone().requires_grad_() for n, v in plain.part(toy.meta, "prototypes.").items()}
    support = plain.conv4(own, x)
    mean_prototype = torch.stack([support[y == label].mean(0) for label in range(3)]).mean(0)
    embedding = Adaptation(toy.method, toy.state, *toy.episodes[:2]).raw_embedding
    assert_close(embedding[0], mean_prototype)

    support, query = plain.conv4(own, torch.cat([x, query_x])).split([6, 9])
    prototypes = torch.stack([support[y == label].mean(0) for label in range(3)])
    nn.functional.cross_entropy(-(torch.cdist(query, prototypes) ** 2), query_y).backward()
    found = plain.part(meta_gradient(toy), "prototypes.")
    assert_close(found, {name: value.grad for name, value in own.items()})


def test_pretraining_names_every_training_class():
    toy = Toy(CLASSIFICATION, tasks=1, algo="pretrain")
    meta, (x, y, query_x, query_y) = toy.meta, (field[0] for field in toy.episodes[:4])
    weights = plain.part(meta, "initial.") | plain.part(meta, "fixed.")
    logits = plain.conv4(weights, torch.cat([x, query_x])) @ meta["classifier.weight"].T
    classes = torch.tensor([4, 0, 6])[torch.cat([y, query_y])]
    assert_close(total_loss(toy, meta), nn.functional.cross_entropy(logits, classes))


def test_neighbours_and_prototypes_by_hand():
    support = torch.tensor([[[1.0, 0], [0, 2], [-3, 0]]])
    query = torch.tensor([[[0.0, 5], [-3, 4]]])
    values, classes = torch.tensor([[[10.0], [20], [30]]]), torch.tensor([[0, 1, 0]])
    assert nearest_neighbour(support, values, query, 1).flatten().tolist() == [20, 20]
    # The second query's cosines are −0.6, 0.8 and 0.6.
    assert_close(nearest_neighbour(support, classes, query, 2), torch.tensor([[[0.0, 10], [6, 8]]]))
    # The prototypes are (−1, 0) and (0, 2).
    assert prototype_logits(support, classes, query, 2).tolist() == [[[-26, -9], [-20, -13]]]


@pytest.mark.parametrize("kind", ["gaussian", "bernoulli"])
def test_dropgrad_has_mean_one_and_its_variance_and_is_off_without_noise(kind):
    inner = InnerLoop(InnerLoopSettings(inner_rate=1.0, dropgrad=kind, dropgrad_rate=0.2))

    def factors(noise):
        weights = {"w": torch.zeros(2, 50_000)}
        return inner.step(
            inner.meta_parameters({}, 0), weights, lambda own: -own["w"].sum(1), 0, noise=noise
        )["w"]

    noisy = factors(np.random.default_rng(0))
    assert float(noisy.mean()) == pytest.approx(1, abs=0.01)
    assert float(noisy.var()) == pytest.approx(0.2 / 0.8, rel=0.02)
    assert (len(noisy.unique()) == 2) == (kind == "bernoulli")
    assert not torch.equal(*noisy)
    assert (factors(None) == 1).all()


def test_the_multi_step_loss_by_hand():
    assert list(step_weights(5, 100, 1).values()) == pytest.approx([0.2] * 5)
    assert list(step_weights(5, 100, 51).values()) == pytest.approx([0.1] * 4 + [0.6])
    assert list(step_weights(5, 100, 100).values()) == pytest.approx([0.006] * 4 + [0.976])
    assert step_weights(5, 100, 101) == {5: 1}


@given(st.integers(1, 9), st.integers(0, 50), st.integers(1, 60))
def test_step_shares_are_a_distribution_that_favours_the_last(steps, length, iteration):
    shares = step_weights(steps, length, iteration)
    assert sum(shares.values()) == pytest.approx(1)
    assert min(shares.values()) > 0
    assert shares[steps] == pytest.approx(max(shares.values()))


def test_the_outer_update_is_torchs_adam_with_its_clipping_and_cosine():
    settings = TrainSettings(rate=0.1, decay_iterations=6, clip_value=1.0, clip_norm=1.5)
    meta = {"a": torch.ones(2, 3), "b": torch.zeros(1)}
    expected = nn.Parameter(torch.tensor([1.0] * 6 + [0]))
    optimiser = torch.optim.Adam([expected], 0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 6, eta_min=0.001)
    adam, gradients = (
        zero_moments(meta),
        torch.randn(6, 7, generator=torch.Generator().manual_seed(0)),
    )
    for iteration, gradient in enumerate(gradients, start=1):
        meta, adam = outer_step(adam, meta, gradient, iteration, settings)
        expected.grad = gradient.clamp(-1, 1)
        nn.utils.clip_grad_norm_(expected, 1.5)
        optimiser.step()
        schedule.step()
    assert_close(torch.cat([meta["a"].flatten(), meta["b"]]), expected.data)
    assert outer_rate(settings, 1000) == pytest.approx(0.001)


def test_later_steps_take_the_later_rate():
    toy = Toy(algo="meta_sgd", **{"eval.later_rate_factor": 0.0})
    iterates = [*Adaptation(toy.method, toy.state, *toy.episodes[:2]).iterates(3)]
    assert_close(iterates[3], iterates[2])
    assert not torch.equal(iterates[2]["head.bias"], iterates[1]["head.bias"])


def test_the_presets_have_the_papers_settings():
    table = {
        name: configure({"preset": f"omniglot_{name}"})
        for name in ("5way", "5way_5shot", "20way", "20way_5shot", "no_conv", "no_conv_5shot")
    }
    episodes = [(one.task.ways, one.task.shots, one.eval_queries) for one in table.values()]
    assert episodes == [(5, 1, 1), (5, 5, 5), (20, 1, 1), (20, 5, 5), (5, 1, 1), (5, 5, 5)]
    assert (table["20way"].algo.inner_steps, table["no_conv"].model.backbone) == (5, "mlp")
    for task in ("mini_imagenet", "tiered_imagenet", "cifar_fs", "fc100", "cub"):
        for preset in ("paper", "paper_resnet12", "paper_warp"):
            config = configure({"task": task, "preset": preset})
            assert (config.train.rate, config.train.ensemble, config.task.queries) == (1e-3, 3, 15)
    assert configure({"task": "sinusoid_disjoint", "preset": "paper"}).task.query_count == 5


@pytest.mark.parametrize("task", ["sinusoid", "sinusoid_disjoint", "sinusoid_maml"])
def test_every_kind_of_sinusoid_takes_the_tuned_rates(task):
    assert configure({"task": task, "algo": "l2f"}).algo.inner_rate == 0.003
    assert configure({"task": task, "algo": "mmaml"}).train.rate == 0.03
