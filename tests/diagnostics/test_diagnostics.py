"""Conflict, attenuation and the loss landscape, for both kinds of run."""

import itertools
import json
import math
from pathlib import Path

import numpy as np
import plain
import pytest
import torch
from few_shot_helpers import SMALL, Toy
from helpers import NO_EVALUATION, TINY, tiny_setup
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.testing import assert_close

import metarl_l2f
from metarl_l2f.diagnostics.geometry import Step, conflict, landscape
from metarl_l2f.diagnostics.probes import RlProbe, SupervisedProbe
from metarl_l2f.rl.algorithms.maml.adaptation import RecordedAdaptation
from metarl_l2f.rl.algorithms.maml.objective import MetaObjective
from metarl_l2f.supervised.setup import open_setup


def test_conflict_by_hand():
    first, second = torch.tensor([[2.0], [0], [-1]]), torch.tensor([[0.0], [7], [0]])
    # East, north and west.
    assert (conflict([first, second]) / math.pi).tolist() == pytest.approx([0.75, 0.5, 0.75])
    assert conflict([torch.ones(4, 3)]).tolist() == pytest.approx([0] * 4, abs=1e-7)


@given(st.integers(0, 99))
def test_conflict_ignores_lengths_and_rotations(seed):
    generator = torch.Generator().manual_seed(seed)
    gradients, square = (torch.randn(size, 4, generator=generator).double() for size in (5, 4))
    changed = gradients @ torch.linalg.qr(square).Q * torch.logspace(-9, 3, 5)[:, None]
    assert_close(conflict([changed]), conflict([gradients]))


def test_the_landscape_of_a_parabola_by_hand():
    # 3w² from w = 1 towards 0.6: the points go from 0.996 to 0.2, and the gradient is 6w.
    before, after = ({"w": torch.tensor([[value]])} for value in (1.0, 0.6))
    found = landscape(Step(before, after, lambda own: 3 * own["w"].square().sum(1)))
    assert torch.cat(found).tolist() == pytest.approx([0.12, 2.976, 0.024, 4.8, 6], rel=1e-4)


def test_a_supervised_tasks_gradient_is_its_own_meta_gradient():
    toy = Toy(algo="l2f")
    with open_setup(toy.method.config) as setup:
        observed = SupervisedProbe(setup, 2)._observe(toy.state, toy.episodes)
    second = toy.episodes.of_tasks(slice(1, 2))
    expected = plain.meta_gradient(toy, toy.method.config.algo, second, [0, 1])
    found = {name: gradients[1] for name, gradients in observed.outer_gradients.items()}
    assert_close(found, plain.part(expected, "initial."))


def test_the_rl_tasks_gradients_average_to_the_updates():
    with tiny_setup({"algo": "l2f", "algo.inner_steps": 2}) as setup:
        state, key = setup.initial_state(), setup.config.eval.key
        (observed,) = RlProbe(setup, 3).observe(state)
        maml, tasks = setup.algorithm, setup.rollouts.sample_tasks(3, key)
        adaptation = RecordedAdaptation(maml.variant, state, setup.rollouts, tasks, 4, key)
        *_, last = itertools.islice(adaptation.stages(), 3)
        adaptation.prepare(last.trajectories)
        sampled = adaptation.meta_batch(last.trajectories)._replace(iteration=1)
        update = MetaObjective(maml.variant.outer_loss, sampled, maml.pool)
    found = {name: gradients.mean(0) for name, gradients in observed.outer_gradients.items()}
    assert_close(found, update.unflatten(update.gradient)["initial"])
    assert_close(observed.steps[-1].after, adaptation.weights)


@pytest.mark.parametrize("algo", ["maml", "l2f"])
@pytest.mark.parametrize("kind", ["rl", "supervised"])
def test_the_command_follows_a_run_through_training(command, kind, algo):
    choices = NO_EVALUATION | {"algo": algo, "out": "run", "train.iterations": 2}
    if kind == "rl":
        run = metarl_l2f.train(TINY | choices)
    else:
        run = metarl_l2f.train_supervised(SMALL | choices | {"log.snapshot_every": None})
    output = command("diagnose", "run=run", "diagnose.tasks=4", "diagnose.gammas=[0,1]")
    assert (output.status, output.err) == (0, "")

    found = json.loads(Path("run/diagnostics/diagnostics.json").read_text())
    assert [one["iteration"] for one in found["history"]] == [0, 1, 2]
    first, *_, last = found["history"]
    assert first["landscape"] != last["landscape"]
    assert len(last["conflict_by_task"]) == 4
    assert all(0 < angle < math.pi for angle in last["conflict_by_task"])
    assert [len(set(own)) > 1 for own in last["gamma"].values()][:1] == [True] * (algo == "l2f")
    erased, untouched = next(iter(found["sweep"]["layers"].values()))
    assert untouched["mean"] == pytest.approx(run.evaluate()["steps"][1]["mean"], rel=1e-5)
    assert erased["mean"] != untouched["mean"]
    for name in ("attenuation", "landscape"):
        assert np.asarray(Image.open(f"run/diagnostics/{name}.png")).std() > 0
