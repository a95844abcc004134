"""An evaluation as users read it: scores.json, scores.csv, scores.png, fits.png and a table."""

import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metarl_l2f.reporting.intervals import Estimate, estimate
from metarl_l2f.reporting.plots import Curve, Fit, adaptation_figure, fits_figure, save_figure
from metarl_l2f.reporting.tables import Table
from metarl_l2f.runs.checkpoints import Checkpoint
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.labels import (
    Distribution,
    caption_lines,
    describe_tasks,
    label_columns,
    labels,
    request,
)
from metarl_l2f.runs.outputs import Place, publishing
from metarl_l2f.supervised.config import Config
from metarl_l2f.supervised.data.published import PUBLISHED
from metarl_l2f.supervised.ensemble import members_of
from metarl_l2f.supervised.evaluation import (
    blocks,
    evaluation_stream,
    mean_outputs,
    score,
    states_to_evaluate,
)
from metarl_l2f.supervised.setup import Setup
from metarl_l2f.supervised.state import State
from metarl_l2f.supervised.tasks.episodes import Shape

Results = dict[str, Any]

METRIC_WORDS = {"mse": "mean squared error", "accuracy": "accuracy"}
# Where the data lies on one machine says nothing about what was measured.
LOCATIONS = {"root", "download", "splits", "cache"}
FITTED_TASKS, FITTED_POINTS = 4, 300


def evaluate_checkpoint(
    setup: Setup, checkpoint: Checkpoint[Config], states: Sequence[State]
) -> Results:
    """The content of scores.json for a checkpoint's states, under the run's settings."""
    config, shape = setup.config, setup.tasks.shape
    scores = score(setup, states, evaluation_stream(setup), range(config.eval.steps + 1))
    # Past a step at which some task diverges, there is no mean to report.
    finite = int(np.isfinite(scores).all(0).cumprod().sum())
    sources = setup.tasks.sources(config.eval.split)

    def mean(values: NDArray[np.float64]) -> dict[str, Any]:
        return estimate(values).within(0, 1 if shape.metric == "accuracy" else np.inf).plain()

    def by_source(step: int) -> dict[str, Any]:
        means = {name: mean(scores[i :: len(sources), step]) for i, name in enumerate(sources)}
        return {"sources": means} if means else {}

    origins = itertools.cycle([{"source": name} for name in sources] or [{}])
    return {
        **labels(checkpoint, config, setup.origin(), distribution_of(setup, checkpoint)),
        "task": config.task.label,
        "trained_on": checkpoint.config.task.label,
        "metric": shape.metric,
        "batch_norm": config.model.batch_norm,
        "ensemble": len(states) > 1,
        "checkpoint": checkpoint.description
        | {"members": [one.iteration for one in members_of(checkpoint)]},
        "protocol": protocol(config) | {"data": setup.tasks.provenance()},
        "inner_rate": config.algo.inner_rate,
        "diverged_at": finite if finite <= config.eval.steps else None,
        "steps": [
            {"step": step, **mean(scores[:, step]), **by_source(step)} for step in range(finite)
        ],
        "tasks": [next(origins) | {"scores": row} for row in scores[:, :finite].tolist()],
    }


def distribution_of(setup: Setup, checkpoint: Checkpoint[Config]) -> Distribution:
    """Without a record of the classes, only a published split says which were trained on."""
    config, record = setup.config, setup.tasks.data().record
    claimed = setup.tasks.distribution(config.eval.split)
    if claimed != "held out" or checkpoint.origin.is_whole or not (record and record.classes):
        return claimed
    tasks = [checkpoint.config.task, config.task]
    is_published = config.task.name in PUBLISHED and not any(
        getattr(t, "splits", None) for t in tasks
    )
    is_same = checkpoint.config.task.name == config.task.name and not config.model.start_from
    return "held out" if is_published and is_same else "unknown"


def protocol(config: Config) -> dict[str, Any]:
    """The settings that two scores must share to be compared."""
    chosen = config.eval.model_dump(
        include={"tasks", "seed", "split", "later_rate_factor", "backtrack"}
    )
    return {
        "task": config.task.model_dump(mode="json", exclude=LOCATIONS | {"queries"}),
        "eval": chosen | {"queries": config.eval_queries},
        "model": {"batch_norm": config.model.batch_norm},
    }


