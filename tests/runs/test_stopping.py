"""Stopping on validation."""

import pytest
from few_shot_helpers import configure
from helpers import NO_EVALUATION, TINY, checkpoint_of

import metarl_l2f
from metarl_l2f.rl.training import RlTraining

WATCHED = {"train.iterations": 30, "train.validate_every": 1, "train.patience": 2}


def with_scores(monkeypatch, scores):
    """Validation gives these in turn, and then zeros."""
    scores = iter(scores)
    monkeypatch.setattr(
        RlTraining, "_validate", lambda self: {"return_validation": next(scores, 0.0)}
    )


@pytest.mark.parametrize(
    ("scores", "best", "last"),
    [([5.0], 1, 3), ([1.0, 0.0, 2.0], 3, 6), ([1.0, 2.0, 3.0, 0.0, 0.0, 4.0], 6, 12)],
)
def test_a_run_waits_for_its_patience_and_for_as_long_again_as_its_best_took(
    scores, best, last, monkeypatch
):
    with_scores(monkeypatch, scores)
    run = metarl_l2f.train(TINY | NO_EVALUATION | WATCHED | {"algo": "fomaml"})
    assert (checkpoint_of(run.path).progress.iteration, len(run.metrics)) == (best, last)


def test_a_stopped_run_is_finished_until_its_patience_is_lifted(monkeypatch, command):
    for seed, scores in enumerate(([5.0], [1.0, 2.0])):
        with_scores(monkeypatch, scores)
        metarl_l2f.train(TINY | WATCHED | {"seed": seed, "out": f"runs/{seed}"})
    assert "unfinished" not in command("compare", "runs").out
    again = {"out": "runs/0", "resume": True}
    assert len(metarl_l2f.train(again).metrics) == 3
    assert (
        len(metarl_l2f.train(again | {"train.patience": None, "train.iterations": 5}).metrics) == 5
    )


def test_only_your_own_folder_stops_by_default():
    def patience(**choices):
        return configure({"task.root": "pictures"} | choices).train.patience

    assert patience(task="folder")
    assert not any([patience(task="folder", preset="paper"), patience(task="cub")])
