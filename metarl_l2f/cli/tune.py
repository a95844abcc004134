"""Search for the settings with the best return on validation tasks, and write OUT/best.yaml.

It takes the keys of train-rl. Those that you type stay fixed.
"""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metarl_l2f.cli import usage
from metarl_l2f.cli.display import show_table
from metarl_l2f.common.errors import require_extra
from metarl_l2f.common.settings import typed
from metarl_l2f.config.files import with_config_file
from metarl_l2f.config.searches import SEARCH_FILE, Search, TuneKeys, as_yaml, read_search
from metarl_l2f.experiments.studies.plan import words
from metarl_l2f.experiments.tuning.space import edge_warnings
from metarl_l2f.reporting.intervals import significant
from metarl_l2f.reporting.tables import Table
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.folder import RunFolder, new_folder
from metarl_l2f.runs.outputs import Place, publishing

if TYPE_CHECKING:
    from metarl_l2f.experiments.tuning.search import Outcome

log = logging.getLogger(__name__)

SHOWN_TRIALS = 10


def main(arguments: list[str]) -> int:
    keys = dict(usage.key_entries(TuneKeys())) | {
        "out=DIR": "The search's folder. Name it again, with resume=true, to continue or extend it."
    }
    given, directory = usage.read_choices("tune", __doc__, keys, arguments)
    require_extra("tune", "Tuning", "optuna")
    plan = read_search(with_config_file(given), directory)
    base, flags = plan.configure({}), ["--config-dir", str(directory)] if directory else []
    named = plan.request.get("out") or new_folder("tune", base.subject_name, base.algo.name)
    with RunFolder(out := Path(named).expanduser()).locked():
        write_atomically(out / SEARCH_FILE, as_yaml(plan.request))
        print(f"Tuning {base.algo.name} on {base.subject_label}, in {out}")
        print("Searching", ", ".join(f"{k} in {typed(v.values)}" for k, v in plan.space.items()))
        try:
            outcomes = _run(plan, out)
        except KeyboardInterrupt as stop:
            again = usage.command_line("tune", f"out={out}", "resume=true", *flags)
            stop.add_note(f"Continue with: {again}")
            raise
        _report(outcomes, plan, out)
    print(f"Train with it: {usage.command_line('train-rl', f'config={out}/best.yaml', *flags)}")
    return 0


def _run(plan: Search, out: Path) -> list["Outcome"]:
    from metarl_l2f.experiments.tuning.search import search

    outcomes, trials = [], plan.tune.trials
    for one in search(plan.configure, plan.space, trials, plan.tune.prune, out):
        outcomes.append(one)
        values, result = " ".join(words(one.values)) or "the defaults", f"{one.state}, {one.remark}"
        if one.score is not None:
            result = f"validation return {significant(one.score)}"
        print(f"Trial {one.number + 1} of {trials}, {values}: {result}", flush=True)
    return outcomes


def _report(outcomes: Sequence["Outcome"], plan: Search, out: Path) -> None:
    _, _, fixed, space, configure = plan
    scores = {one.number: one.score for one in outcomes if one.score is not None}
    best, defaults = outcomes[max(scores, key=scores.__getitem__)], configure({}).effective()

    def row(one: "Outcome", score: object) -> dict[str, Any]:
        values = {key: one.values.get(key, defaults.get(key)) for key in space}
        return {"trial": one.number + 1, "state": one.state, "validation_return": score} | values

    # Without its seed, since the best of many scores on that one is partly luck.
    kept = {key: value for key, value in fixed.items() if key not in ("seed", "eval.split")}
    with publishing(Place(out, "tuning"), [kept, space]) as folder:
        write_atomically(folder / "best.yaml", as_yaml(kept | best.values))
        write_atomically(folder / "trials.csv", Table([row(o, o.score) for o in outcomes]).csv())
    ranked = sorted(scores, key=lambda number: -scores[number])[:SHOWN_TRIALS]
    show_table(Table([row(outcomes[number], significant(scores[number])) for number in ranked]))
    print(
        f"Trial {best.number + 1} is best. Its score is the highest of many on the same validation "
        f"tasks, which flatters it.\nWrote best.yaml and trials.csv in {out}"
    )
    for warning in edge_warnings(space, best.values, configure):
        log.warning(warning)
