"""Other people's networks train, or are refused with the reason."""

import copy

import faulty_code
import pytest
import torch
from few_shot_helpers import SMALL
from helpers import NO_EVALUATION, WITHOUT_MLP, checkpoint_of
from torch import nn

import metarl_l2f
from metarl_l2f import UserError
from metarl_l2f.common.user_module import PerTask, materialised, trainable

pytestmark = pytest.mark.filterwarnings("ignore:.*weight_norm.*deprecated")

TRAINABLE = ["Attention", "TwoNames", "Lazy", "WeightNormed", "Recurrent", "Branching"]
QUICK = SMALL | NO_EVALUATION | {"train.iterations": 2}


def built(name):
    torch.manual_seed(0)
    return getattr(faulty_code, name)((1,), 1)


@pytest.mark.parametrize("name", TRAINABLE)
def test_outputs_and_second_derivatives_are_right(name):
    x = torch.randn(3, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0))

    def make():
        torch.manual_seed(0)
        return materialised(getattr(faulty_code, name)((2,), 1).double().eval(), name, x)

    run, weights = PerTask(make(), name, x), trainable(make())
    plain = make()
    with torch.no_grad():
        for parameter in plain.parameters():
            parameter *= 2
    outputs = run({key: torch.stack([w, 2 * w]) for key, w in weights.items()}, torch.stack([x, x]))
    torch.testing.assert_close(outputs, torch.stack([make()(x), plain(x)]))

    def outputs_of(*values):
        return run(dict(zip(weights, values, strict=True)), x[None])

    leaves = [weight[None].clone().requires_grad_() for weight in weights.values()]
    assert torch.autograd.gradgradcheck(outputs_of, leaves, fast_mode=True)


@pytest.mark.parametrize("name", TRAINABLE)
def test_they_train_as_policies_and_as_few_shot_models(name):
    policy = {"policy.module": f"faulty_code:{name}", "workers": 1}
    run = metarl_l2f.train(WITHOUT_MLP | NO_EVALUATION | policy)
    assert any(row["accepted"] for row in run.metrics)
    before, after = (
        checkpoint_of(file).tensors for file in sorted(run.path.glob("snapshots/*"))[::2]
    )
    assert any(not before[key].equal(after[key]) for key in before if key.startswith("initial."))

    few_shot = metarl_l2f.train_supervised(QUICK, model=built(name))
    assert few_shot.adapt([[0.0], [1.0]], [[1.0], [0.0]])([[0.5]]).isfinite().all()


@pytest.mark.parametrize(
    ("name", "kwargs", "message"),
    [
        ("Remembering", {}, "different outputs for two calls on one input"),
        ("WithValue", {}, "returned a tuple"),
        ("Attention", {"across_batch": True}, "depends on the others in its batch"),
    ],
)
def test_what_cannot_be_trained_is_refused(name, kwargs, message):
    with pytest.raises(UserError, match=message):
        metarl_l2f.train({"policy.module": f"faulty_code:{name}", "policy.kwargs": kwargs})
    if not kwargs:
        with pytest.raises(UserError, match=message):
            metarl_l2f.train_supervised(QUICK, model=built(name))


def test_anil_adapts_the_layer_that_gives_the_output():
    run = metarl_l2f.train_supervised(QUICK | {"algo": "anil"}, model=built("HeadFirst"))
    adapted = {name for name in checkpoint_of(run.path).tensors if name.startswith("initial.")}
    assert adapted == {"initial.last.weight", "initial.last.bias"}


def test_a_frozen_body_keeps_its_statistics_and_a_changed_one_is_noticed(caplog):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(1, 4), nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 1))
    model(3 + 5 * torch.randn(64, 1))
    model[:2].requires_grad_(False)
    run = metarl_l2f.train_supervised(QUICK | {"algo": "maml"}, model=model)

    plain, tensors = copy.deepcopy(model).eval(), checkpoint_of(run.path).tensors
    plain[3].load_state_dict({key: tensors[f"initial.3.{key}"] for key in ("weight", "bias")})
    query = torch.tensor([[0.7]])
    torch.testing.assert_close(run.adapt([[0.0]], [[1.0]], steps=0)(query), plain(query))

    assert not caplog.text
    model[1].running_mean += 1
    changed = metarl_l2f.load_supervised(run.path, model=model)
    assert "frozen weights has changed" in changed.evaluate()["notes"][0]
    changed.adapt([[0.0]], [[1.0]])
    assert "frozen weights has changed" in caplog.text
