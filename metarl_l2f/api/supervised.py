"""Few-shot regression and classification from Python. Settings are the command line's keys."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from metarl_l2f.api.stored_run import Choices, StoredRun
from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import flatten
from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import SUPERVISED
from metarl_l2f.runs.labels import warn_of_changed_code
from metarl_l2f.runs.metrics import Row
from metarl_l2f.supervised.config import Config
from metarl_l2f.supervised.evaluation import states_to_evaluate
from metarl_l2f.supervised.networks.custom import has_batch_norm
from metarl_l2f.supervised.predicting import Predictor, for_prediction
from metarl_l2f.supervised.results import evaluate_checkpoint
from metarl_l2f.supervised.setup import Custom, open_setup
from metarl_l2f.supervised.tasks.custom import Sampler, as_batch, as_examples, check_targets
from metarl_l2f.supervised.training import open_training


class SupervisedRun(StoredRun[Config]):
    """A trained run. Get one from `train_supervised` or `load_supervised`."""

    def __init__(self, choices: Choices, custom: Custom) -> None:
        super().__init__(SUPERVISED, choices)
        self._custom = custom

    def evaluate(self, settings: Choices | None = None) -> dict[str, Any]:
        """What `eval-supervised` with these keys would write to scores.json. No file changes."""
        checkpoint, config = self._with(settings)
        with open_setup(config, self._custom, checkpoint.origin.data) as setup:
            return evaluate_checkpoint(setup, checkpoint, states_to_evaluate(setup, checkpoint))

    def adapt(self, inputs: Any, targets: Any, steps: int | None = None) -> Callable[[Any], Tensor]:
        """A function from new inputs to values or logits, after adapting to these examples."""
        checkpoint, config = self._with(None if steps is None else {"eval.steps": steps})
        with open_setup(for_prediction(config), self._custom) as setup:
            shape = setup.tasks.shape
            warn_of_changed_code(checkpoint, setup.code)

            def checked(batch: Tensor) -> Tensor:
                if batch.shape[2:] != shape.inputs:
                    raise UserError(
                        f"The inputs have shape {tuple(batch.shape[1:])}. Give them as "
                        f"(examples, {', '.join(map(str, shape.inputs))}), as in training."
                    )
                is_token = self._custom.model is not None and not batch.is_floating_point()
                return batch if is_token else batch.to(torch.float32)

            x, y = as_examples(inputs, targets)
            check_targets(y, shape)
            predictor = Predictor(setup, states_to_evaluate(setup, checkpoint), checked(x), y)
        return lambda queries: predictor(checked(as_batch(queries)))


def train_supervised(
    settings: Choices | None = None,
    callback: Callable[[Row], object] | None = None,
    *,
    model: nn.Module | None = None,
    sampler: Sampler | None = None,
) -> SupervisedRun:
    """Do what `train-supervised` does, silently, optionally with your own model or tasks."""
    choices = dict(flatten(settings or {}))
    if sampler is not None and choices.setdefault("task", "custom") != "custom":
        raise UserError(f"Both task={choices['task']} and a sampler are given. Leave one out.")
    if model is not None:
        choices.setdefault("model.batch_norm", "transductive" if has_batch_norm(model) else "none")
        choices["model.backbone"] = "custom"
    config = training_config(SUPERVISED, choices)
    with open_training(config, Custom(model, sampler)) as training:
        training.run(lambda rows: list(map(callback, rows)) if callback else None)
        if config.evaluates_after_training:
            training.evaluate()
    machine = config.model_dump(include={"device", "workers", "gpu_tasks"})
    machine |= {key: choices[key] for key in ["task.cache"] if key in choices}
    return load_supervised(training.folder.path, machine, model=model, sampler=sampler)


def load_supervised(
    path: str | os.PathLike[str],
    settings: Choices | None = None,
    *,
    model: nn.Module | None = None,
    sampler: Sampler | None = None,
) -> SupervisedRun:
    """Open a run's folder or a checkpoint file. Give the model and sampler that training had."""
    choices = {**(settings or {}), "run": Path(path).expanduser().absolute()}
    return SupervisedRun(choices, Custom(model, sampler))
