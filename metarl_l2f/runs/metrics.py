"""A row of metrics for each iteration: metrics.jsonl, TensorBoard and optionally W&B."""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

from metarl_l2f.common.errors import UserError
from metarl_l2f.runs.config import LogSettings
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.folder import RunFolder

log = logging.getLogger(__name__)

Row = dict[str, Any]


def read_metrics(path: Path) -> list[Row]:
    """All whole rows. A killed run may leave the last line cut off."""
    return [row for _, row in _lines(path) if row]


def learning_curve(
    rows: Sequence[Row], x: str, metric: str, size: int
) -> list[tuple[float, float]]:
    """The training score after adapting, as means of `size` consecutive rows."""
    spans = [rows[first : first + size] for first in range(0, len(rows), size)]
    return [(span[-1][x], fmean(row[f"{metric}_post"] for row in span)) for span in spans]


def _lines(path: Path) -> Iterator[tuple[bytes, Row | None]]:
    lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    for number, line in enumerate(lines, start=1):
        try:
            row = json.loads(line)
        except ValueError:
            row = None
        if isinstance(row, dict) and isinstance(row.get("iteration"), int):
            yield line, row
        elif line.strip() and line.endswith(b"\n"):
            raise UserError(
                f"Line {number} of {path} is not a row of metrics. Delete or repair it."
            )
        elif line.strip():
            log.warning(f"Line {number} of {path} is a half-written row, and is left out.")
            yield line, None


def _rewind(folder: RunFolder, iteration: int) -> None:
    """Move the rows that no checkpoint stands behind to a file of their own."""
    kept, dropped = [], []
    for line, row in _lines(folder.metrics_file):
        if row and row["iteration"] <= iteration:
            kept.append(json.dumps(row) + "\n")
        else:
            dropped.append(line.rstrip() + b"\n")
    if dropped:
        with (aside := folder.path / "metrics.dropped.jsonl").open("ab") as file:
            file.writelines(dropped)
        log.info(f"{len(dropped)} row(s) of metrics past iteration {iteration} moved to {aside}")
    write_atomically(folder.metrics_file, "".join(kept))


def check_loggers(settings: LogSettings) -> None:
    if settings.wandb and not find_spec("wandb"):
        raise UserError("log.wandb=true needs wandb. In the checkout, run: pip install '.[wandb]'")


@contextmanager
def open_metrics(
    folder: RunFolder, iteration: int, settings: LogSettings, config: Mapping[str, Any]
) -> Iterator[Callable[[Sequence[Row]], None]]:
    """A function that logs the rows after `iteration`, of which the dashboards get the last."""
    from torch.utils.tensorboard import SummaryWriter  # slow to import, and only training needs it

    _rewind(folder, iteration)
    with ExitStack() as stack:
        file = stack.enter_context(folder.metrics_file.open("a", encoding="utf-8"))
        # Absolute, since TensorBoard reads a relative path with a colon as a URL.
        board = stack.enter_context(SummaryWriter(folder.path.resolve(), purge_step=iteration + 1))
        remote = (
            stack.enter_context(_wandb_run(folder, settings, config)) if settings.wandb else None
        )

        def write(rows: Sequence[Row]) -> None:
            file.writelines(json.dumps(row) + "\n" for row in rows)
            file.flush()
            os.fsync(file.fileno())
            row = rows[-1]
            numbers = {name: value for name, value in row.items() if isinstance(value, int | float)}
            for name, value in numbers.items():
                board.add_scalar(name, value, row["iteration"])
            board.flush()
            if remote:
                remote.log(numbers, step=row["iteration"])

        yield write


def _wandb_run(folder: RunFolder, settings: LogSettings, config: Mapping[str, Any]) -> Any:
    import wandb

    # The first start names the run, so that a resumed run continues the same one.
    first_start = (folder.path / "provenance.jsonl").read_bytes().partition(b"\n")[0]
    try:
        return wandb.init(
            project=settings.wandb_project,
            name=folder.path.name,
            id=hashlib.sha256(first_start + os.fsencode(folder.path.resolve())).hexdigest()[:16],
            resume="allow",
            dir=folder.path,
            config=dict(config),
        )
    except wandb.Error as error:
        raise UserError(
            f"Weights & Biases did not start: {error}\n"
            "Run `wandb login` or set WANDB_MODE=offline, and add resume=auto."
        ) from error
