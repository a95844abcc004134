"""Check the fifteen scenes of env=fs10_mujoco, and draw them.

    python benchmarks/fs10_scenes.py

In results/manipulation/, scenes.md gets the success of the scripted solver, of doing nothing and of
two random policies. scenes.png shows each task part of the way through its solution.
"""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from metarl_l2f.common.machine import allowed_cpus
from metarl_l2f.envs.family import Array, Task, TaskFamily
from metarl_l2f.envs.fs10.config import Fs10MujocoSettings
from metarl_l2f.envs.fs10.solvers import Solver
from metarl_l2f.envs.fs10.split import TEST_TASKS, TRAINING_TASKS, VARIATIONS
from metarl_l2f.reporting.tables import Table

PLACEMENTS = 500
SHAPE = (PLACEMENTS, 5)
COLUMNS = 5
# Of the solver's steps. Late enough to show what moves, and which way.
SHOWN_AT = 0.85

Policy = Callable[[Array], Array]


def policies(task: Task) -> dict[str, Policy]:
    rng = np.random.default_rng(1)
    return {
        "solver": Solver(task, PLACEMENTS),
        "doing nothing": lambda _: np.zeros(SHAPE),
        "uniform actions": lambda _: rng.uniform(-1, 1, SHAPE),
        "normal actions": lambda _: rng.standard_normal(SHAPE),
    }


def success(family: TaskFamily, task: Task, policy: Policy) -> float:
    observations = family.reset([task], PLACEMENTS, [np.random.default_rng(0)])
    for _ in range(family.info.horizon):
        step = family.step(policy(observations[0])[None])
        observations = step.observations
    return float(step.terminated.mean())


def task_scores(family: TaskFamily, name: str) -> dict[str, float]:
    """For each policy, the mean over the task's variations."""
    tasks = [{"name": name, "variation": index} for index in range(VARIATIONS.get(name, 1))]
    scores = [{k: success(family, task, p) for k, p in policies(task).items()} for task in tasks]
    return mean_of(scores)


def mean_of(scores: list[dict[str, float]]) -> dict[str, float]:
    return {policy: float(np.mean([each[policy] for each in scores])) for policy in scores[0]}


def table(family: TaskFamily) -> Table:
    rows: dict[str, dict[str, float]] = {}
    for title, names in {"training": TRAINING_TASKS, "test": TEST_TASKS}.items():
        scores = {name: task_scores(family, name) for name in names}
        rows |= {f"all {title} tasks": mean_of(list(scores.values())), **scores}
    return Table([{"task": t} | {k: f"{v:.1%}" for k, v in row.items()} for t, row in rows.items()])


def picture(family: TaskFamily, name: str) -> Image.Image:
    task, frames = {"name": name}, []
    observations, solver = family.reset([task], 1, [np.random.default_rng(5)]), Solver(task, 1)
    for _ in range(family.info.horizon):
        step = family.step(solver(observations[0])[None])
        observations = step.observations
        frames.append(family.render())
        if step.terminated.item():
            break
    image = Image.fromarray(frames[int(SHOWN_AT * len(frames)) - 1])
    font = ImageFont.load_default(16)
    write = partial(ImageDraw.Draw(image).text, font=font, stroke_width=2, stroke_fill="white")
    write((image.width - 6, image.height - 6), name, "black", anchor="rd")
    return image


if __name__ == "__main__":
    here = Path(__file__).parents[1] / "results/manipulation"
    with closing(Fs10MujocoSettings().build(allowed_cpus())) as suite:
        tiles = [np.asarray(picture(suite, name)) for name in TRAINING_TASKS + TEST_TASKS]
        sheet = np.vstack([np.hstack(tiles[i : i + COLUMNS]) for i in range(0, 15, COLUMNS)])
        Image.fromarray(sheet).save(here / "scenes.png", optimize=True)
        (here / "scenes.md").write_text(table(suite).markdown(), encoding="utf-8")
