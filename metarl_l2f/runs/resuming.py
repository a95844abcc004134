"""Whether a run starts, continues or is refused."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from metarl_l2f.common.errors import UserError
from metarl_l2f.runs import trust
from metarl_l2f.runs.checkpoints import Checkpoint, ConfigT, load_checkpoint
from metarl_l2f.runs.config import RunConfig
from metarl_l2f.runs.folder import RunFolder, new_folder
from metarl_l2f.runs.metrics import check_loggers
from metarl_l2f.runs.origin import Origin


def check_request(config: ConfigT) -> Checkpoint[ConfigT] | None:
    """The checks that need no environment or data. Gives the checkpoint to continue, if any."""
    check_loggers(config.log)
    train, name = config.train, config.eval.checkpoint
    never_validates = not 0 < train.validate_every <= train.iterations
    if name in ("best_validation", "ensemble") and never_validates:
        raise UserError(
            f"eval.checkpoint={name}, but this run never validates. Set "
            f"train.validate_every between 1 and train.iterations ({train.iterations}), "
            "or eval.checkpoint=last."
        )
    if config.out:
        return starting_point(config, RunFolder(Path(config.out).expanduser()))
    if config.resume:
        raise UserError("resume needs the run's folder. Add out=DIR.")
    return None


def origin_from_here(checkpoint: Checkpoint[Any] | None, config: RunConfig, now: Origin) -> Origin:
    """What the run's next checkpoints record. Refuses to continue one on other code or data."""
    if checkpoint is None:
        return now
    return checkpoint.origin.continued(
        now, checkpoint.progress.iteration, config.resume == "anyway"
    )


@contextmanager
def claimed_folder(config: RunConfig) -> Iterator[RunFolder]:
    """The folder that `out` names, or a new one, locked for this process."""
    trust.remember(config.user_code().values())
    path = Path(config.out or new_folder(config.subject_name, config.algo.name))
    folder = RunFolder(path.expanduser())
    with folder.locked():
        yield folder


def starting_point(config: ConfigT, folder: RunFolder) -> Checkpoint[ConfigT] | None:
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
    checkpoint = load_checkpoint(type(config), folder.path, "last")
    refuse_conflicts(checkpoint, config.plain())
    if config.train.iterations < checkpoint.progress.iteration:
        raise UserError(
            f"train.iterations={config.train.iterations}, but the run in {folder.path} has done "
            f"{checkpoint.progress.iteration}. Ask for at least that many."
        )
    return checkpoint


def refuse_conflicts(checkpoint: Checkpoint[Any], settings: Mapping[str, Any]) -> None:
    stored, conflicts = checkpoint.config, checkpoint.config.conflicts(settings)
    # Another environment, task or method changes many keys, and its name says it all.
    names = (f"{stored.subject}.name", "algo.name")
    named = {key: conflicts[key] for key in names if key in conflicts}
    if conflicts:
        lines = [
            f"  {key.removesuffix('.name')}={new}, but the run has {old}"
            for key, (old, new) in (named or conflicts).items()
        ]
        raise UserError(
            f"Cannot resume {checkpoint.folder.path} with other settings:\n"
            + "\n".join(lines)
            + "\nLeave these out, or start a new run with another out."
        )
