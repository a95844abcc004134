"""The training loop of every kind of run: iterate, validate, log and save."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic

from metarl_l2f.common.tensors import Tree
from metarl_l2f.runs.checkpoints import (
    Checkpoint,
    CheckpointWriter,
    ConfigT,
    Progress,
    load_checkpoint,
)
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.runs.metrics import Row, open_metrics
from metarl_l2f.runs.origin import Origin
from metarl_l2f.runs.outputs import Place
from metarl_l2f.runs.resuming import origin_from_here, starting_point

log = logging.getLogger(__name__)


class Training(ABC, Generic[ConfigT]):
    """A run in a folder that this process has locked."""

    validation_key: str
    higher_is_better = True
    save_seconds, save_spacing = 0.0, 0
    """Saves are at least this many seconds apart, and this many times their own duration."""

    def __init__(self, config: ConfigT, folder: RunFolder, origin: Origin, untrained: Tree) -> None:
        self.config, self.folder = config, folder
        checkpoint = starting_point(config, folder)
        self._state = self._restored(untrained, checkpoint) if checkpoint else untrained
        self.progress = checkpoint.progress if checkpoint else Progress()
        self._origin = origin_from_here(checkpoint, config, origin)
        self._save = CheckpointWriter(folder, config, self._origin).save
        # The checkpoint comes first, so a folder with any other file in it can be resumed.
        self._save_last(self.progress)
        if not checkpoint and config.keeps_snapshot(0):
            self._save("snapshot", self.progress, self._weights())
        self._settings = config.plain() | {"out": str(folder.path)}
        folder.record_start(self._settings, self.progress.iteration)

    def run(self, callback: Callable[[list[Row]], object] = lambda rows: None) -> None:
        """`callback` gets the rows since its last call, once they are saved."""
        done, config = self.progress.iteration, self.config
        rows, due = [], time.monotonic() + self.save_seconds
        with open_metrics(self.folder, done, config.log, self._settings) as write:
            for iteration in range(done + 1, config.train.iterations + 1):
                if config.has_stalled(iteration - 1, best := self.progress.best_validation_at):
                    log.info(
                        f"Stopping, since nothing has beaten iteration {best} on validation. "
                        "To train on, resume with train.patience=null."
                    )
                    break
                previous = self._state
                self._state, row = self._iterate(iteration)
                if validates := config.validates_at(iteration):
                    start = time.perf_counter()
                    row |= self._validate() | {"validation_s": time.perf_counter() - start}
                rows.append(row)
                is_kept = validates or config.keeps_snapshot(iteration)
                if is_kept or iteration == config.train.iterations or time.monotonic() >= due:
                    start = time.monotonic()
                    write(rows)
                    self._advance(previous, row)
                    pause = max(self.save_seconds, self.save_spacing * (time.monotonic() - start))
                    callback(rows)
                    rows, due = [], time.monotonic() + pause

    def evaluate(self) -> dict[str, Any]:
        chosen = load_checkpoint(type(self.config), self.folder.path, self.config.eval.checkpoint)
        return self._write_evaluation(chosen, Place(self.folder.path / "eval", "eval"))

    def _advance(self, previous: Tree, row: Row) -> None:
        """`last` is saved last: a run killed before that repeats these iterations and saves."""
        counts = {key: row[key] for key in ("iteration", "env_steps") if key in row}
        is_scored = self.config.ends_between_validations(row["iteration"])
        beats_best = is_scored and self._beats_best(self._validate())
        after = self.progress.model_copy(update=counts | {"beats_best": beats_best})
        after = self._save_others(previous, row, after)
        if self._beats_best(row):
            after = after.model_copy(
                update={
                    "best_validation": row[self.validation_key],
                    "best_validation_at": after.iteration,
                }
            )
            self._save("best_validation", after, self._weights())
        if self.config.keeps_snapshot(after.iteration):
            self._save("snapshot", after, self._weights())
        self._save_last(after)
        self.progress = after

    def _save_last(self, progress: Progress) -> None:
        """All that resuming needs. `self.progress` is still that of the last save."""
        self._save("last", progress, self._state)

    def _beats_best(self, row: Row) -> bool:
        score, best = row.get(self.validation_key), self.progress.best_validation
        if score is None or best is None:
            return score is not None
        return score > best if self.higher_is_better else score < best

    def _weights(self) -> Tree:
        """What the checkpoints other than `last` keep of the state."""
        return self._state

    @abstractmethod
    def _restored(self, untrained: Tree, checkpoint: Checkpoint[ConfigT]) -> Tree: ...

    @abstractmethod
    def _iterate(self, iteration: int) -> tuple[Tree, Row]: ...

    @abstractmethod
    def _validate(self) -> Row: ...

    @abstractmethod
    def _save_others(self, previous: Tree, row: Row, progress: Progress) -> Progress:
        """Write the checkpoints that only this kind of run has."""

    @abstractmethod
    def _write_evaluation(
        self, checkpoint: Checkpoint[ConfigT], place: Place
    ) -> dict[str, Any]: ...