def write_evaluation(setup: Setup, checkpoint: Checkpoint[Config], place: Place) -> Results:
    states = states_to_evaluate(setup, checkpoint)
    setup.tasks.check(setup.config.eval.split, setup.config.eval_queries)
    with publishing(place, request(checkpoint, setup.config, setup.origin())) as folder:
        results = evaluate_checkpoint(setup, checkpoint, states)
        _write_results(setup, states, results, folder)
    return results


def _write_results(setup: Setup, states: Sequence[State], results: Results, folder: Path) -> None:
    write_atomically(folder / "scores.json", json.dumps(results, indent=1) + "\n")
    write_atomically(folder / "scores.csv", _flat_table(results).csv())
    values = [Estimate.read(step) for step in results["steps"]]
    panel = {caption(results): [Curve(results["algo"], range(len(values)), values)]}
    save_figure(adaptation_figure(panel, METRIC_WORDS[results["metric"]]), folder / "scores.png")
    if setup.tasks.shape == Shape((1,), 1, is_classification=False) and values:
        fits = _fits(setup, states, len(values) - 1)
        save_figure(fits_figure(caption(results), fits), folder / "fits.png")


def caption(results: Results) -> str:
    task, (weights, *notes) = results["task"], caption_lines(results)
    if results["trained_on"] != task:
        task += f" (trained on {results['trained_on']})"
    members = len(results["checkpoint"]["members"])
    lines = [
        f"{results['algo']} on {task}, {describe_tasks(results, len(results['tasks']))}",
        f"{weights}; "
        f"{f'ensemble of {members}' if results['ensemble'] else 'no ensemble'}; "
        f"batch norm: {results['batch_norm']}",
        *notes,
    ]
    if warning := partial_set_warning(results["protocol"]["data"]):
        lines.append(warning)
    if results["diverged_at"] is not None:
        lines.append(
            f"diverged at step {results['diverged_at']}: lower eval.later_rate_factor or eval.steps"
        )
    return "\n".join(lines)


def partial_set_warning(data: dict[str, Any]) -> str | None:
    images, published = data.get("images"), data.get("published_images")
    if published in (None, images):
        return None
    return f"{images:,} of the set's {published:,} images: not comparable with published figures"


def terminal_table(results: Results) -> Table:
    column = f"{METRIC_WORDS[results['metric']]}, 95% interval"
    return Table(
        [
            {"algo": results["algo"], "step": step["step"], column: Estimate.read(step)}
            | {f"on {name}": value for name, value in _sources(step).items()}
            for step in results["steps"]
        ]
    )


def _flat_table(results: Results) -> Table:
    shared = {key: results[key] for key in ("metric", "algo", "task", "batch_norm", "ensemble")}
    shared |= label_columns(results)
    rows = []
    for step in results["steps"]:
        rows.append({"step": step["step"]} | Estimate.read(step).columns() | shared)
        for name, value in _sources(step).items():
            rows[-1] |= value.columns(f"{name}_")
    return Table(rows)


def _sources(step: dict[str, Any]) -> dict[str, Estimate]:
    return {name: Estimate.read(value) for name, value in step.get("sources", {}).items()}


def _fits(setup: Setup, states: Sequence[State], last: int) -> list[Fit]:
    """The first tasks of the evaluation, with enough queries to draw them as curves."""
    stream = evaluation_stream(setup)._replace(tasks=FITTED_TASKS, queries=FITTED_POINTS)
    steps, fits = sorted({0, min(1, last), last}), []
    for episodes in (chunk for block in blocks(setup, stream) for chunk in block):
        outputs = mean_outputs(setup.method, states, episodes, steps).cpu().numpy()[..., 0]
        for task in range(episodes.tasks):
            known_x, known_y, x, y = (field[task, :, 0].cpu().numpy() for field in episodes[:4])
            order = x.argsort()
            curves = {f"step {step}": outputs[i, task, order] for i, step in enumerate(steps)}
            fits.append(Fit(x[order], y[order], (known_x, known_y), curves))
    return fits
