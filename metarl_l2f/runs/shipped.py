"""The trained checkpoints that come with the package, named as `run=shipped:NAME`."""

from pathlib import Path

from metarl_l2f.common.errors import UserError, suggestion

PREFIX = "shipped:"
FOLDER = Path(__file__).parents[1] / "shipped"


def located(run: str | Path) -> Path:
    """The folder or file that a user's `run` names."""
    if not (isinstance(run, str) and run.startswith(PREFIX)):
        return Path(run).expanduser()
    known = {f"{PREFIX}{file.stem}": file for file in FOLDER.glob("*.safetensors")}
    if run not in known:
        raise UserError(f"{run} is unknown. {suggestion(run, known)}")
    return known[run]
