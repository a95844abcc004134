"""An evaluation as users read it: returns.json, returns.csv, returns.png and a table."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from metarl_l2f.envs.family import Array, describe_task
from metarl_l2f.reporting.intervals import Estimate, estimate
from metarl_l2f.reporting.plots import Curve, adaptation_figure, save_figure
from metarl_l2f.reporting.tables import Table
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.evaluation import Scores, evaluate, state_to_evaluate
from metarl_l2f.rl.learner import Learner
from metarl_l2f.rl.saved import Saved
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.saved import describe_checkpoint

Results = dict[str, Any]


def evaluate_saved(learner: Learner, saved: Saved) -> Results:
    """The content of returns.json for a checkpoint, under the learner's settings."""
    config = learner.config
    scores = evaluate(learner, state_to_evaluate(learner, saved))
    is_held_out = config.eval.split in learner.rollouts.info.held_out_splits
    return {
        "algo": config.algo.name,
        "env": config.env.label,
        "seed": config.seed,
        "checkpoint": saved.description,
        "distribution": "held out" if is_held_out else "training",
        "protocol": {
            "env": config.env.plain(),
            "eval": config.eval.model_dump(exclude={"steps", "checkpoint", "after_training"}),
        },
        "inner_rate": config.algo.inner_rate,
        "steps": [_step(config, scores, step) for step in range(config.eval.steps + 1)],
        "tasks": [
            {"task": describe_task(task), "returns": returns.tolist()}
            for task, returns in zip(scores.tasks, scores.returns, strict=True)
        ],
    }


def write_results(results: Results, folder: Path) -> None:
    write_atomically(folder / "returns.json", json.dumps(results, indent=1) + "\n")
    write_atomically(folder / "returns.csv", _flat_table(results).csv())
    steps = results["steps"]
    curves = {results["algo"]: [Estimate.read(step) for step in steps]}
    for group in steps[0].get("groups", ()):
        curves[f"{results['algo']}, {group}"] = [Estimate.read(s["groups"][group]) for s in steps]
    episodes = [step["episodes"] for step in steps]
    panel = [Curve(label, episodes, values) for label, values in curves.items()]
    save_figure(adaptation_figure({caption(results): panel}), folder / "returns.png")


def caption(results: Results) -> str:
    checkpoint, split = results["checkpoint"], results["protocol"]["eval"]["split"]
    count = len(results["tasks"])
    tasks = f"{count} held-out {split} tasks"
    if results["distribution"] == "training":
        tasks = f"{count} tasks from the training distribution"
    return f"{results['algo']} on {results['env']}, {tasks}\n{describe_checkpoint(checkpoint)}"


def terminal_table(results: Results) -> Table:
    rows = []
    for step in results["steps"]:
        cells = {"algo": results["algo"], "step": step["step"], "episodes used": step["episodes"]}
        cells["return, 95% interval"] = Estimate.read(step)
        cells |= {name: Estimate.read(value) for name, value in _extras(step).items()}
        rows.append(cells)
    return Table(rows)


def _step(config: Config, scores: Scores, step: int) -> dict[str, Any]:
    def summary(values: Array) -> dict[str, Any]:
        return estimate(values).plain()

    returns = scores.returns[:, step]
    row = {"step": step, **summary(returns), "episodes": scores.episodes_used[step]}
    if scores.successes is not None:
        row["success"] = estimate(scores.successes[:, step]).within(0, 1).plain()
    groups = np.array([config.env.group(task) or "" for task in scores.tasks])
    if names := sorted(set(groups.tolist()) - {""}):
        row["groups"] = {name: summary(returns[groups == name]) for name in names}
    return row


def _extras(step: dict[str, Any]) -> dict[str, Any]:
    return {**({"success": step["success"]} if "success" in step else {}), **step.get("groups", {})}


def _flat_table(results: Results) -> Table:
    rows = []
    for step in results["steps"]:
        cells = {"step": step["step"], "episodes": step["episodes"]}
        cells |= Estimate.read(step).columns()
        for name, value in _extras(step).items():
            cells |= Estimate.read(value).columns(f"{name}_")
        cells |= {key: results[key] for key in ("algo", "env", "distribution")}
        rows.append(cells | {"checkpoint": results["checkpoint"]["name"]})
    return Table(rows)
