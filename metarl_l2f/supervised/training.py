"""The training loop: iterate, validate, log and save."""

import json
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from metarl_l2f.adaptation.adam import Adam
from metarl_l2f.adaptation.attenuation import gamma_statistics
from metarl_l2f.adaptation.inner_loop import prefixed, section
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.runs.metrics import Row, open_metrics
from metarl_l2f.runs.origin import DataRecord, Origin
from metarl_l2f.runs.outputs import Place
from metarl_l2f.runs.resuming import (
    check_request,
    claimed_folder,
    origin_from_here,
    record_start,
    starting_point,
)
from metarl_l2f.runs.saved import Progress, Saver
from metarl_l2f.streams import SPLITS
from metarl_l2f.supervised.config import Config
from metarl_l2f.supervised.evaluation import blocks, score, validation_stream
from metarl_l2f.supervised.iteration import first_state, meta_iteration
from metarl_l2f.supervised.learner import BUILT_IN, Custom, Learner, open_learner
from metarl_l2f.supervised.memory import check_evaluation_fits, check_training_fits
from metarl_l2f.supervised.results import Results, write_evaluation
from metarl_l2f.supervised.saved import Member, Saved, ensemble_tensors, with_candidate
from metarl_l2f.supervised.state import State

log = logging.getLogger(__name__)

# An iteration can be far quicker than a save, so saves are at least this many seconds apart,
# and at least this many times their own duration.
SAVE_SECONDS, SAVE_SPACING = 2.0, 50
GAMMA_TASKS = 20


