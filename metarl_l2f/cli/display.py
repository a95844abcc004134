"""What a terminal shows: progress while training, and tables."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from metarl_l2f.reporting.tables import Table
from metarl_l2f.runs.metrics import Row

# Wide enough that a table in a log file is never folded.
LOG_WIDTH = 400


@contextmanager
def progress(done: int, total: int) -> Iterator[Callable[[Row, str], None]]:
    """A function of a row and its scores in words. It moves a bar, or in a log prints a line."""
    console, start = Console(), time.monotonic()
    columns = (BarColumn(20), MofNCompleteColumn(), TextColumn("{task.description}", markup=False))
    bar = Progress(*columns, console=console, auto_refresh=False)
    task = bar.add_task("", total=total, completed=done)

    def show(row: Row, scores: str) -> None:
        iteration = row["iteration"]
        left = (time.monotonic() - start) / (iteration - done) * (total - iteration)
        status = f"{scores}; {timedelta(seconds=round(left))} left"
        note = f"; update {row['note']}" if "note" in row else ""
        if note or not console.is_interactive:
            print(f"iteration {iteration}/{total}: {status}{note}", flush=True)
        bar.update(task, completed=iteration, description=status, refresh=console.is_interactive)

    if console.is_interactive:
        with bar:
            yield show
    else:
        yield show


@contextmanager
def counter(doing: str) -> Iterator[Callable[[int, int | None], None]]:
    """A function of the items done and their total, if known. Only a terminal shows them."""
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(20), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_interactive
    ) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def show_table(table: Table) -> None:
    console = Console()
    (console if console.is_terminal else Console(width=LOG_WIDTH)).print(table.rich())


def show_results(caption: str, table: Table, figure: Path) -> None:
    print(f"\n{caption}")
    show_table(table)
    print(f"Figure: {figure} (with {figure.stem}.json and {figure.stem}.csv)")
