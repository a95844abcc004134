"""Training as a whole: learning, resuming, ensembles, devices and the Python interface."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from few_shot import PlainLoop
from few_shot_helpers import (
    CLASSIFICATION,
    REGRESSION,
    SMALL,
    SMALL_IMAGES,
    Toy,
    beside,
    configure,
    read_scores,
    write_classes,
)
from helpers import ROOT, checkpoint_of, untimed_metrics
from torch import nn
from torch.testing import assert_close
from torch.utils._pytree import tree_map

from metarl_l2f import UserError, load_supervised, train_supervised
from metarl_l2f.common.tensors import for_tasks
from metarl_l2f.runs.checkpoints import CheckpointWriter
from metarl_l2f.supervised import setup as supervised_setup
from metarl_l2f.supervised.adapting import Adaptation
from metarl_l2f.supervised.iteration import first_state, meta_iteration
from metarl_l2f.supervised.objective import outer_objective
from metarl_l2f.supervised.setup import open_setup

UNSCORED = {"eval.after_training": False}
NOISY = {"algo": "warp_l2f", "algo.dropgrad": "gaussian", "train.ensemble": 2}


def assert_same_run(one, other):
    assert untimed_metrics(one) == untimed_metrics(other)
    for name in ("last", "best_validation", "ensemble"):
        first, second = checkpoint_of(one, name), checkpoint_of(other, name)
        assert first.progress == second.progress
        assert_close(first.tensors, second.tensors, rtol=0, atol=0)


def means(results):
    return [step["mean"] for step in results["steps"]]


@pytest.mark.parametrize("algo", ["maml", "l2f"])
def test_sinusoids_are_learned_from_their_own_support(algo):
    budget = {"train.iterations": 400, "train.decay_iterations": 400, "eval.tasks": 100}
    quick = {"algo.inner_rate": 0.01}  # L2F's default ends better and starts later
    run = train_supervised(budget | quick | UNSCORED | {"algo": algo, "device": "cpu"})
    before, after = means(run.evaluate({"eval.steps": 1}))
    assert after < 0.7 * 3.0 < before  # 3.0 is the error of the best single curve

    x, grid = np.linspace(-4, 4, 5)[:, None], np.linspace(-5, 5, 50)[:, None]
    right, wrong = (run.adapt(x, sign * 3 * np.cos(x))(grid).numpy() for sign in (1, -1))
    assert np.mean((right - 3 * np.cos(grid)) ** 2) < np.mean((wrong - 3 * np.cos(grid)) ** 2) / 3


@pytest.mark.parametrize("algo", ["l2f", "pretrain", "nearest_neighbour"])
def test_colours_are_told_apart_only_after_adapting(algo):
    write_classes("pictures", range(27))
    choices = beside({"algo.inner_rate": 0.1}, {"algo": algo}) | {
        "model.channels": 8,
        "eval.tasks": 30,
    }
    accuracy = means(train_supervised(SMALL_IMAGES | UNSCORED | choices).evaluate())
    assert accuracy[0] < 0.55
    assert accuracy[-1] > 0.85


@pytest.mark.parametrize("base", [SMALL, SMALL_IMAGES], ids=["sinusoid", "images"])
def test_neither_resuming_nor_workers_change_a_run(base, monkeypatch):
    monkeypatch.setattr(supervised_setup, "CHUNK_VALUES", 1)
    write_classes("pictures")
    choices = base | NOISY | UNSCORED | {"train.decay_iterations": 4}
    train_supervised(choices | {"out": "whole", "workers": 2})
    train_supervised(choices | {"out": "parts", "workers": 1, "train.iterations": 3})
    train_supervised({"out": "parts", "resume": True, "train.iterations": 4, "device": "cpu"})
    assert_same_run("whole", "parts")
    train_supervised(choices | {"out": "other", "seed": 1})
    assert untimed_metrics("other")[0] != untimed_metrics("whole")[0]


def test_a_run_that_dies_between_its_saves_resumes_exactly(monkeypatch):
    choices, save = SMALL | NOISY | UNSCORED | {"resume": "auto"}, CheckpointWriter.save

    def dying(saver, name, progress, tensors):
        if (name, progress.iteration) == ("last", 4):
            raise KeyboardInterrupt
        save(saver, name, progress, tensors)

    train_supervised(choices | {"out": "whole"})
    with monkeypatch.context() as patch:
        patch.setattr(CheckpointWriter, "save", dying)
        with pytest.raises(KeyboardInterrupt):
            train_supervised(choices | {"out": "killed"})
    rows = []
    train_supervised(choices | {"out": "killed"}, callback=rows.append)
    assert [row["iteration"] for row in rows] == [3, 4]
    assert_same_run("whole", "killed")


@pytest.mark.parametrize(
    "base", [SMALL, SMALL_IMAGES, SMALL_IMAGES | {"model.backbone": "conv4_strided"}], ids=str
)
def test_iterations_in_chunks_are_those_of_the_benchmarks_plain_loop(base, monkeypatch):
    monkeypatch.setattr(supervised_setup, "CHUNK_VALUES", 1)
    write_classes("pictures")
    constant_rate = {"train.decay_iterations": 0}
    with open_setup(configure(base | constant_rate | {"algo": "maml"})) as setup:
        loop, state = PlainLoop(setup), first_state(setup)
        for iteration in (1, 2):
            loop.iterate(iteration)
            state, _ = meta_iteration(setup, state, iteration)
    assert_close(setup.method.meta_parameters(state), loop.parameters, atol=1e-4, rtol=0)


def test_an_ensemble_averages_the_best_weights_on_validation():
    choices = {"train.iterations": 6, "train.validate_every": 1, "log.snapshot_every": 1}
    choices |= {"train.ensemble": 3, "eval.checkpoint": "ensemble", "train.rate": 0.1}
    run = train_supervised(SMALL | choices)
    ranked = sorted(run.metrics, key=lambda row: row["mse_validation"])
    best, results = [row["iteration"] for row in ranked[:3]], read_scores(run.path / "eval")
    assert (results["ensemble"], results["checkpoint"]["members"]) == (True, best)
    assert checkpoint_of(run.path, "best_validation").progress.iteration == best[0]

    x = np.array([[0.5], [2.0]])
    members = [load_supervised(run.path / f"snapshots/{number:07}.safetensors") for number in best]
    expected = torch.stack([member.adapt(x, x)(-x) for member in members]).mean(0)
    assert_close(run.adapt(x, x)(-x), expected)
    assert not run.evaluate({"eval.checkpoint": "last"})["ensemble"]


def test_l2f_logs_gamma_and_fixes_its_scale_outside_training():
    run = train_supervised(SMALL | {"out": "run"})
    assert run.metrics[-1]["gamma_spread/linear1.weight"] > 0
    assert checkpoint_of("run").tensors["embedding_mean_square"].all()
    few, many = run.evaluate({"eval.tasks": 2}), run.evaluate({"eval.tasks": 30})
    for one, other in zip(few["tasks"], many["tasks"], strict=False):
        assert one["scores"] == pytest.approx(other["scores"], rel=1e-4)
    assert run.evaluate() == read_scores("run/eval")


def test_divergence_stops_training_and_cuts_an_evaluation_short():
    with pytest.raises(UserError, match="diverged at iteration 1"):
        train_supervised(SMALL | {"algo.inner_rate": 1e9, "algo.inner_steps": 4})
    results = train_supervised(SMALL).evaluate(
        {"eval.later_rate_factor": 1e9, "eval.steps": 9, "eval.backtrack": False}
    )
    assert 2 <= len(results["steps"]) == results["diverged_at"] < 9
    assert np.isfinite(means(results)).all()


def test_the_documented_example_learns():
    text = (ROOT / "docs/few-shot.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert len([line for line in example.splitlines() if line]) <= 16
    names = {}
    exec(example, names)
    before, *_, after = means(read_scores(names["run"].path / "eval"))
    assert after < before / 5


def blobs(rng, split):
    centres, labels = rng.normal(size=(3, 4)), np.arange(6) % 3
    return [item for _ in "sq" for item in (centres[labels] + rng.normal(size=(6, 4)) / 9, labels)]


def own_model():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(), nn.Linear(8, 3)
    )


@pytest.mark.parametrize("algo", ["l2f", "anil", "mamlpp"])
def test_a_users_model_trains_alike_with_and_without_vmap_and_stays_untouched(algo):
    model = own_model()
    runs = [
        train_supervised(
            SMALL | UNSCORED | {"algo": algo, "model.vectorise": way}, model=model, sampler=blobs
        )
        for way in (True, False)
    ]
    losses = [[row["loss"] for row in run.metrics] for run in runs]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)
    assert_close(model.state_dict(), own_model().state_dict())
    again = load_supervised(runs[0].path, model=own_model(), sampler=blobs).evaluate()
    assert (again["metric"], again["batch_norm"]) == ("accuracy", "transductive")
    with pytest.raises(UserError, match="Pass it as model="):
        load_supervised(runs[0].path, sampler=blobs).evaluate()


@pytest.mark.parametrize(
    ("choices", "model", "sampler", "message"),
    [
        ({}, nn.Linear(4, 2), blobs, r"returned shape \(6, 2\).*need \(6, 3\)"),
        ({}, nn.Linear(5, 3), blobs, "The model, in forward, raised RuntimeError"),
        ({}, nn.Linear, blobs, "instance of nn.Module"),
        ({}, nn.ReLU(), blobs, "no parameter to adapt"),
        ({"algo": "warp"}, nn.Linear(4, 3), blobs, "needs a built-in backbone"),
        ({"model.batch_norm": "inductive"}, own_model(), blobs, "use GroupNorm"),
        ({"algo": "pretrain"}, None, blobs, "identities of all classes"),
        ({"task": "sinusoid"}, None, blobs, "Leave one out"),
        ({}, None, lambda rng: None, r"sampler\(rng, split\)"),
        ({}, None, lambda rng, split: [np.ones(3), np.ones(2)] * 2, "do not match targets"),
        ({}, None, lambda rng, split: [np.ones(rng.integers(1, 99))] * 4, "the same shapes"),
        ({}, None, lambda rng, split: ([0.0], [0], [0.0], [1]), "classes from 0 to 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_users_mistake_is_named(choices, model, sampler, message):
    with pytest.raises(UserError, match=message):
        train_supervised(SMALL | choices, model=model, sampler=sampler)


def test_a_run_of_format_1_opens_evaluates_and_resumes():
    shutil.copytree(ROOT / "tests/data/format_1_supervised", "run")
    stored, run = read_scores("run/eval"), load_supervised("run", {"device": "cpu"})
    assert means(run.evaluate()) == pytest.approx(means(stored), rel=1e-4)
    resumed = train_supervised({"out": "run", "resume": True, "train.iterations": 6})
    assert [row["iteration"] for row in resumed.metrics] == [1, 2, 3, 4, 5, 6]
    assert Path("run/snapshots/0000002.safetensors").exists()


def gradient_on(device, toy):
    state, episodes = tree_map(lambda tensor: tensor.to(device), (toy.state, toy.episodes))
    meta = {n: x.requires_grad_() for n, x in toy.method.meta_parameters(state).items()}
    outcome = outer_objective(toy.method, state, episodes, 1, np.random.default_rng(0))
    Adaptation(toy.method, state, *episodes[:2]).outputs(
        for_tasks(state["initial"], 2), 1, episodes.query_inputs
    )
    return torch.autograd.grad(outcome.losses.sum(), [*meta.values()], materialize_grads=True)


on_devices = pytest.mark.parametrize(
    ("shape", "choices"),
    [
        (REGRESSION, {"algo": "mamlpp", "algo.dropgrad": "bernoulli"}),
        (REGRESSION, {"algo": "nearest_neighbour"}),
        (CLASSIFICATION, {"algo": "warp_l2f", "model.batch_norm": "inductive"}),
        (CLASSIFICATION, {"algo": "mmaml"}),
    ],
    ids=str,
)


@on_devices
def test_the_objective_stays_on_the_device_and_reads_nothing_back(shape, choices, monkeypatch):
    """A meta tensor has no values, so reading one or mixing it with a CPU tensor fails."""
    monkeypatch.setattr(  # which has kernels for the CPU and CUDA, and none for this device
        torch, "batch_norm_update_stats", lambda x, *_: torch.var_mean(x, (0, 2, 3))[::-1]
    )
    assert all(gradient.is_meta for gradient in gradient_on("meta", Toy(shape, **choices)))


@pytest.mark.cuda
@on_devices
def test_cuda_gives_the_cpus_meta_gradient(shape, choices):
    cuda, cpu = (gradient_on(device, Toy(shape, **choices)) for device in ("cuda", "cpu"))
    assert_close(cuda, cpu, check_device=False)


@pytest.mark.cuda
def test_a_run_moves_between_cpu_and_gpu():
    train_supervised(SMALL | {"out": "run", "device": "cuda", "algo": "mmaml"})
    run = train_supervised({"out": "run", "resume": True, "train.iterations": 6, "device": "cpu"})
    assert means(run.evaluate({"device": "cuda"})) == pytest.approx(means(run.evaluate()), rel=1e-3)


@pytest.mark.parametrize("algo", ["meta_sgd", "pretrain"])
def test_steps_that_training_never_took_do_not_diverge(algo):
    choices = {
        "algo": algo,
        "algo.inner_rate": 0.1,
        "train.iterations": 100,
        "train.validate_every": 100,
    }
    run = train_supervised(SMALL | UNSCORED | choices | {"eval.tasks": 30, "eval.steps": 10})
    plain, checked = (means(run.evaluate({"eval.backtrack": way})) for way in (False, True))
    trained = int(algo == "meta_sgd")
    assert max(plain[trained:]) > 10 * plain[trained]
    assert checked[: trained + 1] == plain[: trained + 1]
    assert max(checked[trained:]) < 1.5 * checked[trained]


def test_a_snapshot_copied_over_a_damaged_checkpoint_resumes_and_no_row_is_lost(command):
    choices = SMALL | {"log.snapshot_every": 2, "train.decay_iterations": 0, "out": "run"}
    whole = train_supervised(choices).metrics
    Path("run/checkpoints/last.safetensors").write_bytes(b"damaged")
    assert (
        "copy the newest file of snapshots/"
        in command("train-supervised", "out=run", "resume=true").err
    )

    shutil.copy("run/snapshots/0000002.safetensors", "run/checkpoints/last.safetensors")
    with Path("run/metrics.jsonl").open("a") as file:
        file.write('{"iteration": 5, "lo')
    output = command("train-supervised", "out=run", "resume=true", "device=cpu")
    assert output.status == 0
    assert "no moments of Adam" in output.err
    assert "half-written row" in output.err
    assert len(Path("run/metrics.dropped.jsonl").read_text().splitlines()) == 3
    assert load_supervised("run").metrics[2]["loss"] == whole[2]["loss"]
    # Adam's first step on one gradient has the length of the rate, 0.01, and so has each here.
    before, after = (checkpoint_of(f"run/snapshots/000000{n}.safetensors").tensors for n in (2, 4))
    assert 0.01 < (after["initial.head.weight"] - before["initial.head.weight"]).abs().max() < 0.021
