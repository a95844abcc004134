"""A user's own method. tests/test_update.py checks the example's update against the oracle."""

import sys

import pytest
import torch
from helpers import NO_EVALUATION, ROOT, TINY, checkpoint_of, stages, tiny_setup

import metarl_l2f

SUPERVISED = {"train.iterations": 3, "train.tasks": 2, "eval.tasks": 4, "device": "cpu"}


class Shifted(metarl_l2f.AdaptationRule):
    """Starts each task from its own standard deviation."""

    reads_gradients = True

    def parameters(self, initial):
        return {"mix": torch.zeros(len(initial), 2, dtype=torch.float64)}

    def start(self, own, weights, embedding):
        weights["log_std"] = weights["log_std"] + embedding @ own["mix"]
        return weights


class Noisy(metarl_l2f.AdaptationRule):
    def direction(self, own, weights, gradients, step):
        return {name: g + torch.randn_like(g) for name, g in gradients.items()}


class Faulty(metarl_l2f.AdaptationRule):
    def __init__(self, fault):
        self.fault = fault

    def direction(self, own, weights, gradients, step):
        if self.fault == "raises":
            return own["absent"]
        if self.fault == "no tasks":
            return {name: gradient.mean(0) for name, gradient in gradients.items()}
        return list(gradients.values())


class Losses(metarl_l2f.AdaptationRule):
    def __init__(self, inner=1.0, outer=1.0, fault=None):
        self.inner, self.outer, self.fault = inner, outer, fault

    def inner_loss(self, own, weights, loss, batch):
        if hasattr(batch, "advantages"):  # the built-in loss, from its parts
            loss = -batch.mean(batch.advantages * batch.log_probs)
        return self.inner * (loss.mean() if self.fault == "one number" else loss)

    def outer_loss(self, own, initial, loss, batch):
        return self.outer * (loss.detach() if self.fault == "detached" else loss)


def start_of(run):
    tensors = checkpoint_of(run).tensors
    return torch.cat([w.flatten() for name, w in tensors.items() if name.startswith("initial.")])


def mine(module, **kwargs):
    return {"algo": "maml", "algo.name": "mine", "algo.module": module, "algo.kwargs": kwargs}


def test_a_rule_that_overrides_nothing_is_maml():
    plain, ruled = (
        metarl_l2f.train(TINY | NO_EVALUATION | choices).path
        for choices in ({"algo": "maml"}, mine("metarl_l2f:AdaptationRule"))
    )
    torch.testing.assert_close(
        checkpoint_of(ruled).tensors, checkpoint_of(plain).tensors, rtol=0, atol=0
    )


@pytest.mark.parametrize(
    ("train", "keys"),
    [(metarl_l2f.train, TINY), (metarl_l2f.train_supervised, SUPERVISED)],
    ids=["RL", "supervised"],
)
def test_the_losses_are_the_users(train, keys):
    def initial(choices, rate=0.01):
        more = {"algo.inner_rate": rate, "train.iterations": 1, "log.snapshot_every": 1}
        path = train(keys | NO_EVALUATION | choices | more).path
        files = sorted((path / "snapshots").glob("*.safetensors"))
        before, after = (start_of(file) for file in files)
        return after - before

    plain = initial({"algo": "maml"}, rate=0.02)
    doubled = initial(mine("test_rules:Losses", inner=2.0))
    assert torch.cosine_similarity(doubled, plain, dim=0) > 0.999
    negated = initial(mine("test_rules:Losses", inner=2.0, outer=-1.0))
    assert torch.cosine_similarity(negated, plain, dim=0) < -0.99


def test_the_inner_loss_example_leaves_more_noise_after_a_step():
    def log_std(choices):
        with tiny_setup(choices | {"algo.inner_rate": 0.5}) as setup:
            return stages(setup, 3, 4, 1)[1].actor.weights["log_std"]

    # The entropy's gradient in each log standard deviation is 1.
    extra = log_std(mine("examples.losses:Curious")) - log_std({"algo": "maml"})
    assert extra.ravel().tolist() == pytest.approx([0.5 * 0.01] * 6, abs=1e-6)


def test_the_outer_loss_example_shrinks_the_weights_of_both_kinds_of_run():
    for train, keys in (metarl_l2f.train, TINY), (metarl_l2f.train_supervised, SUPERVISED):
        plain, decayed = (
            start_of(train(keys | NO_EVALUATION | choices).path)
            for choices in ({"algo": "maml"}, mine("examples.losses:Decayed"))
        )
        assert decayed.norm() < plain.norm()


@pytest.mark.parametrize(
    ("fault", "message"), [("one number", "one loss for each task"), ("detached", "do not detach")]
)
def test_a_faulty_loss_is_refused_before_the_run_has_a_folder(fault, message, tmp_path):
    with pytest.raises(metarl_l2f.UserError, match=message):
        metarl_l2f.train(TINY | mine("test_rules:Losses", fault=fault) | {"out": "run"})
    assert not (tmp_path / "run").exists()


def test_a_rule_can_start_from_the_tasks_gradients():
    run = metarl_l2f.train(TINY | NO_EVALUATION | mine("test_rules:Shifted"))
    assert checkpoint_of(run.path).tensors["rule.mix"].all()
    assert [step["episodes"] for step in run.evaluate()["steps"]] == [0, 8]


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        (mine("absent:Rule"), "No module named 'absent'"),
        (mine("os:system"), "subclass of metarl_l2f.AdaptationRule"),
        (mine("test_rules:Faulty"), "algo.kwargs, raised TypeError"),
        (mine("test_rules:Faulty", fault="raises"), "(?s)KeyError.*test_rules.py"),
        (mine("test_rules:Faulty", fault="no tasks"), "task axis first"),
        (mine("test_rules:Noisy"), "different results for two calls"),
        (mine("test_rules:Faulty", fault="list"), "dictionary of tensors"),
        ({"algo.module": "test_rules:Shifted"}, "Give your variant its own"),
    ],
)
def test_a_mistake_in_a_rule_is_named(choices, message):
    with pytest.raises(metarl_l2f.UserError, match=message):
        metarl_l2f.train(TINY | choices)


@pytest.mark.parametrize("kind", ["rl", "supervised"])
def test_a_run_from_elsewhere_imports_no_rule_unasked(kind, command, tmp_path, monkeypatch):
    module = f"foreign_{kind}"
    source = (ROOT / "examples/gated.py").read_text() + "open('imported', 'w').close()\n"
    (tmp_path / f"{module}.py").write_text(source)
    choices = NO_EVALUATION | mine(f"{module}:Gated") | {"out": "run"}
    if kind == "rl":
        metarl_l2f.train(TINY | choices)
    else:
        metarl_l2f.train_supervised(SUPERVISED | choices)

    del sys.modules[module]
    (tmp_path / "imported").unlink()
    monkeypatch.setattr("platformdirs.user_state_path", lambda name: tmp_path / "another account")
    evaluate, resume = [f"eval-{kind}", "run=run"], [f"train-{kind}", "out=run", "resume=true"]
    for words in (evaluate, resume, ["diagnose", "run=run"]):
        assert f"algo.module={module}:Gated" in command(*words).err
    assert not (tmp_path / "imported").exists()
    assert command(*evaluate, "trust=true").status == 0
    assert (tmp_path / "imported").exists()
