"""An evaluation as users read it: returns.json, returns.csv, returns.png and a table."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from metarl_l2f.envs.family import Array, describe_task
from metarl_l2f.reporting.intervals import Estimate, estimate
from metarl_l2f.reporting.plots import Curve, adaptation_figure, save_figure, shares_figure
from metarl_l2f.reporting.tables import Table
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.evaluation import Scores, distribution_of, evaluate, state_to_evaluate
from metarl_l2f.rl.gain import gain_and_controls
from metarl_l2f.rl.setup import Setup
from metarl_l2f.rl.success import flat_success_rows, success_rates
from metarl_l2f.runs.checkpoints import Checkpoint
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.labels import caption_lines, describe_tasks, label_columns, labels, request
from metarl_l2f.runs.outputs import Place, publishing

Results = dict[str, Any]


def evaluate_checkpoint(setup: Setup, checkpoint: Checkpoint[Config]) -> Results:
    """The content of returns.json for a checkpoint, under the run's settings."""
    config = setup.config
    state = state_to_evaluate(setup, checkpoint)
    scores, effective = evaluate(setup, state), config.effective()
    results = {
        "env": config.env.label,
        **labels(checkpoint, config, setup.origin, distribution_of(setup, scores.tasks)),
        "protocol": protocol(config),
        "inner_rate": effective.get("algo.inner_rate"),
        "inner_kl": effective.get("algo.inner_kl"),
        "baseline_kl": effective.get("eval.baseline_kl"),
        **gain_and_controls(scores),
        **_summary(config, scores),
    }
    results["notes"] += _protocol_notes(effective)
    if config.env.tests_on_other_tasks and config.eval.split == "test":
        results["training_tasks"] = _summary(config, evaluate(setup, state, "train"))
    return results


def protocol(config: Config) -> dict[str, Any]:
    """The settings that two returns must share to be compared."""
    chosen = config.eval.model_dump(
        exclude={"steps", "checkpoint", "after_training", "baseline_kl", "controls"}
    )
    return {"env": config.env.plain(), "eval": chosen}


def write_evaluation(setup: Setup, checkpoint: Checkpoint[Config], place: Place) -> Results:
    with publishing(place, request(checkpoint, setup.config, setup.origin)) as folder:
        results = evaluate_checkpoint(setup, checkpoint)
        _write_results(results, folder)
    return results


def _protocol_notes(settings: dict[str, Any]) -> list[str]:
    notes = {
        "eval.demonstrations": "Each step clones {} more scripted episode(s), which count as used.",
        "eval.deterministic_episodes": "Each step is scored on {} more episode(s), without noise.",
    }
    return [note.format(settings[key]) for key, note in notes.items() if key in settings]


def _write_results(results: Results, folder: Path) -> None:
    write_atomically(folder / "returns.json", json.dumps(results, indent=1) + "\n")
    write_atomically(folder / "returns.csv", _flat_table(results).csv())
    steps = results["steps"]
    curves = {results["algo"]: [Estimate.read(step) for step in steps]}
    for group in _group_columns(steps[0]):
        curves[f"{results['algo']}, {group}"] = [Estimate.read(s["groups"][group]) for s in steps]
    if training := results.get("training_tasks"):
        curves[f"{results['algo']}, training tasks"] = list(map(Estimate.read, training["steps"]))
    episodes = [step["episodes"] for step in steps]
    panel = [Curve(label, episodes, values) for label, values in curves.items()]
    save_figure(adaptation_figure({caption(results): panel}), folder / "returns.png")
    if rates := success_rates(results):
        write_atomically(
            folder / "success.csv",
            Table([row | label_columns(results) for row in flat_success_rows(rates)]).csv(),
        )
        shares = {f"{each.tasks}: {each.task}": [s.mean for s in each.steps] for each in rates}
        title = f"Success of {caption(results)}"
        save_figure(shares_figure(title, episodes, shares), folder / "success.png")


def caption(results: Results) -> str:
    title = (
        f"{results['algo']} on {results['env']}, {describe_tasks(results, len(results['tasks']))}"
    )
    return "\n".join([title, *caption_lines(results)])


def terminal_table(results: Results) -> Table:
    rows = []
    for step in results["steps"]:
        cells = {"algo": results["algo"], "step": step["step"], "episodes used": step["episodes"]}
        cells["return, 95% interval"] = Estimate.read(step)
        cells |= {name: Estimate.read(value) for name, value in _extras(step).items()}
        rows.append(cells)
    return Table(rows)


def _summary(config: Config, scores: Scores) -> Results:
    return {
        "steps": [_step(config, scores, step) for step in range(config.eval.steps + 1)],
        "total": _total(config, scores),
        "tasks": [
            {"task": describe_task(task), "returns": returns.tolist()}
            for task, returns in zip(scores.tasks, scores.returns, strict=True)
        ],
    }


def _total(config: Config, scores: Scores) -> Results | None:
    """The return of a whole trial, if the benchmark has one and each step is an episode of it."""
    used = scores.episodes_used
    is_trial = len(used) > 1 and used == list(range(len(used)))
    if not (is_trial and config.env.trial_episodes) or config.eval.deterministic_episodes:
        return None
    return estimate(scores.returns.sum(1)).plain() | {"episodes": len(used)}


def _step(config: Config, scores: Scores, step: int) -> dict[str, Any]:
    def summary(tasks: Array | slice) -> dict[str, Any]:
        values = estimate(scores.returns[tasks, step]).plain()
        if scores.successes is not None:
            values["success"] = estimate(scores.successes[tasks, step]).within(0, 1).plain()
        return values

    row = {"step": step, **summary(slice(None)), "episodes": scores.episodes_used[step]}
    groups = np.array([config.env.group(task) or "" for task in scores.tasks])
    if names := sorted(set(groups.tolist()) - {""}):
        row["groups"] = {name: summary(groups == name) for name in names}
    return row


def _group_columns(step: dict[str, Any]) -> dict[str, Any]:
    """Groups with success rates are many, and have a table of their own."""
    return {} if "success" in step else step.get("groups", {})


def _extras(step: dict[str, Any]) -> dict[str, Any]:
    return {"success": step["success"]} if "success" in step else _group_columns(step)


def _flat_table(results: Results) -> Table:
    rows = []
    for step in results["steps"]:
        cells = {"step": step["step"], "episodes": step["episodes"]}
        cells |= Estimate.read(step).columns()
        for name, value in _extras(step).items():
            cells |= Estimate.read(value).columns(f"{name}_")
        rows.append(cells | {key: results[key] for key in ("algo", "env")} | label_columns(results))
    return Table(rows)
