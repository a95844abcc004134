"""What a terminal shows: progress while training, and the table of returns."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from metarl_l2f.reporting.tables import Table
from metarl_l2f.rl.iteration import Metrics
from metarl_l2f.rl.results import Results, caption, terminal_table

# Wide enough that a table in a log file is never folded.
LOG_WIDTH = 400


@contextmanager
def progress(done: int, total: int) -> Iterator[Callable[[Metrics], None]]:
    """A function to call after each iteration: it moves a bar, or in a log prints a line."""
    console, start = Console(), time.monotonic()
    columns = (BarColumn(20), MofNCompleteColumn(), TextColumn("{task.description}", markup=False))
    bar = Progress(*columns, console=console, auto_refresh=False)
    task = bar.add_task("", total=total, completed=done)

    def show(row: Metrics) -> None:
        iteration = row["iteration"]
        left = (time.monotonic() - start) / (iteration - done) * (total - iteration)
        status = (
            f"return {row['return_pre']:.1f} before, {row['return_post']:.1f} after; "
            f"{timedelta(seconds=round(left))} left"
        )
        note = f"; update {row['note']}" if "note" in row else ""
        if note or not console.is_interactive:
            print(f"iteration {iteration}/{total}: {status}{note}", flush=True)
        bar.update(task, completed=iteration, description=status, refresh=console.is_interactive)

    if console.is_interactive:
        with bar:
            yield show
    else:
        yield show


def show_table(table: Table) -> None:
    console = Console()
    (console if console.is_terminal else Console(width=LOG_WIDTH)).print(table.rich())


def show_results(results: Results, folder: Path) -> None:
    print(f"\n{caption(results)}")
    show_table(terminal_table(results))
    print(f"Figure: {folder / 'returns.png'} (with returns.json and returns.csv)")
