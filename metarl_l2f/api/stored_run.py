"""What a trained run of either kind offers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Generic

from metarl_l2f.config.choices import stored_run
from metarl_l2f.config.kinds import Kind
from metarl_l2f.runs.checkpoints import Checkpoint, ConfigT
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.runs.metrics import Row, read_metrics

Choices = Mapping[str, Any]


class StoredRun(Generic[ConfigT]):
    def __init__(self, kind: Kind[ConfigT], choices: Choices) -> None:
        self._kind, self._choices = kind, choices
        checkpoint, config = self._with(None)
        self.path: Path = checkpoint.folder.path
        """The run's folder."""
        self.settings: dict[str, Any] = config.plain()
        """The resolved settings, nested as in config.yaml."""
        self.checkpoint: dict[str, Any] = checkpoint.description
        """The `name` and `iteration` of the weights that evaluating and adapting use."""

    @property
    def metrics(self) -> list[Row]:
        """The rows of metrics.jsonl."""
        return read_metrics(RunFolder(self.path).metrics_file)

    def _with(self, settings: Choices | None) -> tuple[Checkpoint[ConfigT], ConfigT]:
        return stored_run(self._kind, {**self._choices, **(settings or {})})
