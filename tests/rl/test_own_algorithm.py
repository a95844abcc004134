"""An algorithm from a user's own file: the manual's example, and the ways to get one wrong."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import NO_EVALUATION, ROOT, WITHOUT_MLP, assert_same_run, read_returns

import metarl_l2f
from examples.reptile_search import Linear, ReptileSearch

SIZES = WITHOUT_MLP | {"algo": "custom"}


class Faulty(ReptileSearch):
    def __init__(self, context, fault=None):
        super().__init__(context)
        self.fault = fault

    def initial_state(self, key):
        return {"start": np.zeros(3)} if self.fault == "array" else super().initial_state(key)

    def iterate(self, state, rollouts, tasks, key):
        if self.fault == "idle":
            return state, {}
        after, _ = super().iterate(state, rollouts, tasks, key)
        state["start"] += 1  # which must not reach the run's own
        noisy = after["start"] + torch.randn(()) + np.random.rand()
        return {
            "grows": (after | {"more": torch.zeros(1)}, {}),
            "nan": ({"start": after["start"] / 0}, {}),
            "no metrics": after,
            "taken": (after, {"env_steps": 1}),
        }.get(self.fault, ({"start": noisy}, {"size": noisy.norm()}))

    def adapt(self, state, rollouts, tasks, lanes, key):
        if self.fault == "wide":
            rollouts.collect(Linear(np.zeros((len(tasks), lanes, 5, 3))), tasks, lanes, 1, key)
        for stage in super().adapt(state, rollouts, tasks, lanes, key):
            if key.split == "test" and self.fault == "short":
                return
            yield stage._replace(episodes_used=0) if self.fault == "uncounted" else stage


def faulty(fault):
    return SIZES | {"algo.module": f"{__name__}:Faulty", "algo.kwargs.fault": fault}


def test_the_manuals_example_trains_evaluates_renders_and_compares(command):
    shutil.copytree(ROOT / "examples", "examples")
    assert len(Path("examples/reptile_search.py").read_text().splitlines()) < 60
    sizes = ["env.horizon=20", "train.iterations=10", "eval.tasks=20", "eval.episodes=20"]
    words = ["--config-dir", "examples/configs", "-m", "algo=reptile_search,maml", "out=sweep"]
    assert command("train-rl", *words, *sizes)[::2] == (0, "")
    run = Path("sweep/algo-reptile_search")
    assert command("eval-rl", f"run={run}", "eval.steps=2")[::2] == (0, "")
    steps = read_returns(run / "eval")["steps"]
    assert [step["episodes"] for step in steps] == [0, 20, 40]
    # Standing still scores 20 × −0.383, the mean distance to a goal.
    assert steps[2]["mean"] > max(steps[0]["mean"], -7.66) + 2
    row = metarl_l2f.load_run(run).metrics[0]
    assert (row["env_steps"] <= 2 * 20 * 20 * 20, row["kl"]) == (True, None)
    assert row["return_post"] > row["return_pre"]
    assert command("render", f"run={run}", "video.tasks=1", "eval.steps=1")[::2] == (0, "")
    assert (run / "videos/task_1.mp4").stat().st_size
    assert command("compare", "sweep").status == 0
    assert "reptile_search" in Path("comparison/returns.csv").read_text()


def test_its_actor_reaches_worker_processes():
    shutil.copytree(ROOT / "examples", "examples")
    slider = {"env": "gym", "env.id": "examples.slider:Slider-v0", "workers": 1}
    own = {"algo.module": "examples.reptile_search:ReptileSearch"}
    run = metarl_l2f.train(SIZES | slider | own | {"eval.episodes": 20})
    before, after = read_returns(run.path / "eval")["steps"]
    assert after["mean"] > before["mean"]


def test_it_resumes_exactly_though_it_uses_global_generators_and_changes_its_state_in_place():
    choices = faulty(None) | NO_EVALUATION
    run = metarl_l2f.train(choices | {"out": "whole", "train.iterations": 3})
    metarl_l2f.train(choices | {"out": "broken", "train.iterations": 1})
    metarl_l2f.train({"out": "broken", "resume": True, "train.iterations": 3})
    assert_same_run("whole", "broken")
    assert len({row["size"] for row in run.metrics}) == 3


def test_another_account_has_to_trust_it(monkeypatch, tmp_path):
    run = metarl_l2f.train(faulty(None) | NO_EVALUATION)
    monkeypatch.setattr("platformdirs.user_state_path", lambda name: tmp_path / "another account")
    with pytest.raises(metarl_l2f.UserError, match="trust=true"):
        metarl_l2f.load_run(run.path)


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        (SIZES, "needs your class"),
        (SIZES | {"algo.module": "os:system"}, "subclass of metarl_l2f.Algorithm"),
        (faulty(None) | {"algo": "maml", "algo.name": "mine"}, "An Algorithm needs algo=custom"),
        (faulty(None) | {"algo.kwargs.size": 1}, "unexpected keyword argument 'size'"),
        (faulty(None) | {"policy.hidden": [3]}, "only to the built-in algorithms"),
        (faulty("array"), "dictionary of tensors"),
        (faulty("idle"), "played no episode"),
        (faulty("grows"), "shape or type of more"),
        (faulty("nan"), "NaN or infinite"),
        (faulty("no metrics"), "must return a state and metrics"),
        (faulty("taken"), "metric env_steps"),
        (faulty("wide"), r"Linear.act returned float64 actions of shape \(\d, 4, 5\)"),
        (faulty("short"), "for as long as one is asked for"),
        (faulty("uncounted"), "rising numbers of episodes_used"),
    ],
)
def test_a_mistake_is_named(choices, cause):
    with pytest.raises(metarl_l2f.UserError, match=cause):
        metarl_l2f.train(choices)
