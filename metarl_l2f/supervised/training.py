"""Training a supervised run."""

import json
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from metarl_l2f.adaptation.l2f import gamma_statistics
from metarl_l2f.common.streams import SPLITS
from metarl_l2f.common.tensors import flattened
from metarl_l2f.runs.checkpoints import Checkpoint, Progress, load_checkpoint
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.runs.metrics import Row
from metarl_l2f.runs.origin import DataRecord, Origin
from metarl_l2f.runs.outputs import Place
from metarl_l2f.runs.resuming import check_request, claimed_folder, origin_from_here
from metarl_l2f.runs.training import Training
from metarl_l2f.supervised.config import Config
from metarl_l2f.supervised.ensemble import Member, ensemble_tensors, members_of, with_candidate
from metarl_l2f.supervised.evaluation import blocks, score, validation_stream
from metarl_l2f.supervised.iteration import first_state, meta_iteration
from metarl_l2f.supervised.memory_use import check_evaluation_fits, check_training_fits
from metarl_l2f.supervised.results import Results, write_evaluation
from metarl_l2f.supervised.setup import BUILT_IN, Custom, Setup, open_setup
from metarl_l2f.supervised.state import State, restored

log = logging.getLogger(__name__)

GAMMA_TASKS = 20


class SupervisedTraining(Training[Config]):
    save_seconds, save_spacing = 2.0, 50  # an iteration can be far quicker than a save

    def __init__(self, setup: Setup, folder: RunFolder, untrained: State, now: Origin) -> None:
        self.setup, metric = setup, setup.tasks.shape.metric
        self.validation_key, self.higher_is_better = f"{metric}_validation", metric == "accuracy"
        super().__init__(setup.config, folder, now, untrained)
        if classes := self._origin.data and self._origin.data.classes:
            names = {split: [one.name for one in classes if one.split == split] for split in SPLITS}
            write_atomically(folder.path / "split.json", json.dumps(names, indent=1) + "\n")

    def _restored(self, untrained: State, checkpoint: Checkpoint[Config]) -> State:
        tensors = members_of(checkpoint)[0].tensors
        if "adam.mean" in tensors:
            return restored(untrained, tensors)
        if checkpoint.progress.iteration:
            log.warning(
                f"{checkpoint.path} has weights but no moments of Adam, as a snapshot does. They "
                "start afresh, so the run will not repeat the lost iterations exactly."
            )
        return restored(untrained | {"adam": {}}, tensors)

    def _iterate(self, iteration: int) -> tuple[State, Row]:
        return meta_iteration(self.setup, self._state, iteration)

    def _validate(self) -> Row:
        setup, state = self.setup, self._state
        stream, settings = validation_stream(setup), self.config.algo
        mean = float(score(setup, [state], stream, [settings.inner_steps]).mean())
        row = {self.validation_key: mean} if math.isfinite(mean) else {}
        if settings.attenuation != "none":
            few = stream._replace(tasks=min(GAMMA_TASKS, stream.tasks))
            gammas = [
                gamma
                for block in blocks(setup, few)
                for chunk in block
                if (gamma := setup.method.adapt(state, *chunk[:2]).gamma) is not None
            ]
            row |= gamma_statistics(torch.cat(gammas), list(state["initial"]))
        return row

    def _weights(self) -> State:
        return self._state | {"adam": {}}

    def _save_others(self, previous: State, row: Row, progress: Progress) -> Progress:
        if (
            self.config.train.ensemble > 1
            and (validated := row.get(self.validation_key)) is not None
        ):
            merit = validated if self.higher_is_better else -validated
            candidate = Member(merit, progress.iteration, flattened(self._weights()))
            file = self.folder.checkpoint_file("ensemble")
            members = members_of(load_checkpoint(Config, file)) if file.exists() else []
            members = with_candidate(members, candidate, self.config.train.ensemble)
            self._save("ensemble", progress, ensemble_tensors(members))
        return progress

    def _write_evaluation(self, checkpoint: Checkpoint[Config], place: Place) -> Results:
        return write_evaluation(self.setup, checkpoint, place)


@contextmanager
def open_training(config: Config, custom: Custom = BUILT_IN) -> Iterator[SupervisedTraining]:
    """Everything that can be refused is, before a folder is made or changed."""
    checkpoint = check_request(config)
    # A resumed run has its own weights, and works when those that it started from are gone.
    parent = (
        load_checkpoint(Config, config.model.start_from)
        if config.model.start_from and not checkpoint
        else None
    )
    with open_setup(
        config, custom, checkpoint.origin.data if checkpoint else _inherited(parent)
    ) as setup:
        check_training_fits(setup)
        if config.evaluates_after_training:
            check_evaluation_fits(setup)
        is_whole = parent is None or parent.origin.is_whole
        now = Origin(code=setup.code, data=setup.tasks.data().record, is_whole=is_whole)
        origin_from_here(checkpoint, config, now)
        for line in setup.tasks.data().summary:
            log.info(line)
        if config.evaluates_after_training:
            setup.tasks.check(config.eval.split, config.eval_queries)
        setup.tasks.check("train", config.task.query_count)
        if 0 < config.train.validate_every <= config.train.iterations:
            setup.tasks.check("validation", config.task.query_count)
        state = first_state(setup, members_of(parent)[0].tensors if parent else None)
        with claimed_folder(config) as folder:
            yield SupervisedTraining(setup, folder, state, now)


def _inherited(parent: Checkpoint[Config] | None) -> DataRecord | None:
    if parent and (data := parent.origin.data):
        return DataRecord(inherited=(*data.classes, *data.inherited))
    return None
