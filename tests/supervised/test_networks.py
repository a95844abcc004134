"""The task-batched networks against plain ones."""

import plain
import pytest
import torch
from few_shot_helpers import CLASSIFICATION, Toy, configure
from torch.testing import assert_close

from metarl_l2f.common.tensors import replaced
from metarl_l2f.supervised.adapting import Adaptation
from metarl_l2f.supervised.method import Method
from metarl_l2f.supervised.tasks.episodes import Shape

BACKBONES = ["mlp", "conv4", "conv4_strided", "resnet12"]


@pytest.mark.parametrize("reference", [None, 4], ids=["transductive", "inductive"])
@pytest.mark.parametrize("backbone", BACKBONES)
def test_each_task_gets_the_plain_network_of_its_own_weights(backbone, reference):
    toy = Toy(CLASSIFICATION, tasks=3, **{"model.backbone": backbone})
    network, generator = toy.method.network, torch.Generator().manual_seed(0)
    weights = {
        name: torch.randn(3, *spec.shape, generator=generator, dtype=torch.float64)
        for name, spec in network.specs.items()
    }
    features = network.features(weights, toy.episodes.query_inputs, reference)
    for task, x in enumerate(toy.episodes.query_inputs):
        own = {name: weight[task] for name, weight in weights.items()}
        assert_close(features[task], getattr(plain, backbone)(own, x, reference))


@pytest.mark.parametrize("reference", [None, 4], ids=["transductive", "inductive"])
@pytest.mark.parametrize("backbone", ["conv4", "conv4_strided"])
def test_second_derivatives_are_the_plain_networks_whatever_the_scales_signs(backbone, reference):
    toy = Toy(CLASSIFICATION, tasks=1, **{"model.backbone": backbone})
    network, x, generator = (
        toy.method.network,
        toy.episodes.query_inputs,
        torch.Generator().manual_seed(0),
    )
    own = {
        name: torch.randn(spec.shape, generator=generator, dtype=torch.float64).requires_grad_()
        for name, spec in network.specs.items()
        if spec.role != "head"
    }

    def second(features):
        slopes = torch.autograd.grad(features.sin().sum(), [*own.values()], create_graph=True)
        return torch.autograd.grad(sum(slope.square().sum() for slope in slopes), [*own.values()])

    ours = network.features({name: weight[None] for name, weight in own.items()}, x, reference)
    assert_close(
        second(ours), second(getattr(plain, backbone)(own, x[0], reference)), rtol=1e-6, atol=1e-6
    )


@pytest.mark.parametrize(
    ("backbone", "layers", "features"), [("conv4", 6, 48 * 5 * 5), ("resnet12", 18, 512)]
)
def test_the_papers_backbones_have_its_layers(backbone, layers, features):
    config = configure({"task": "mini_imagenet", "model.backbone": backbone})
    specs = Method(config, Shape((3, 84, 84), 5, True)).network.specs
    assert sum(spec.role != "norm" for spec in specs.values()) == layers
    assert specs["head.weight"].shape == (5, features)


@pytest.mark.parametrize("algo", ["l2f", "mmaml", "nearest_neighbour"])
@pytest.mark.parametrize("mode", ["transductive", "inductive"])
def test_only_transductive_outputs_depend_on_the_other_queries(mode, algo):
    toy = Toy(CLASSIFICATION, algo=algo, **{"model.batch_norm": mode})
    adaptation = Adaptation(toy.method, toy.state, *toy.episodes[:2])
    *_, weights = adaptation.iterates(2)
    together, apart = (
        adaptation.outputs(weights, 2, toy.episodes.query_inputs[:, :count])[:, 0]
        for count in (9, 1)
    )
    assert torch.allclose(together, apart) == (mode == "inductive")


@pytest.mark.parametrize("task", [{}, {"task": "folder", "model.channels": 3}])
@pytest.mark.parametrize("algo", ["warp", "mmaml", "mamlpp", "meta_sgd", "l2f_static_filter"])
def test_fresh_extras_change_nothing(algo, task):
    shape = CLASSIFICATION if task else Shape((1,), 1, False)
    episodes = Toy(shape).episodes
    x, y, queries = (
        field.float() if field.is_floating_point() else field for field in episodes[:3]
    )
    maml, other = (Method(configure(task | {"algo": name}), shape) for name in ("maml", algo))
    base, extended = (method.initial_state(torch.device("cpu")) for method in (maml, other))
    extended = replaced(extended, maml.meta_parameters(base))

    def outputs(method, state):
        adaptation = Adaptation(method, state, x, y)
        return adaptation.outputs([*adaptation.iterates(1)][-1], 1, queries)

    assert_close(outputs(other, extended), outputs(maml, base), rtol=1e-3, atol=1e-4)
