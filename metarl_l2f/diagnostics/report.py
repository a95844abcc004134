"""The L2F paper's diagnostics of one run, at its checkpoint and at the snapshots before it."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import torch
from pydantic import Field

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.machine import check_memory
from metarl_l2f.common.settings import Count, NonNegative, Settings
from metarl_l2f.common.tensors import replaced
from metarl_l2f.diagnostics.geometry import Landscape, conflict, landscape
from metarl_l2f.diagnostics.plots import attenuation_figure, landscape_figure
from metarl_l2f.diagnostics.probes import Probe
from metarl_l2f.reporting.intervals import Estimate, estimate
from metarl_l2f.reporting.plots import save_figure
from metarl_l2f.reporting.tables import Table
from metarl_l2f.runs.checkpoints import Checkpoint, load_checkpoint
from metarl_l2f.runs.config import RunConfig
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.labels import caption_lines, describe_tasks, label_columns, labels

Diagnostics = dict[str, Any]

# Three copies in single precision and two in double.
BYTES_PER_GRADIENT_ENTRY = 28


class DiagnoseSettings(Settings):
    tasks: Annotated[Count, Field(ge=2, le=2000)] = 20
    """Held-out tasks behind every measure."""
    gammas: Annotated[tuple[NonNegative, ...], Field(max_length=100)] = (0.2, 0.4, 0.6, 0.8, 1.0)
    """The manual γ tried on each layer; [] skips the sweep."""
    history: bool = True
    """Also measure the snapshots that training kept."""


def diagnose(
    probe: Probe,
    checkpoint: Checkpoint[Any],
    config: RunConfig,
    settings: DiagnoseSettings,
    announce: Callable[[str], object],
) -> Diagnostics:
    state = probe.state(checkpoint)
    weights = list(state["initial"].values())
    needed = BYTES_PER_GRADIENT_ENTRY * settings.tasks * sum(weight.numel() for weight in weights)
    check_memory(weights[0].device, 0, needed, "Keeping each task's gradient", "diagnose.tasks")

    history = []
    for one in [*(_snapshots_before(checkpoint) if settings.history else ()), checkpoint]:
        announce(f"Measuring iteration {one.progress.iteration}")
        history.append({"iteration": one.progress.iteration, **_measure(probe, probe.state(one))})

    sweep = {}
    for layer in history[-1]["conflict_by_layer"] if settings.gammas else ():
        announce(f"Attenuating {layer}")
        scaled = [
            {f"initial.{layer}": gamma * state["initial"][layer]} for gamma in settings.gammas
        ]
        scores = [probe.scores(replaced(state, one)) for one in scaled]
        sweep[layer] = [estimate(values).plain() for values in scores]
    about = labels(checkpoint, config, probe.origin(), probe.distribution(checkpoint))
    title = f"{config.algo.name} on {config.subject_label}, {describe_tasks(about, settings.tasks)}"
    return about | {
        "subject": config.subject_label,
        "metric": probe.metric,
        "caption": "\n".join([title, *caption_lines(about)]),
        "history": history,
        "sweep": {"gammas": list(settings.gammas), "layers": sweep},
    }


def write_diagnostics(diagnostics: Diagnostics, folder: Path) -> list[Path]:
    texts = {
        f"{name}.csv": Table([row | label_columns(diagnostics) for row in rows]).csv()
        for name, rows in _tables(diagnostics).items()
        if rows
    }
    texts["diagnostics.json"] = json.dumps(diagnostics, indent=1) + "\n"
    for name, text in texts.items():
        write_atomically(folder / name, text)
    figures = {"attenuation.png": attenuation_figure, "landscape.png": landscape_figure}
    for name, draw in figures.items():
        save_figure(draw(diagnostics), folder / name)
    return [folder / name for name in (*figures, *texts)]


def layer_table(diagnostics: Diagnostics) -> Table:
    last = diagnostics["history"][-1]
    rows = []
    for layer, angle in last["conflict_by_layer"].items():
        rows.append({"layer": layer, "conflict, radians": f"{angle:.3f}"})
        if gammas := last["gamma"].get(layer):
            rows[-1]["γ, lowest to highest"] = f"{min(gammas):.3f} to {max(gammas):.3f}"
    return Table(rows)


def _snapshots_before(checkpoint: Checkpoint[Any]) -> Iterator[Checkpoint[Any]]:
    for file in checkpoint.folder.snapshot_files():
        snapshot = load_checkpoint(type(checkpoint.config), file)
        if snapshot.progress.iteration < checkpoint.progress.iteration:
            yield snapshot


def _measure(probe: Probe, state: Any) -> dict[str, Any]:
    gradients, gammas, landscapes = [], [], []
    for observation in probe.observe(state):
        gradients.append(observation.outer_gradients)
        gammas += [] if observation.gamma is None else [observation.gamma]
        landscapes += [torch.stack(landscape(step)) for step in observation.steps]
    by_layer = {name: torch.cat([part[name] for part in gradients]) for name in gradients[0]}
    if not all(gradient.isfinite().all() for gradient in by_layer.values()):
        raise UserError("Adaptation diverges on these tasks. Lower algo.inner_rate.")
    means = torch.cat(landscapes, dim=1).mean(1).tolist()
    return {
        "conflict_by_layer": {name: float(conflict([g]).mean()) for name, g in by_layer.items()},
        "conflict_by_task": conflict(list(by_layer.values())).tolist(),
        "gamma": dict(zip(by_layer, torch.cat(gammas).T.tolist(), strict=True)) if gammas else {},
        "landscape": dict(zip(Landscape._fields, means, strict=True)),
    }


def _tables(diagnostics: Diagnostics) -> dict[str, list[dict[str, Any]]]:
    history, sweep = diagnostics["history"], diagnostics["sweep"]
    return {
        "conflict_by_layer": [
            {"iteration": one["iteration"], "layer": layer, "radians": angle}
            for one in history
            for layer, angle in one["conflict_by_layer"].items()
        ],
        "conflict_by_task": [
            {"iteration": one["iteration"], "task": task, "radians": angle}
            for one in history
            for task, angle in enumerate(one["conflict_by_task"])
        ],
        "gamma": [
            {"iteration": one["iteration"], "layer": layer, "task": task, "gamma": gamma}
            for one in history
            for layer, gammas in one["gamma"].items()
            for task, gamma in enumerate(gammas)
        ],
        "landscape": [{"iteration": one["iteration"], **one["landscape"]} for one in history],
        "sweep": [
            {"layer": layer, "gamma": gamma} | Estimate.read(score).columns()
            for layer, scores in sweep["layers"].items()
            for gamma, score in zip(sweep["gammas"], scores, strict=True)
        ],
    }
