"""Follow a target through a video, or score a tracker on sequences that have true boxes."""

from pathlib import Path
from typing import Any

from metarl_l2f.cli import usage
from metarl_l2f.cli.display import counter, show_table
from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import Settings
from metarl_l2f.config.choices import STEP_KEYS, Use, stored_run
from metarl_l2f.config.kinds import SUPERVISED
from metarl_l2f.config.overrides import parse_one, pop_section
from metarl_l2f.reporting.tables import Table
from metarl_l2f.runs.code import code_hashes
from metarl_l2f.runs.labels import caption_lines, labels, request
from metarl_l2f.runs.origin import UNRECORDED, Origin
from metarl_l2f.runs.outputs import Place, publishing, run_home
from metarl_l2f.tracking.clips import find_clips
from metarl_l2f.tracking.config import TrackSettings
from metarl_l2f.tracking.following import Track, open_tracker
from metarl_l2f.tracking.results import write_scores, write_track

KEYS = {
    "video=PATH": "A video file, a folder of frames, or a folder of OTB sequences.",
    "box=x,y,w,h": "The target in the first frame, unless a groundtruth_rect.txt gives it.",
    "eval.steps=1": "Adaptation steps on the first frame.",
    "algo.inner_rate=RATE": "Their rate, with track.meta_trained=false. Otherwise it is learned.",
    "task.backbone=DIR": "Where the run's backbone is now.",
}
USE = Use("tracking", ignores=("task", "eval", "model"), reads=("task.backbone", *STEP_KEYS))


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
    use = USE._replace(has_trained_weights=settings.meta_trained)
    checkpoint, config = stored_run(SUPERVISED, choices, use=use)
    clips, now = find_clips(video, box), Origin(code=code_hashes(config.code_sources()))
    about = labels(checkpoint, config, now) | {
        "steps": config.eval.steps,
        "track": settings.plain(),
    }
    if not settings.meta_trained:
        about["checkpoint"] = {"name": "before meta-training", "iteration": 0}

    out = Path(config.out or run_home(checkpoint) / "tracks").expanduser()
    if not (settings.meta_trained or config.out):
        out /= "untrained"
    folders = [out / (clip.name.strip(". ") or "video") for clip in clips]
    asked = [
        request(checkpoint, config, now, track=settings.plain(), clip=c.identity()) for c in clips
    ]
    tracks, rows = [], []
    with open_tracker(checkpoint, config, settings) as follow:
        for clip, folder, own in zip(clips, folders, asked, strict=True):
            with publishing(Place(folder, "track"), own) as staging:
                with counter(f"Tracking in {clip.name}") as advance:
                    track = follow(clip, advance)
                write_track(track, staging, settings.video)
                tracks.append(track)
                if len(clips) == 1 and clip.truth is not None:
                    rows = write_scores(tracks, _with_leaks(about, tracks), staging)
            frames, speed = len(track.boxes), len(track.boxes) / track.seconds
            print(f"{clip.name}: {frames} frames at {speed:.1f} a second, in {folder}", flush=True)

    if len(clips) > 1 and any(clip.truth is not None for clip in clips):
        folder = out
        with publishing(Place(out, "track-scores", bool(config.out)), asked) as staging:
            rows = write_scores(tracks, _with_leaks(about, tracks), staging)
    print(*caption_lines(_with_leaks(about, tracks)), sep="\n")
    if rows:
        show_table(Table(list(map(_shown, rows))))
        print(f"Wrote scores.json, scores.csv, precision.png and success.png in {folder}")
    return 0


def _with_leaks(about: dict[str, Any], tracks: list[Track]) -> dict[str, Any]:
    notes = list(about["notes"])
    if seen := [track.clip.name for track in tracks if track.was_trained_on]:
        notes.append(f"Warning: this run was meta-trained on {', '.join(seen)}.")
    if any(track.was_trained_on is None for track in tracks):
        notes.append(UNRECORDED.format("data", "whether it was trained on these videos"))
    return about | {"notes": notes}


def _shown(row: dict[str, Any]) -> dict[str, str]:
    return {"sequence": row["sequence"]} | {
        key: f"{row[key]:.3f}" for key in ("precision", "success")
    }
