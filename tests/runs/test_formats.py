"""Runs that released code wrote, against the numbers that the same code gave."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, read_returns, untimed_metrics

import metarl_l2f

DATA = ROOT / "tests/data"
# Each method's checkpoint after two iterations, its evaluation, and four iterations' metrics.
# Conjugate gradient is kept short, since ten iterations magnify the rounding that CPUs differ in.
RECORDED = json.loads((DATA / "format_1_methods/recorded.json").read_bytes())
AS_RECORDED = {
    "tuned": "none",
    "seed": 5,
    "env.horizon": 8,
    "policy": {"hidden": [4, 4], "activation": "tanh"},
    "train": {"iterations": 2, "tasks": 3, "episodes": 4},
    "eval.after_training": False,
}
MACHINE = {"device": "cpu", "workers": 1}


def column(rows, key):
    return [row[key] for row in rows]


@pytest.mark.parametrize("sample", [f"format_{number}" for number in range(1, 6)])
def test_a_run_folder_evaluates_compares_and_resumes(sample, command):
    shutil.copytree(DATA / sample, "old")
    recorded = column(read_returns("old/eval")["steps"], "mean")
    today = metarl_l2f.load_run("old", MACHINE).evaluate()
    is_noted = any("now algo=l2f_resample" in note for note in today["notes"])
    assert is_noted == (today["algo"] == "l2f")
    assert column(today["steps"], "mean") == pytest.approx(recorded, rel=1e-3)
    assert "Warning" not in command("compare", "old").out
    before = untimed_metrics("old")
    metarl_l2f.train({"out": "old", "resume": True, "train.iterations": 3})
    assert untimed_metrics("old")[:-1] == before


@pytest.mark.parametrize("algo", RECORDED)
def test_every_method_evaluates_resumes_and_trains_to_its_recorded_numbers(algo):
    recorded = RECORDED[algo]
    Path("old/checkpoints").mkdir(parents=True)
    shutil.copy(DATA / f"format_1_methods/{algo}.safetensors", "old/checkpoints/last.safetensors")
    old = metarl_l2f.load_run("old", MACHINE)
    steps = old.evaluate()["steps"]
    if algo == "oracle":  # whose later steps only played again
        recorded = {
            "episodes": [0] * len(steps),
            "evaluated": recorded["evaluated"][:1] * len(steps),
        }
    assert column(steps, "episodes") == recorded["episodes"]
    assert column(steps, "mean") == pytest.approx(recorded["evaluated"], rel=1e-3)

    resumed = metarl_l2f.train({"out": "old", "resume": True, "train.iterations": 4} | MACHINE)
    if algo in ("oracle", "pretrain"):  # the recorded iterations had another estimate of values
        assert column(resumed.metrics, "accepted") == [True, True]
        return
    choices = (
        {"algo": "l2f_resample" if algo == "l2f" else algo}
        | AS_RECORDED
        | recorded.get("choices", {})
    )
    if old.settings["algo"].get("attenuation", "none") != "none":
        choices["algo.transform"] = "sigmoid"
    rows = metarl_l2f.train(choices | MACHINE).metrics + resumed.metrics
    assert column(rows, "return_post") == pytest.approx(recorded["return_post"], rel=1e-3)
    assert column(rows, "kl") == pytest.approx(recorded["kl"], rel=0.02, abs=1e-6)