class Training:
    """A run in a folder that this process has locked."""

    def __init__(self, learner: Learner, folder: RunFolder, state: State, now: Origin) -> None:
        self.learner, self._config, self.folder = learner, learner.config, folder
        saved = starting_point(Saved, self._config, folder)
        origin = origin_from_here(saved, self._config, now)
        self._state, self.progress = state, Progress()
        self._adam: Adam | None = Adam.fresh(state.meta)
        if saved:
            self._state, self.progress = state.restored(saved.members()[0].tensors), saved.progress
            moments = {
                n: m.to(learner.pool.device) for n, m in section(saved.tensors, "adam.").items()
            }
            self._adam = Adam(**moments) if moments else None
            if not moments and self.progress.iteration:
                log.warning(
                    f"{saved.path} has weights but no moments of Adam, as a snapshot does. They "
                    "start afresh, so the run will not repeat the lost iterations exactly."
                )
        saver = Saver(folder, self._config, origin)
        self._save = saver.save
        self._settings = record_start(saver, self.progress, self._resumable(), state.tensors())
        if classes := origin.data and origin.data.classes:
            names = {split: [one.name for one in classes if one.split == split] for split in SPLITS}
            write_atomically(folder.path / "split.json", json.dumps(names, indent=1) + "\n")

    def run(self, callback: Callable[[list[Row]], object]) -> None:
        """`callback` gets the rows since its last call, once they are saved."""
        done, config, train = self.progress.iteration, self._config, self._config.train
        rows, due = [], time.monotonic() + SAVE_SECONDS
        with open_metrics(self.folder, done, config.log, self._settings) as write:
            for iteration in range(done + 1, train.iterations + 1):
                self._state, self._adam, row = meta_iteration(
                    self.learner, self._state, self._adam, iteration
                )
                validates = config.validates_at(iteration)
                rows.append(row | self._validate() if validates else row)
                is_kept = validates or config.keeps_snapshot(iteration)
                if is_kept or iteration == train.iterations or time.monotonic() > due:
                    start = time.monotonic()
                    write(rows)
                    self._advance(rows[-1])
                    pause = max(SAVE_SECONDS, SAVE_SPACING * (time.monotonic() - start))
                    callback(rows)
                    rows, due = [], time.monotonic() + pause

    def evaluate(self) -> Results:
        saved = Saved.load(self.folder.path, self._config.eval.checkpoint)
        return write_evaluation(self.learner, saved, Place(self.folder.path / "eval", "eval"))

    def _validate(self) -> Row:
        start, learner, state = time.perf_counter(), self.learner, self._state
        stream, inner = validation_stream(learner), learner.method.inner
        mean = float(score(learner, [state], stream, [inner.settings.inner_steps]).mean())
        row = {f"{learner.tasks.shape.metric}_validation": mean} if math.isfinite(mean) else {}
        if inner.settings.attenuation != "none":
            few = stream._replace(tasks=min(GAMMA_TASKS, stream.tasks))
            gammas = [
                gamma
                for block in blocks(learner, few)
                for chunk in block
                if (gamma := learner.method.adapt(state, *chunk[:2]).gamma) is not None
            ]
            row |= gamma_statistics(torch.cat(gammas), inner.layers(state.meta))
        return row | {"validation_s": time.perf_counter() - start}

    def _advance(self, row: Row) -> None:
        """`last` is saved last: a run killed before that repeats these iterations and saves."""
        after = self.progress.model_copy(
            update={"iteration": row["iteration"], "beats_best": False}
        )
        metric = self.learner.tasks.shape.metric
        key, sign = f"{metric}_validation", 1 if metric == "accuracy" else -1

        def beats(score: float | None) -> bool:
            best = self.progress.best_validation
            return score is not None and (best is None or sign * score > sign * best)

        if self._config.ends_between_validations(after.iteration):
            after = after.model_copy(update={"beats_best": beats(self._validate().get(key))})
        if (validated := row.get(key)) is not None:
            if beats(validated):
                after = after.model_copy(update={"best_validation": validated})
                self._save("best_validation", after, self._state.tensors())
            if self._config.train.ensemble > 1:
                self._offer(Member(sign * validated, after.iteration, self._state.tensors()), after)
        if self._config.keeps_snapshot(after.iteration):
            self._save("snapshot", after, self._state.tensors())
        self._save("last", after, self._resumable())
        self.progress = after

    def _offer(self, candidate: Member, progress: Progress) -> None:
        file = self.folder.checkpoint_file("ensemble")
        members = Saved.load(file).members() if file.exists() else []
        members = with_candidate(members, candidate, self._config.train.ensemble)
        self._save("ensemble", progress, ensemble_tensors(members))

    def _resumable(self) -> dict[str, Tensor]:
        return self._state.tensors() | prefixed("adam.", self._adam._asdict() if self._adam else {})


@contextmanager
def open_training(config: Config, custom: Custom = BUILT_IN) -> Iterator[Training]:
    """Everything that can be refused is, before a folder is made or changed."""
    saved = check_request(Saved, config)
    # A resumed run has its own weights, and works when those that it started from are gone.
    parent = Saved.load(config.model.start_from) if config.model.start_from and not saved else None
    with open_learner(
        config, custom, saved.origin.data if saved else _inherited(parent)
    ) as learner:
        check_training_fits(learner)
        if config.evaluates_after_training:
            check_evaluation_fits(learner)
        is_whole = parent is None or parent.origin.is_whole
        now = Origin(code=learner.code, data=learner.tasks.data().record, is_whole=is_whole)
        origin_from_here(saved, config, now)
        for line in learner.tasks.data().summary:
            log.info(line)
        if config.evaluates_after_training:
            learner.tasks.check(config.eval.split, config.eval_queries)
        learner.tasks.check("train", config.task.query_count)
        if 0 < config.train.validate_every <= config.train.iterations:
            learner.tasks.check("validation", config.task.query_count)
        state = first_state(learner, parent.members()[0].tensors if parent else None)
        with claimed_folder(config) as folder:
            yield Training(learner, folder, state, now)


def _inherited(parent: Saved | None) -> DataRecord | None:
    if parent and (data := parent.origin.data):
        return DataRecord(inherited=(*data.classes, *data.inherited))
    return None
