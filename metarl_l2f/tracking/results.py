"""Tracks as users read them: boxes.csv, a video, and one-pass scores with their plots."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ImageDraw

from metarl_l2f.reporting.intervals import Estimate
from metarl_l2f.reporting.plots import COLOURS, Curve, curves_figure, save_figure
from metarl_l2f.reporting.tables import Table
from metarl_l2f.reporting.video import Frame, write_video
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.labels import caption_lines
from metarl_l2f.tracking.boxes import to_corner
from metarl_l2f.tracking.following import Track
from metarl_l2f.tracking.scoring import DISTANCES, OVERLAPS, Curves

STILL = "a box that never moves"


def write_track(track: Track, folder: Path, with_video: bool) -> None:
    rows = [dict(zip("xywh", box, strict=True)) for box in to_corner(track.boxes).round(2).tolist()]
    write_atomically(folder / "boxes.csv", Table(rows).csv())
    if with_video:
        write_video(folder / "video.mp4", _annotated(track), track.clip.frame_rate(), block=2)


def write_scores(
    tracks: Sequence[Track], about: dict[str, Any], folder: Path
) -> list[dict[str, Any]]:
    """Of the tracks that have true boxes. Gives a row for each, for their mean and for `STILL`."""
    scored = [(track, truth) for track in tracks if (truth := track.clip.truth) is not None]
    curves = [Curves.of(track.boxes, truth) for track, truth in scored]
    still = Curves.mean(
        [Curves.of(np.broadcast_to(t.clip.box, truth.shape), truth) for t, truth in scored]
    )
    sequences = [
        {"sequence": track.clip.name, **_scores(own), **_speed([track])}
        | {"trained_on": track.was_trained_on}
        for (track, _), own in zip(scored, curves, strict=True)
    ]
    overall = Curves.mean(curves)
    mean = _scores(overall) | _speed([track for track, _ in scored])
    content = about | mean | {"sequences": sequences, "still": _scores(still)}
    content["curves"] = {name: values.tolist() for name, values in overall._asdict().items()}
    rows = [*sequences, {"sequence": "mean", **mean}, {"sequence": STILL, **_scores(still)}]
    write_atomically(folder / "scores.json", json.dumps(content, indent=1) + "\n")
    write_atomically(folder / "scores.csv", Table(rows).csv())
    title = "\n".join([f"{len(scored)} sequence(s), one pass", *caption_lines(about)])
    write_plots({about["algo"]: overall, STILL: still}, title, folder)
    return rows


def write_plots(curves: Mapping[str, Curves], title: str, folder: Path) -> None:
    axes = {
        "precision": (DISTANCES, "by_distance", "distance between centres, pixels", "within it"),
        "success": (OVERLAPS, "by_overlap", "overlap", "above it"),
    }
    for score, (x, field, threshold, counted) in axes.items():
        lines = [
            Curve(
                f"{name}: {getattr(one, score):.3f}",
                x.tolist(),
                [Estimate(y, None) for y in getattr(one, field)],
            )
            for name, one in curves.items()
        ]
        figure = curves_figure(
            {f"{score}: {title}": lines}, threshold, f"share of frames {counted}"
        )
        save_figure(figure, folder / f"{score}.png")


def _scores(curves: Curves) -> dict[str, float]:
    return {"precision": curves.precision, "success": curves.success}


def _speed(tracks: Sequence[Track]) -> dict[str, float]:
    frames = sum(len(track.boxes) for track in tracks)
    return {"frames": frames, "frames_per_second": frames / sum(track.seconds for track in tracks)}


def _annotated(track: Track) -> Iterator[Frame]:
    """The tracker's box is orange, and the true one green."""
    drawn = {COLOURS[2]: track.clip.truth, COLOURS[1]: track.boxes}
    for index, frame in enumerate(track.clip.frames()):
        draw, thickness = ImageDraw.Draw(frame), math.ceil(max(frame.size) / 400)
        for colour, boxes in drawn.items():
            if boxes is not None and not np.isnan(boxes[index, 0]):
                x, y, width, height = to_corner(boxes[index])
                draw.rectangle((x, y, x + width, y + height), outline=colour, width=thickness)
        # H.264 needs even sides.
        padding = [(0, frame.height % 2), (0, frame.width % 2), (0, 0)]
        yield np.pad(np.asarray(frame), padding, mode="edge")
