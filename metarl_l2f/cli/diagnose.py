"""Diagnose an RL or supervised run: conflict between tasks, attenuation and the loss landscape."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from metarl_l2f.analysis.diagnose import DiagnoseSettings, diagnose, layer_table, write_diagnostics
from metarl_l2f.analysis.probes import Probe, RlProbe, SupervisedProbe
from metarl_l2f.cli import usage
from metarl_l2f.cli.arguments import parse_one, pop_section
from metarl_l2f.cli.configure import Use, stored_run
from metarl_l2f.cli.display import show_table
from metarl_l2f.cli.kinds import RL, kind_of
from metarl_l2f.rl import learner as rl
from metarl_l2f.rl.config import Config as RlConfig
from metarl_l2f.runs.labels import request
from metarl_l2f.runs.outputs import publishing, run_place
from metarl_l2f.runs.saved import Saved
from metarl_l2f.settings import Settings
from metarl_l2f.supervised import learner as supervised
from metarl_l2f.supervised.config import Config as SupervisedConfig

USE = Use(
    "a diagnosis, which adapts to diagnose.tasks tasks as training does,",
    ignores=("eval.tasks", "eval.steps", "eval.later_rate_factor"),
)


class _Keys(Settings):
    diagnose: DiagnoseSettings = DiagnoseSettings()


def main(arguments: list[str]) -> int:
    parser = usage.Parser("diagnose", __doc__)
    parser.add_config_dir()
    keys = usage.STORED_RUN_KEYS | dict(usage.key_entries(_Keys()))
    keys["KEY=VALUE"] = "As in evaluation, such as eval.split=validation."
    parser.epilog = usage.section("keys", keys)
    flags = parser.parse_intermixed_args(arguments)

    choices = parse_one(flags.words)
    settings = pop_section(choices, _Keys).diagnose
    kind = kind_of(choices["run"]) if "run" in choices else RL  # which then asks for the run
    saved, config = stored_run(kind, choices, flags.config_dir, USE)
    place = run_place(saved, config, "diagnostics")
    with _open_probe(saved, config, settings.tasks) as probe:
        diagnostics = diagnose(probe, saved, config, settings, partial(print, flush=True))
        asked = request(saved, config, probe.origin(), diagnose=settings.plain())
    with publishing(place, asked) as folder:
        files = write_diagnostics(diagnostics, folder)
    print(f"\n{diagnostics['caption']}")
    show_table(layer_table(diagnostics))
    print(f"Wrote {', '.join(file.name for file in files)} in {place.folder}")
    return 0


@contextmanager
def _open_probe(
    saved: Saved[Any], config: RlConfig | SupervisedConfig, tasks: int
) -> Iterator[Probe]:
    if isinstance(config, SupervisedConfig):
        with supervised.open_learner(config, trained=saved.origin.data) as learner:
            yield SupervisedProbe(learner, tasks)
    else:
        with rl.open_learner(config) as rl_learner:
            yield RlProbe(rl_learner, tasks)
