"""Finding the runs and evaluations that typed paths stand for."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from metarl_l2f.common.errors import UserError
from metarl_l2f.experiments.comparison.run_results import (
    NOTHING_READABLE,
    RlResult,
    RunResult,
    SupervisedResult,
)
from metarl_l2f.runs.checkpoint_files import read_checkpoint_file
from metarl_l2f.runs.checkpoints import subject_of
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.runs.outputs import EARLIER

KINDS: tuple[type[RunResult], ...] = RlResult, SupervisedResult
RUN_MARKS = ("provenance.jsonl", "metrics.jsonl", "checkpoints", "eval")


def read_runs(paths: Sequence[str | Path]) -> tuple[list[RunResult], list[str]]:
    """Each path is a run, an evaluation, or a folder above such. Also says what is left out."""
    found: dict[Path, Path] = {}
    evaluations: dict[Path, tuple[type[RunResult], Path]] = {}
    for typed in paths:
        path = Path(typed).expanduser()
        marked = {file.parent for name in RUN_MARKS for file in path.rglob(name)}
        below = sorted(one for one in marked if _looks_like_run(RunFolder(one)))
        lone = [] if below else _evaluations(path)
        if not (below or lone):
            problem = "holds no run" if path.exists() else "does not exist"
            raise UserError(
                f"{path} {problem}. Give the folders that training or evaluation wrote, "
                "or a CSV file."
            )
        found |= {run.resolve(): run for run in below}
        evaluations |= {file.resolve(): (kind, file) for kind, file in lone}

    runs: list[RunResult] = []
    warnings: list[str] = []
    for folder in map(RunFolder, found.values()):
        if kind := _kind_of(folder):
            runs += kind.read(folder, warnings)
            evaluations.pop(kind.results_file(folder).resolve(), None)
        else:
            warnings.append(f"{folder.path} is left out: {NOTHING_READABLE}")
    runs += [kind.of_evaluation(file) for kind, file in evaluations.values()]
    if paths and not runs:
        raise UserError("\n".join(["There is nothing to compare.", *warnings]))
    return runs, warnings


def _evaluations(path: Path) -> list[tuple[type[RunResult], Path]]:
    """The one that the path is or holds, or else all below it that nothing has displaced."""
    kinds = {f"{kind.results_name}.json": kind for kind in KINDS}
    files = [file for file in [path, *(path / name for name in kinds)] if file.is_file()] or sorted(
        file
        for name in kinds
        for file in path.rglob(name)
        if EARLIER not in file.relative_to(path).parts
    )
    return [(kinds[file.name], file) for file in files if file.name in kinds]


def _looks_like_run(folder: RunFolder) -> bool:
    files = [folder.metrics_file, folder.checkpoint_file(), folder.path / "provenance.jsonl"]
    return any(file.is_file() for file in [*files, *(kind.results_file(folder) for kind in KINDS)])


def _kind_of(folder: RunFolder) -> type[RunResult] | None:
    settings = None
    with suppress(UserError, OSError):
        settings = read_checkpoint_file(folder.checkpoint_file()).header["config"]
    evaluated = [kind for kind in KINDS if kind.results_file(folder).is_file()]
    if settings is None and not evaluated and folder.config_file.is_file():
        settings = folder.read_settings()
    if settings:
        return RlResult if subject_of(settings) == "env" else SupervisedResult
    return evaluated[0] if evaluated else None
