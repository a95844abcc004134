"""Evaluation, and the Python interface to a trained run."""

import csv
import shutil
from pathlib import Path

import gymnasium
import imageio.v3 as imageio
import numpy as np
import pytest
import scipy.stats
import torch
from helpers import NO_EVALUATION, TINY, checkpoint_of, read_returns

import metarl_l2f
from metarl_l2f.rl import evaluation


@pytest.fixture
def run():
    choices = {"out": "run", "train.iterations": 5, "train.validate_every": 2}
    return metarl_l2f.train(TINY | choices | {"policy.observations": "running"})


def test_the_checkpoint_alone_gives_the_result_of_the_end_of_training(run, command):
    command("eval-rl", "run=run", "eval.checkpoint=last", "device=cpu")
    Path("elsewhere").mkdir()
    shutil.move("run/checkpoints/last.safetensors", "elsewhere/model.safetensors")
    assert command("eval-rl", "run=elsewhere/model.safetensors", "device=cpu").status == 0
    assert read_returns("elsewhere/eval") == read_returns("run/eval")


def test_three_steps_after_training_with_one_in_every_format(run, command):
    checkpoint = Path("run/checkpoints/last.safetensors").read_bytes()
    one_step = read_returns("run/eval")["steps"]
    shown = command("eval-rl", "run=run", "eval.steps=3", "device=cpu").out
    assert Path("run/checkpoints/last.safetensors").read_bytes() == checkpoint
    results = read_returns("run/eval")
    assert results["steps"][:2] == one_step
    assert [(s["step"], s["episodes"]) for s in results["steps"]] == [
        (0, 0),
        (1, 4),
        (2, 8),
        (3, 12),
    ]
    rows = list(csv.DictReader(Path("run/eval/returns.csv").read_text().splitlines()))
    per_task = np.array([task["returns"] for task in results["tasks"]])
    for step, row, values in zip(results["steps"], rows, per_task.T, strict=True):
        interval = scipy.stats.ttest_1samp(values, 0).confidence_interval(0.95)
        expected = pytest.approx([values.mean(), *interval])
        assert [step["mean"], *step["ci95"]] == expected
        assert [float(row[name]) for name in ("mean", "ci95_low", "ci95_high")] == expected
        assert f"{values.mean():.2f}" in shown
    assert f"checkpoint: best on validation (iteration {run.checkpoint['iteration']})" in shown
    assert imageio.imread("run/eval/returns.png").std() > 10


def test_best_checkpoints_hold_the_weights_that_earned_the_best_scores(run):
    validated = [row for row in run.metrics if "return_validation" in row]
    assert [row["iteration"] for row in validated] == [2, 4]
    best = max(validated, key=lambda row: row["return_validation"])
    as_validated = {"eval.split": "validation", "eval.tasks": 20}
    results = run.evaluate({"eval.checkpoint": "best_validation"} | as_validated)
    assert results["checkpoint"] == {"name": "best_validation", "iteration": best["iteration"]}
    assert results["steps"][1]["mean"] == pytest.approx(best["return_validation"])

    updates = max(run.metrics, key=lambda row: row["return_post"])["iteration"] - 1
    assert updates > 0
    choices = {"train.iterations": updates, "policy.observations": "running"}
    shorter = checkpoint_of(metarl_l2f.train(TINY | NO_EVALUATION | choices).path)
    name = "initial.output.weight"
    assert torch.equal(checkpoint_of("run", "best_training").tensors[name], shorter.tensors[name])


def test_runs_share_test_tasks_unless_the_evaluations_seed_differs(run):
    def tasks(results):
        return [task["task"] for task in results["tasks"]]

    other = metarl_l2f.train(TINY | {"seed": 9, "algo": "maml"})
    assert tasks(other.evaluate()) == tasks(run.evaluate())
    assert not set(tasks(run.evaluate({"eval.seed": 1}))) & set(tasks(run.evaluate()))


def test_other_tasks_are_evaluated_beside_the_main_result(run, command):
    before = read_returns("run/eval")
    assert command("eval-rl", "run=run", "env.goal_range=[3,3]").status == 0
    assert read_returns("run/eval") == before
    (folder,) = (path for path in Path("run/eval").iterdir() if path.is_dir())
    results = read_returns(folder)
    assert results["protocol"]["env"]["goal_range"] == [3, 3]
    assert results["steps"][0]["mean"] == pytest.approx(-8 * 3 * 2**0.5, rel=0.1)


def test_blocks_of_tasks_change_no_result(run, monkeypatch):
    whole = [task["returns"] for task in run.evaluate()["tasks"]]
    monkeypatch.setattr(evaluation, "MAX_BLOCK_TASKS", 3)
    np.testing.assert_allclose([task["returns"] for task in run.evaluate()["tasks"]], whole, 1e-5)


def test_directions_are_balanced_and_reported_apart():
    results = metarl_l2f.train(TINY | {"env": "halfcheetah_dir", "eval.tasks": 6}).evaluate()
    for name, label in (("forward", "direction=1"), ("backward", "direction=-1")):
        returns = [task["returns"][1] for task in results["tasks"] if task["task"] == label]
        assert len(returns) == 3
        assert results["steps"][1]["groups"][name]["mean"] == pytest.approx(np.mean(returns))


def test_an_adapted_agent_acts_in_the_gymnasium_form_as_it_did_in_the_batch(run):
    loaded = metarl_l2f.load_run("run", {"eval.episodes": 200})
    (task,) = loaded.sample_tasks(1)
    agent = loaded.adapt(task, steps=3)
    assert agent.returns[3] > agent.returns[0]
    env, rng = gymnasium.make("metarl_l2f/Navigation2D-v0", horizon=8), np.random.default_rng(0)
    env.unwrapped.set_task(task)
    total = 0
    for _ in range(200):
        (observation, _), done = env.reset(), False
        while not done:
            observation, reward, terminated, truncated, _ = env.step(agent.act(observation, rng))
            total, done = total + reward, terminated or truncated
    assert total / 200 == pytest.approx(agent.returns[3], rel=0.1)
    assert env.action_space.contains(agent.act(observation))
    np.testing.assert_array_equal(agent.act(observation), agent.act(observation))
    with pytest.raises(metarl_l2f.UserError, match="is not a task of nav2d"):
        loaded.adapt([0.1, 0.2])
