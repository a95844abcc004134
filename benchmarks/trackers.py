"""The tracking results.

    python benchmarks/trackers.py tuning --data CLASS_FOLDERS
    python benchmarks/trackers.py scores --data OTB_SEQUENCES
    python benchmarks/trackers.py seeds --data OTB_SEQUENCES

`tuning` makes up videos from pictures. `scores` leaves each real sequence out of meta-training in
turn, and scores it. `seeds` repeats that for MetaCREST on the sequence where its variants differ.
Each writes results/tracking/NAME.md, and continues if it was stopped.
"""

import argparse
import io
import json
from collections.abc import Sequence
from contextlib import redirect_stderr
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from made_up_videos import write_videos

from metarl_l2f.cli.main import main as command
from metarl_l2f.common.errors import UserError
from metarl_l2f.config.studies import plan_trials
from metarl_l2f.experiments.studies.plan import Study
from metarl_l2f.experiments.studies.running import run_trials
from metarl_l2f.reporting.intervals import estimate
from metarl_l2f.reporting.tables import Table
from metarl_l2f.runs.files import slug
from metarl_l2f.tracking.results import STILL, write_plots
from metarl_l2f.tracking.scoring import Curves
from metarl_l2f.tracking.sequences import find_sequences

OUT, RUNS = Path(__file__).parents[1] / "results/tracking", Path("runs/tracking")
VARIANTS = ("", "_l2f", "_dropgrad", "_dropgrad_l2f")
UPDATE_RATES = {"metacrest": (1e-4, 3e-4, 1e-3), "metasdnet": (0.003, 0.01, 0.03)}
# Of the first frame's steps. A meta-trained tracker learns its own, starting from the highest.
FIRST_RATES = {"metacrest": (0.003, 0.01, 0.03), "metasdnet": (0.03, 0.1, 0.3)}
# The best in tuning.md without meta-training. The best with it are the trackers' defaults.
UNTRAINED_RATES = {"metacrest": 1e-3, "metasdnet": 0.003}
MANY_STEPS_RATES = {"metacrest": 0.01, "metasdnet": 0.3}
# Three targets are learned long before the default 1,000 iterations end.
TRAINING = {"train.iterations": 200, "train.decay_iterations": 200, "workers": 1}
DISPUTED, SEEDS = "KiteSurf", range(1, 6)
UNTRAINED = ["track.meta_trained=false"]
MANY_STEPS = [*UNTRAINED, "eval.steps=30", "eval.backtrack=false"]

Scores = dict[str, Any]


def tuning(data: Path) -> str:
    root = RUNS / "made_up"
    write_videos(root, sorted(data.rglob("*.png")), count=7)
    held_out = [f"made_up{number}" for number in range(3, 7)]

    def row(algo: str, words: Sequence[str], key: str, rates: Sequence[float]) -> dict[str, str]:
        run = _trained(algo, root, held_out)
        cells = {"algo": algo, "keys": " ".join(words), "varied": key}
        for name, rate in zip(("lower", "middle", "higher"), rates, strict=True):
            found = [_tracked(run, root / one, [*words, f"{key}={rate}"]) for one in held_out]
            cells[name] = f"{rate}: {fmean(one['success'] for one in found):.3f}"
        return cells

    rows = []
    for algo, rates in UPDATE_RATES.items():
        rows += [row(algo, words, "track.update_rate", rates) for words in ([], MANY_STEPS)]
        online = f"track.update_rate={UNTRAINED_RATES[algo]}"
        rows.append(row(algo, [*MANY_STEPS, online], "algo.inner_rate", FIRST_RATES[algo]))
    return f"Success on four made-up videos.\n\n{Table(rows).markdown()}"


