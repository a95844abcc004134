"""Where the commands that read a stored run write."""

from pathlib import Path
from typing import Any

from metarl_l2f.runs import shipped
from metarl_l2f.runs.config import RunConfig, is_among
from metarl_l2f.runs.files import slug
from metarl_l2f.runs.folder import DEFAULT_PARENT
from metarl_l2f.runs.saved import Saved
from metarl_l2f.settings import differences


def output_folder(saved: Saved[Any], config: RunConfig, name: str) -> Path:
    """`name` in the run's folder, or a subfolder for other tasks, so the main result stays."""
    if config.out:
        return Path(config.out).expanduser()
    changed = differences(saved.config.plain(), config.plain())
    words = [
        f"{key.removeprefix(f'{config.subject}.')}-{_short(new)}"
        for key, (_, new) in changed.items()
        if is_among(key, (config.subject, "algo", "model", "eval.split")) and new is not None
        if not is_among(key, config.machine_keys)
    ]
    folder = saved.folder.path
    if folder == shipped.FOLDER:  # an installed package is not written to
        folder = DEFAULT_PARENT / "shipped" / saved.path.stem
    return folder / name / slug("_".join(words))


def _short(value: object) -> object:
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
