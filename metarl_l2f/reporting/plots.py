"""Figures. They are drawn without pyplot, so they need no display and leave no global state."""

import io
import itertools
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from metarl_l2f.reporting.intervals import Estimate
from metarl_l2f.runs.files import write_atomically

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
DASHES = ("-", "--", ":", "-.")
LEGEND_WIDTH, TALLEST_COLUMN = 28, 6
EPISODES_USED = "episodes used for each task"
# Past this ratio of the most episodes to the fewest, their axis is logarithmic.
LINEAR_RANGE = 30
styled = matplotlib.rc_context(
    {
        "text.parse_math": False,  # labels hold users' text
        "axes.spines.top": False,
        "axes.spines.right": False,
        "pdf.fonttype": 42,  # conferences refuse Type 3 fonts
        "axes.grid": True,
        "grid.alpha": 0.25,
        "axes.titlesize": 10,
        "figure.titlesize": 11,
    }
)


class Curve(NamedTuple):
    label: str
    x: Sequence[float]
    values: Sequence[Estimate]


class Fit(NamedTuple):
    x: NDArray[Any]
    truth: NDArray[Any]
    support: tuple[NDArray[Any], NDArray[Any]]
    curves: Mapping[str, NDArray[Any]]


class BeliefMap(NamedTuple):
    title: str
    places: NDArray[Any]
    """[row, column, 2] coordinates."""
    rewards: NDArray[Any]
    path: NDArray[Any]
    goal: Sequence[float]


@styled
def adaptation_figure(panels: Mapping[str, Sequence[Curve]], metric: str = "return") -> Figure:
    """Returns are against the episodes used, and supervised scores against steps."""
    axis = EPISODES_USED if metric in ("return", "regret", "success rate") else "adaptation steps"
    panels = {title: _with_levels(curves) for title, curves in panels.items()}
    figure = curves_figure(panels, axis, f"{metric}, with 95% interval")
    for axes, curves in zip(figure.axes, panels.values(), strict=True):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        used = sorted({x for curve in curves for x in curve.x if x})
        if used and used[-1] > LINEAR_RANGE * used[0]:
            axes.set_xscale("symlog", linthresh=used[0], linscale=0.3)
            ticks = [
                m * 10**e for e in range(7) for m in (1, 3) if used[0] <= m * 10**e <= used[-1]
            ]
            axes.set_xticks([0, *ticks], list(map(str, [0, *ticks])))
    return figure


def _with_levels(curves: Sequence[Curve]) -> list[Curve]:
    """A policy that never adapts, such as an oracle, is a level line across the others."""
    last = max(x for curve in curves for x in curve.x)
    return [
        one._replace(x=[0, last], values=one.values[:2]) if one.x[1:] and not any(one.x) else one
        for one in curves
    ]


@styled
def curves_figure(panels: Mapping[str, Sequence[Curve]], xlabel: str, ylabel: str) -> Figure:
    """A panel for each title. A label has the same colour and dashes in all of them."""
    labels = [*dict.fromkeys(curve.label for curves in panels.values() for curve in curves)]
    columns = 1 + (len(panels) > TALLEST_COLUMN)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(8 * columns, 3.6 * rows), layout="constrained")
    for place, (title, curves) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, columns, place)
        draw_curves(axes, curves, [labels.index(curve.label) for curve in curves])
        axes.set(title=wrapped(title, 75), xlabel=xlabel, ylabel=ylabel)
    return figure