def scores(data: Path) -> str:
    folders = {one.name: one.box_file.parent for one in find_sequences(data)}

    def left_out(algo: str, words: Sequence[str] = ()) -> list[Scores]:
        return [_tracked(_trained(algo, data, [one]), folders[one], words) for one in folders]

    found: dict[str, list[Scores]] = {}
    for algo in UPDATE_RATES:
        found |= {algo + variant: left_out(algo + variant) for variant in VARIANTS}
        rate = f"track.update_rate={UNTRAINED_RATES[algo]}"
        found[f"{algo}, not meta-trained"] = left_out(algo, [*UNTRAINED, rate])
        first = f"algo.inner_rate={MANY_STEPS_RATES[algo]}"
        found[f"{algo}, not meta-trained, 30 steps"] = left_out(algo, [*MANY_STEPS, rate, first])
    rows = [_row(label, own, [*folders]) for label, own in found.items()]
    rows.append(_row(STILL, [one["still"] for one in found["metacrest"]], [*folders]))
    curves = {
        label: Curves.mean([Curves(*map(np.array, one["curves"].values())) for one in own])
        for label, own in found.items()
        if "dropgrad" not in label and not label.endswith("trained") and all(own)
    }
    write_plots(curves, f"{len(folders)} sequences, each left out of meta-training", OUT)
    return f"Intervals are 95% across sequences, from one seed.\n\n{Table(rows).markdown()}"


def seeds(data: Path) -> str:
    (video,) = [one.box_file.parent for one in find_sequences(data) if one.name == DISPUTED]
    rows = []
    for algo in ("metacrest", "metacrest_l2f"):
        found = [_tracked(_trained(algo, data, [DISPUTED], seed), video, ()) for seed in SEEDS]
        own = {f"seed {seed}": one["success"] for seed, one in zip(SEEDS, found, strict=True)}
        cells = {name: f"{success:.3f}" for name, success in own.items()}
        rows.append({"tracker": algo, "mean": estimate([*own.values()]).within(0, 1)} | cells)
    return f"Success on {DISPUTED}, with 95% intervals across seeds.\n\n{Table(rows).markdown()}"


def _trained(algo: str, root: Path, held_out: list[str], seed: int = 1) -> Path:
    settings = {"task.root": str(root), "task.test": held_out, "eval.tasks": 10} | TRAINING
    method = {"algo": algo, "seed": seed}
    study = {"tasks": ["videos"], "settings": settings, "methods": {algo: method}}
    (trial,) = plan_trials(Study.parse(study))
    if not (RUNS / trial.name / "eval/scores.json").exists():
        ((_, outcome),) = run_trials([trial], RUNS, jobs=1, address=None)
        if isinstance(outcome, UserError):
            raise outcome
    return RUNS / trial.name


def _tracked(run: Path, video: Path, words: Sequence[str]) -> Scores:
    """Empty if the tracker diverges."""
    out = run / "tracks" / slug("_".join(words) or "default")
    file = out / video.name / "scores.json"
    keys = [f"run={run}", f"video={video}", f"out={out}", "track.video=false", *words]
    with redirect_stderr(io.StringIO()) as errors:
        if not file.exists() and command(["track", *keys]):
            if "diverged" in errors.getvalue():
                return {}
            raise SystemExit(errors.getvalue())
    return json.loads(file.read_bytes())


def _row(label: str, found: Sequence[Scores], names: Sequence[str]) -> dict[str, Any]:
    row: dict[str, Any] = {"tracker": label}
    for key in ("success", "precision"):
        row[key] = estimate([one[key] for one in found]).within(0, 1) if all(found) else "diverged"
    for name, one in zip(names, found, strict=True):
        row[name] = f"{one['success']:.3f}" if one else "diverged"
    if label != STILL and all(found):
        seconds = sum(one["frames"] / one["frames_per_second"] for one in found)
        row["frames a second"] = f"{sum(one['frames'] for one in found) / seconds:.1f}"
    return row


if __name__ == "__main__":
    studies = {"tuning": tuning, "scores": scores, "seeds": seeds}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=list(studies))
    parser.add_argument("--data", type=Path, required=True)
    flags = parser.parse_args()
    (OUT / f"{flags.study}.md").write_text(studies[flags.study](flags.data), encoding="utf-8")
