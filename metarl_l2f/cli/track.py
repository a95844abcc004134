"""Follow a target through a video, or score a tracker on sequences that have true boxes."""

from pathlib import Path
from typing import Any

from metarl_l2f.cli import usage
from metarl_l2f.cli.arguments import parse_one, pop_section
from metarl_l2f.cli.configure import stored_run
from metarl_l2f.cli.display import counter, show_table
from metarl_l2f.cli.kinds import SUPERVISED
from metarl_l2f.errors import UserError
from metarl_l2f.reporting.tables import Table
from metarl_l2f.settings import Settings
from metarl_l2f.tracking.clips import find_clips
from metarl_l2f.tracking.config import TrackSettings
from metarl_l2f.tracking.following import open_tracker
from metarl_l2f.tracking.results import write_scores, write_track

KEYS = {
    "video=PATH": "A video file, a folder of frames, or a folder of OTB sequences.",
    "box=x,y,w,h": "The target in the first frame, unless a groundtruth_rect.txt gives it.",
    "eval.steps=1": "Adaptation steps on the first frame.",
    "algo.inner_rate=RATE": "Their rate, with track.meta_trained=false. Otherwise it is learned.",
    "task.backbone=DIR": "Where the run's backbone is now.",
}


class _Keys(Settings):
    track: TrackSettings = TrackSettings()


def main(arguments: list[str]) -> int:
    parser = usage.Parser("track", __doc__)
    keys = usage.STORED_RUN_KEYS | KEYS | dict(usage.key_entries(_Keys()))
    parser.epilog = usage.section("keys", keys)
    choices = parse_one(parser.parse_intermixed_args(arguments).words)
    if "video" not in choices:
        raise UserError(f"Add video=PATH. {KEYS['video=PATH']}")
    video, box = Path(choices.pop("video")).expanduser(), choices.pop("box", None)
    settings = pop_section(choices, _Keys).track
    saved, config = stored_run(SUPERVISED, choices)
    clips = find_clips(video, box)

    out = Path(config.out or saved.folder.path / "tracks").expanduser()
    if not (settings.meta_trained or config.out):
        out /= "untrained"
    folders = [out / (clip.name.strip(". ") or "video") for clip in clips]
    tracks = []
    with open_tracker(saved, config, settings) as follow:
        for clip, folder in zip(clips, folders, strict=True):
            folder.mkdir(parents=True, exist_ok=True)  # fails now, and not after the video
            with counter(f"Tracking in {clip.name}") as advance:
                track = follow(clip, advance)
            write_track(track, folder, settings.video)
            tracks.append(track)
            frames, speed = len(track.boxes), len(track.boxes) / track.seconds
            print(f"{clip.name}: {frames} frames at {speed:.1f} a second, in {folder}", flush=True)

    if any(clip.truth is not None for clip in clips):
        folder = out if len(clips) > 1 else folders[0]
        about = {
            "algo": config.algo.name,
            "checkpoint": saved.description,
            "steps": config.eval.steps,
            "track": settings.plain(),
        }
        show_table(Table(list(map(_shown, write_scores(tracks, about, folder)))))
        if seen := [track.clip.name for track in tracks if track.was_trained_on]:
            print(f"Warning: this run was meta-trained on {', '.join(seen)}.")
        print(f"Wrote scores.json, scores.csv, precision.png and success.png in {folder}")
    return 0


def _shown(row: dict[str, Any]) -> dict[str, str]:
    return {"sequence": row["sequence"]} | {
        key: f"{row[key]:.3f}" for key in ("precision", "success")
    }
