"""Whether a run starts, continues or is refused."""

from collections.abc import Mapping
from typing import Any

from metarl_l2f.errors import UserError
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.saved import MACHINE_KEYS, Saved
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.settings import differences

# None of these changes what an iteration computes.
FREE_ON_RESUME = (*MACHINE_KEYS, "train.iterations", "eval", "log")


def starting_point(config: Config, folder: RunFolder) -> Saved | None:
    """The checkpoint to continue from, or None for a new run."""
    if folder.path.is_file():
        raise UserError(f"out={folder.path} is a file. Name a folder.")
    if not folder.is_taken:
        if config.resume is True:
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
    saved = Saved.load(folder.path, "last")
    refuse_conflicts(saved, config.plain())
    if config.train.iterations < saved.progress.iteration:
        raise UserError(
            f"train.iterations={config.train.iterations}, but the run in {folder.path} has done "
            f"{saved.progress.iteration}. Ask for at least that many."
        )
    return saved


def refuse_conflicts(saved: Saved, settings: Mapping[str, Any]) -> None:
    conflicts = {
        key: values
        for key, values in differences(saved.config.plain(), settings).items()
        if key not in FREE_ON_RESUME and key.partition(".")[0] not in FREE_ON_RESUME
    }
    # Another environment or method changes many keys, and its name says it all.
    named = {key: conflicts[key] for key in ("env.name", "algo.name") if key in conflicts}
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
