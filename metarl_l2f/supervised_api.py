"""Few-shot regression and classification from Python. Settings are the command line's keys."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from metarl_l2f.cli.configure import stored_run, training_config
from metarl_l2f.cli.kinds import SUPERVISED
from metarl_l2f.errors import UserError
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.runs.labels import warn_of_changed_code
from metarl_l2f.runs.metrics import Row, read_metrics
from metarl_l2f.settings import flatten
from metarl_l2f.supervised.evaluation import states_to_evaluate
from metarl_l2f.supervised.learner import Custom, open_learner
from metarl_l2f.supervised.networks.custom import has_batch_norm
from metarl_l2f.supervised.predicting import Predictor, for_prediction
from metarl_l2f.supervised.results import evaluate_saved
from metarl_l2f.supervised.tasks.custom import Sampler, as_batch, as_examples, check_targets
from metarl_l2f.supervised.training import open_training

Choices = Mapping[str, Any]


class SupervisedRun:
    """A trained run. Get one from `train_supervised` or `load_supervised`."""

    def __init__(self, choices: Choices, custom: Custom) -> None:
        self._choices, self._custom = choices, custom
        saved, config = stored_run(SUPERVISED, choices)
        self.path: Path = saved.folder.path
        """The run's folder."""
        self.settings: dict[str, Any] = config.plain()
        """The resolved settings, nested as in config.yaml."""
        self.checkpoint: dict[str, Any] = saved.description
        """The `name` and `iteration` of the weights that evaluating and adapting use."""

    @property
    def metrics(self) -> list[Row]:
        """The rows of metrics.jsonl."""
        return read_metrics(RunFolder(self.path).metrics_file)

    def evaluate(self, settings: Choices | None = None) -> dict[str, Any]:
        """What `eval-supervised` with these keys would write to scores.json. No file changes."""
        saved, config = stored_run(SUPERVISED, {**self._choices, **(settings or {})})
        with open_learner(config, self._custom, saved.origin.data) as learner:
            return evaluate_saved(learner, saved, states_to_evaluate(learner, saved))

    def adapt(self, inputs: Any, targets: Any, steps: int | None = None) -> Callable[[Any], Tensor]:
        """A function from new inputs to values or logits, after adapting to these examples."""
        chosen = {} if steps is None else {"eval.steps": steps}
        saved, config = stored_run(SUPERVISED, {**self._choices, **chosen})
        with open_learner(for_prediction(config), self._custom) as learner:
            shape = learner.tasks.shape
            warn_of_changed_code(saved, learner.code)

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
            predictor = Predictor(learner, states_to_evaluate(learner, saved), checked(x), y)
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
    machine = config.model_dump(include={"device", "workers"})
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
