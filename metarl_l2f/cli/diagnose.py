"""Diagnose an RL or supervised run: conflict between tasks, attenuation and the loss landscape."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from metarl_l2f.cli import usage
from metarl_l2f.cli.display import show_table
from metarl_l2f.common.settings import Settings
from metarl_l2f.config.choices import Use, stored_run
from metarl_l2f.config.kinds import RL, kind_of
from metarl_l2f.config.overrides import pop_section
from metarl_l2f.diagnostics.probes import Probe, RlProbe, SupervisedProbe
from metarl_l2f.diagnostics.report import DiagnoseSettings, diagnose, layer_table, write_diagnostics
from metarl_l2f.rl import setup as rl
from metarl_l2f.rl.config import Config as RlConfig
from metarl_l2f.rl.config import EvalSettings
from metarl_l2f.runs.checkpoints import Checkpoint
from metarl_l2f.runs.labels import request
from metarl_l2f.runs.outputs import publishing, run_place
from metarl_l2f.supervised import setup as supervised
from metarl_l2f.supervised.config import Config as SupervisedConfig

USE = Use(
    "a diagnosis, which adapts to diagnose.tasks tasks as training does,",
    ignores=(
        *("eval.tasks", "eval.steps", "eval.demonstrations", "eval.deterministic_episodes"),
        *(f"eval.{key}" for key in EvalSettings.model_fields if key.startswith("later_")),
    ),
)


class _Keys(Settings):
    diagnose: DiagnoseSettings = DiagnoseSettings()


def main(arguments: list[str]) -> int:
    keys = usage.STORED_RUN_KEYS | dict(usage.key_entries(_Keys()))
    keys["KEY=VALUE"] = "As in evaluation, such as eval.split=validation."
    choices, directory = usage.read_choices("diagnose", __doc__, keys, arguments)
    settings = pop_section(choices, _Keys).diagnose
    kind = kind_of(choices["run"]) if "run" in choices else RL  # which then asks for the run
    checkpoint, config = stored_run(kind, choices, directory, USE)
    place = run_place(checkpoint, config, "diagnostics")
    with _open_probe(checkpoint, config, settings.tasks) as probe:
        diagnostics = diagnose(probe, checkpoint, config, settings, partial(print, flush=True))
        asked = request(checkpoint, config, probe.origin(), diagnose=settings.plain())
    with publishing(place, asked) as folder:
        files = write_diagnostics(diagnostics, folder)
    print(f"\n{diagnostics['caption']}")
    show_table(layer_table(diagnostics))
    print(f"Wrote {', '.join(file.name for file in files)} in {place.folder}")
    return 0


@contextmanager
def _open_probe(
    checkpoint: Checkpoint[Any], config: RlConfig | SupervisedConfig, tasks: int
) -> Iterator[Probe]:
    if isinstance(config, SupervisedConfig):
        with supervised.open_setup(config, trained=checkpoint.origin.data) as setup:
            yield SupervisedProbe(setup, tasks)
    else:
        with rl.open_setup(config) as rl_setup:
            yield RlProbe(rl_setup, tasks)
