"""A run folder: where its files are, and who may write them."""

import itertools
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import filelock
import yaml

from metarl_l2f.common.errors import UserError
from metarl_l2f.runs.files import slug, write_atomically
from metarl_l2f.runs.provenance import provenance

DEFAULT_PARENT = Path("runs")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.jsonl"

    def checkpoint_file(self, name: str = "last") -> Path:
        return self.path / "checkpoints" / f"{name}.safetensors"

    def snapshot_file(self, iteration: int) -> Path:
        return self.path / "snapshots" / f"{iteration:07}.safetensors"

    def snapshot_files(self) -> list[Path]:
        return sorted(self.snapshot_file(0).parent.glob("[0-9]*.safetensors"))

    @property
    def is_taken(self) -> bool:
        """Whether starting a run here would overwrite something."""
        checkpoint = self.checkpoint_file().parent.glob("*.safetensors")
        return self.config_file.exists() or self.metrics_file.exists() or any(checkpoint)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system holds the lock for the process, so it ends with it, however that ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / ".lock", blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise UserError(
                f"Another process is writing to {self.path}. Stop it, or choose another out."
            ) from None
        try:
            for leftover in self.path.glob("*/.*.safetensors.*.partial"):
                leftover.unlink()
            yield
        finally:
            lock.release()

    def record_start(self, settings: Mapping[str, Any], iteration: int) -> None:
        """Save the resolved settings, and add a line on the software that starts or resumes."""
        text = yaml.safe_dump(dict(settings), sort_keys=False, allow_unicode=True)
        write_atomically(self.config_file, text)
        with (self.path / "provenance.jsonl").open("a", encoding="utf-8") as file:
            print(json.dumps({"from_iteration": iteration, **provenance()}), file=file)

    def read_settings(self) -> dict[str, Any]:
        try:
            settings = yaml.safe_load(self.config_file.read_bytes())
        except yaml.YAMLError as error:
            raise UserError(f"{self.config_file} is not valid YAML. Repair it:\n{error}") from None
        if not isinstance(settings, dict):
            raise UserError(f"{self.config_file} holds no settings. Restore it from a copy.")
        return settings


def new_folder(*words: str) -> Path:
    """Create a folder under runs/ that nobody else has, named after the time and these words."""
    stem = slug("_".join([f"{datetime.now():%Y-%m-%d_%H-%M-%S}", *words]))
    DEFAULT_PARENT.mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        path = DEFAULT_PARENT / (stem if attempt == 1 else f"{stem}_{attempt}")
        with suppress(FileExistsError):
            path.mkdir()
            break
    return path
