"""What the training commands share: their flags, sweeps, and the words around a run."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from metarl_l2f.cli import usage
from metarl_l2f.common.errors import UserError, report
from metarl_l2f.config.choices import training_config, training_configs
from metarl_l2f.config.files import with_config_file
from metarl_l2f.config.kinds import Kind
from metarl_l2f.config.overrides import Choices, parse_one, parse_sweep
from metarl_l2f.runs.checkpoints import ConfigT
from metarl_l2f.runs.config import RunConfig
from metarl_l2f.runs.files import slug
from metarl_l2f.runs.folder import new_folder
from metarl_l2f.runs.resuming import check_request
from metarl_l2f.runs.training import Training

TITLES = {
    "env": "environments",
    "task": "tasks",
    "algo": "algorithms",
    "tuned": "tuned settings",
    "rollouts": "where rollouts run",
    "preset": "presets",
}
PLACEHOLDERS = (("gym", "env.id", "ID"), ("custom", "algo.module", "MODULE:CLASS"))


def train_command(
    kind: Kind[ConfigT],
    description: str,
    arguments: list[str],
    train: Callable[[ConfigT], None],
) -> int:
    parser = usage.Parser(f"train-{kind.name}", description)
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="a run for each value, as in seed=1,2,3"
    )
    parser.add_argument("--cfg", "-c", choices=["job"], help="print the settings and stop")
    parser.add_config_dir()
    if {"-h", "--help"} & set(arguments):
        parser.epilog = _keys_help(kind, arguments)
    flags = parser.parse_intermixed_args(arguments)
    if flags.multirun and not flags.cfg:
        shared, runs = parse_sweep(flags.words)
        return _sweep(kind, train, with_config_file(shared), runs, flags.config_dir)
    config = training_config(kind, parse_one(flags.words), flags.config_dir)
    if flags.cfg:
        print(yaml.safe_dump(config.plain(), sort_keys=False, allow_unicode=True), end="")
    else:
        train(config)
    return 0


@contextmanager
def announced(kind: Kind[Any], config: RunConfig, training: Training[Any]) -> Iterator[None]:
    """Say what starts, and afterwards how to continue or to evaluate it."""
    folder, done = training.folder.path, training.progress.iteration
    doing = f"Resuming from iteration {done}:" if done else "Training"
    print(f"{doing} {config.algo.name} on {config.subject_label}, in {folder}", flush=True)
    try:
        yield
    except BaseException as error:
        again = usage.command_line(f"train-{kind.name}", f"out={folder}", "resume=true")
        done = training.progress.iteration
        error.add_note(f"The checkpoint of iteration {done} is saved. Continue with: {again}")
        raise
    if not config.eval.after_training:
        print(f"Evaluate it: {usage.command_line(f'eval-{kind.name}', f'run={folder}')}")


def _sweep(
    kind: Kind[ConfigT],
    train: Callable[[ConfigT], None],
    shared: Choices,
    runs: list[Choices],
    directory: Path | None,
) -> int:
    """Every run's settings are checked before the first starts. One failure stops no other."""
    names = [slug("_".join(f"{key}-{value}" for key, value in run.items())) or "0" for run in runs]
    name, count = Counter(name.lower() for name in names).most_common(1)[0]
    if count > 1:
        raise UserError(f"The sweep has the run {name} {count} times. Give each value once.")

    def configs_under(parent: Path | None) -> list[ConfigT]:
        outs = [{"out": parent / name} if parent else {} for name in names]
        pairs = zip(runs, outs, strict=True)
        distinct: dict[str, ConfigT] = {}
        for config in training_configs(kind, [shared | run | out for run, out in pairs], directory):
            check_request(config)
            # A method without a swept key would be trained once for each of its values.
            distinct.setdefault(repr(config.model_copy(update={"out": None})), config)
        return list(distinct.values())

    if "out" not in shared:
        configs_under(None)  # so that bad settings leave no folder behind
    parent = Path(shared["out"]).expanduser() if "out" in shared else new_folder("sweep")
    failed, configs = [], configs_under(parent)
    if repeats := len(runs) - len(configs):
        print(f"Left out {repeats} run(s) that a swept key does not change.")
    for number, config in enumerate(configs, start=1):
        print(f"\nRun {number} of {len(configs)}")
        try:
            train(config)
        except UserError as error:
            report(f"Error: {error}", error)
            failed.append(str(config.out))
    if failed:
        raise UserError(f"{len(failed)} of {len(configs)} runs failed: {', '.join(failed)}")
    print(f"\nCompare them: {usage.command_line('compare', str(parent))}")
    return 0


def _keys_help(kind: Kind[Any], arguments: list[str]) -> str:
    groups = kind.config.subject, "algo"
    chosen = parse_one([word for word in arguments if word.partition("=")[0] in groups])
    needed = {key: value for name, key, value in PLACEHOLDERS if name in chosen.values()}
    config = training_config(kind, chosen | needed)
    lists = [
        usage.section(TITLES[g], usage.group_entries(kind.groups, g)) for g in kind.groups.names
    ]
    own = f"{groups[0]}={config.subject_name} algo={config.algo.name}"
    title = f"keys, with their defaults for {own} (try --help {groups[0]}=NAME algo=NAME)"
    from_file = {"config=FILE": "A YAML file of these keys. Typed ones override it."}
    return "".join(lists) + usage.section(title, from_file | dict(usage.key_entries(config)))