@styled
def shares_figure(
    title: str, episodes: Sequence[int], shares: Mapping[str, Sequence[float]]
) -> Figure:
    """A shaded grid with a row for each label and a column for each adaptation step."""
    grid = np.array(list(shares.values()))
    rows, steps = grid.shape
    figure = Figure(figsize=(4 + 0.6 * min(steps, 20), 1 + 0.26 * rows), layout="constrained")
    figure.suptitle(wrapped(title, 70))
    axes = figure.subplots()
    axes.imshow(grid, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, step), share in np.ndenumerate(grid) if steps <= 20 else ():
        colour = "white" if share > 0.6 else "black"
        axes.text(step, row, f"{share:.0%}", ha="center", va="center", color=colour)
    axes.set_yticks(range(rows), list(shares))
    every = -(-steps // 20)
    axes.set_xticks(range(0, steps, every), list(map(str, episodes[::every])))
    axes.set_xlabel(EPISODES_USED)
    axes.grid(False)
    return figure


@styled
def fits_figure(title: str, fits: Sequence[Fit]) -> Figure:
    figure = Figure(figsize=(3.2 * len(fits), 3.6), layout="constrained")
    figure.suptitle(wrapped(title, 140))
    for axes, fit in zip(figure.subplots(1, len(fits), squeeze=False)[0], fits, strict=True):
        axes.plot(fit.x, fit.truth, color="black", linewidth=1, label="truth")
        for colour, (label, y) in zip(COLOURS, fit.curves.items(), strict=False):
            axes.plot(fit.x, y, color=colour, label=label)
        axes.plot(*fit.support, "^", color="black", label="support")
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    return figure


@styled
def paths_figure(
    title: str,
    goals: Sequence[Sequence[float]],
    paths: Mapping[tuple[int, int], tuple[str, Sequence[NDArray[Any]]]],
) -> Figure:
    """`paths` gives a label and some [time, 2] paths for each (task, step)."""
    steps = len(paths) // len(goals)
    figure = Figure(figsize=(3 * steps, 3 * len(goals) + 0.3), layout="constrained")
    figure.suptitle(wrapped(title, 35 * steps))
    grid = figure.subplots(len(goals), steps, squeeze=False, sharex="row", sharey="row")
    for (task, step), (label, episodes) in paths.items():
        axes = grid[task, step]
        for path in episodes:
            axes.plot(*path.T, color=COLOURS[0], alpha=0.4, linewidth=0.8)
        axes.plot(*episodes[0][0], "o", color="black", markersize=4)
        axes.plot(*goals[task], "*", color=COLOURS[1], markersize=14)
        axes.set(title=label, aspect="equal")
    return figure


@styled
def beliefs_figure(title: str, rows: Sequence[Sequence[BeliefMap]]) -> Figure:
    """A row of moments for each task."""
    columns = max(map(len, rows))
    figure = Figure(figsize=(1 + 2.1 * columns, 0.8 + 2.3 * len(rows)), layout="constrained")
    figure.suptitle(wrapped(title, 22 * columns))
    grid = figure.subplots(len(rows), columns, squeeze=False)
    rewards = np.array([one.rewards for row in rows for one in row])
    low, high = np.quantile(rewards, 0.05), rewards.max()
    colours = Normalize(low, high, clip=True)
    for row, moments in zip(grid, rows, strict=True):
        for axes, one in zip(row, moments, strict=False):
            mesh = axes.pcolormesh(
                *np.moveaxis(one.places, -1, 0), one.rewards, norm=colours, cmap="Blues"
            )
            axes.plot(*one.path.T, color="black", linewidth=1)
            axes.plot(*one.path[-1], "o", color="black", markersize=5)
            axes.plot(*one.goal, "*", color=COLOURS[1], markersize=12)
            axes.set(title=one.title, aspect="equal", xticks=[], yticks=[])
    figure.colorbar(mesh, ax=grid, label="decoded reward", shrink=0.8)
    return figure


@styled
def routes_figure(rows: Mapping[str, Mapping[str, Sequence[tuple[Any, Any]]]]) -> Figure:
    """For each title and method, the goal and the [time, 2] path of each of a few tasks."""
    figure = Figure(figsize=(11, 3.1 * len(rows)), layout="constrained")
    subfigures = figure.subfigures(len(rows), squeeze=False)[:, 0]
    for row, (title, methods) in zip(subfigures, rows.items(), strict=True):
        row.suptitle(title)
        tasks = list(zip(*methods.values(), strict=True))
        grid = row.subplots(1, len(tasks), squeeze=False, sharex=True, sharey=True)[0]
        for axes, routes in zip(grid, tasks, strict=True):
            for colour, (_, path) in zip(itertools.cycle(COLOURS), routes):
                axes.plot(*np.transpose(path), color=colour, linewidth=1)
            goal, path = routes[0]
            axes.plot(*path[0], "o", color="black", markersize=4)
            axes.plot(*goal, "*", color="black", markersize=12)
            axes.set_aspect("equal")
        labels = [*methods, "start", "goal"]
        row.legend(list(grid[0].lines), labels, loc="outside right center", frameon=False)
    return figure


@styled
def save_figure(figure: Figure, path: Path) -> None:
    content = io.BytesIO()
    undated = {"CreationDate": None} if path.suffix == ".pdf" else None
    figure.savefig(content, format=path.suffix[1:], dpi=120, metadata=undated)
    write_atomically(path, content.getvalue())


def save_for_paper(figure: Figure, stem: Path) -> list[Path]:
    files = [stem.with_name(f"{stem.name}.{suffix}") for suffix in ("png", "pdf")]
    for file in files:
        save_figure(figure, file)
    return files


def draw_curves(axes: Axes, curves: Sequence[Curve], styles: Sequence[int] = ()) -> None:
    marker = "o" if all(len(curve.x) < 15 for curve in curves) else ""
    for style, curve in zip(styles or range(len(curves)), curves, strict=True):
        cycle, place = divmod(style, len(COLOURS))
        means = [value.mean for value in curve.values]
        bounds = np.array([value.interval or (value.mean,) * 2 for value in curve.values])
        dash = DASHES[cycle % len(DASHES)]
        axes.plot(curve.x, means, color=COLOURS[place], linestyle=dash, marker=marker)
        axes.fill_between(curve.x, *bounds.T, color=COLOURS[place], alpha=0.18, linewidth=0)
    # Beside the axes, where it can cover no line.
    labels = [wrapped(curve.label, LEGEND_WIDTH) for curve in curves]
    beside: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
    axes.legend(list(axes.lines), labels, frameon=False, fontsize=9, **beside)


def wrapped(text: str, width: int) -> str:
    return "\n".join(textwrap.fill(line, width) for line in text.splitlines())
