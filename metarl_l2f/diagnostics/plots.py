"""Figures of diagnostics.json, in the form of the L2F paper's Figures 2 and 3."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from metarl_l2f.reporting.intervals import Estimate
from metarl_l2f.reporting.plots import COLOURS, Curve, draw_curves, styled, wrapped


@styled
def attenuation_figure(diagnostics: Mapping[str, Any]) -> Figure:
    history, sweep, last = diagnostics["history"], diagnostics["sweep"], diagnostics["history"][-1]
    figure = _titled(diagnostics, (13, 7.5))
    (by_layer, manual), (by_task, generated) = figure.subplots(2, 2)

    angles = {
        layer: [one["conflict_by_layer"][layer] for one in history]
        for layer in last["conflict_by_layer"]
    }
    _lines(by_layer, [one["iteration"] for one in history], angles)
    by_layer.set(title="Conflict at each layer", xlabel="iteration", ylabel="mean angle, radians")

    scores = {layer: [score["mean"] for score in own] for layer, own in sweep["layers"].items()}
    _lines(manual, sweep["gammas"], scores)
    manual.set(title="One layer attenuated by hand", xlabel="γ", ylabel=diagnostics["metric"])

    by_task.bar(range(len(last["conflict_by_task"])), last["conflict_by_task"], color=COLOURS[0])
    by_task.set(title="Conflict of each task", xlabel="task", ylabel="mean angle, radians")
    by_task.xaxis.set_major_locator(MaxNLocator(integer=True))

    for place, gammas in enumerate(last["gamma"].values()):
        across = place + np.linspace(-0.25, 0.25, len(gammas))
        generated.plot(across, gammas, ".", color=COLOURS[place % len(COLOURS)])
    generated.set_xticks(range(len(last["gamma"])), list(last["gamma"]), rotation=30, ha="right")
    generated.set(title="γ of each task" if last["gamma"] else "This method has no γ", ylabel="γ")
    return figure


@styled
def landscape_figure(diagnostics: Mapping[str, Any]) -> Figure:
    figure = _titled(diagnostics, (11, 3.6))
    history = diagnostics["history"]
    iterations = [one["iteration"] for one in history]
    panels = {
        "Support loss along a step": ("loss_low", "loss_high"),
        "Change of its gradient": ("gradient_change_low", "gradient_change_high"),
        "Effective β-smoothness": ("smoothness",),
    }
    for axes, (title, keys) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        bounds = [[one["landscape"][key] for one in history] for key in keys]
        for bound in bounds:
            axes.plot(iterations, bound, ".-", color=COLOURS[0], linewidth=1)
        axes.fill_between(iterations, bounds[0], bounds[-1], color=COLOURS[0], alpha=0.25)
        axes.set(title=title, xlabel="iteration")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    return figure


def _titled(diagnostics: Mapping[str, Any], size: tuple[float, float]) -> Figure:
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(wrapped(diagnostics["caption"], 125))
    return figure


def _lines(axes: Axes, x: list[float], values: Mapping[str, list[float]]) -> None:
    curves = [Curve(name, x, [Estimate(y, None) for y in ys]) for name, ys in values.items()]
    if curves:
        draw_curves(axes, curves)
