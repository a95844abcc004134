"""Whether a run starts, continues or is refused."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import Tensor

from metarl_l2f.errors import UserError
from metarl_l2f.runs import trust
from metarl_l2f.runs.config import RunConfig
from metarl_l2f.runs.folder import RunFolder, new_folder
from metarl_l2f.runs.metrics import check_loggers
from metarl_l2f.runs.origin import Origin
from metarl_l2f.runs.saved import Progress, Saved, SavedT, Saver


def check_request(kind: type[SavedT], config: RunConfig) -> SavedT | None:
    """The checks that need no environment or data. Gives the checkpoint to continue, if any."""
    check_loggers(config.log)
    train, checkpoint = config.train, config.eval.checkpoint
    never_validates = not 0 < train.validate_every <= train.iterations
    if checkpoint in ("best_validation", "ensemble") and never_validates:
        raise UserError(
            f"eval.checkpoint={checkpoint}, but this run never validates. Set "
            f"train.validate_every between 1 and train.iterations ({train.iterations}), "
            "or eval.checkpoint=last."
        )
    if config.out:
        return starting_point(kind, config, RunFolder(Path(config.out).expanduser()))
    if config.resume:
        raise UserError("resume needs the run's folder. Add out=DIR.")
    return None


def origin_from_here(saved: Saved[Any] | None, config: RunConfig, now: Origin) -> Origin:
    """What the run's next checkpoints record. Refuses to continue one on other code or data."""
    if saved is None:
        return now
    return saved.origin.continued(now, saved.progress.iteration, config.resume == "anyway")


@contextmanager
def claimed_folder(config: RunConfig) -> Iterator[RunFolder]:
    """The folder that `out` names, or a new one, locked for this process."""
    trust.remember(config.user_code().values())
    path = Path(config.out or new_folder(config.subject_name, config.algo.name))
    folder = RunFolder(path.expanduser())
    with folder.locked():
        yield folder


def starting_point(kind: type[SavedT], config: RunConfig, folder: RunFolder) -> SavedT | None:
    """The checkpoint to continue from, or None for a new run."""
    if folder.path.is_file():
        raise UserError(f"out={folder.path} is a file. Name a folder.")
    if not folder.is_taken:
        if config.resume in (True, "anyway"):
            raise UserError(
                f"There is no run to resume in {folder.path}. Check the path, or use "
                "resume=auto, which starts one."
            )
        return None
    if not config.resume:
        raise UserError(
            f"{folder.path} already holds a run. Add resume=true to continue it, "
            "or choose another out."
        )
    saved = kind.load(folder.path, "last")
    refuse_conflicts(saved, config.plain())
    if config.train.iterations < saved.progress.iteration:
        raise UserError(
            f"train.iterations={config.train.iterations}, but the run in {folder.path} has done "
            f"{saved.progress.iteration}. Ask for at least that many."
        )
    return saved


def record_start(
    saver: Saver, progress: Progress, resumable: dict[str, Tensor], untrained: dict[str, Tensor]
) -> dict[str, Any]:
    """Write what a folder holds before its next iteration. Gives the settings as recorded."""
    folder, config = saver.folder, saver.config
    is_new = not folder.is_taken
    # The checkpoint comes first, so a folder with any other file in it can be resumed.
    saver.save("last", progress, resumable)
    if is_new and config.keeps_snapshot(0):
        saver.save("snapshot", progress, untrained)
    settings = config.plain() | {"out": str(folder.path)}
    folder.record_start(settings, progress.iteration)
    return settings


def refuse_conflicts(saved: Saved[Any], settings: Mapping[str, Any]) -> None:
    stored, conflicts = saved.config, saved.config.conflicts(settings)
    # Another environment, task or method changes many keys, and its name says it all.
    names = (f"{stored.subject}.name", "algo.name")
    named = {key: conflicts[key] for key in names if key in conflicts}
    if conflicts:
        lines = [
            f"  {key.removesuffix('.name')}={new}, but the run has {old}"
            for key, (old, new) in (named or conflicts).items()
        ]
        raise UserError(
            f"Cannot resume {saved.folder.path} with other settings:\n"
            + "\n".join(lines)
            + "\nLeave these out, or start a new run with another out."
        )
