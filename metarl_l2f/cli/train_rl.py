"""Meta-train a policy, then report its return after each adaptation step."""

import sys
from collections import Counter
from pathlib import Path

import yaml

from metarl_l2f.cli import usage
from metarl_l2f.cli.arguments import Choices, parse_one, parse_sweep
from metarl_l2f.cli.configure import for_training
from metarl_l2f.cli.display import progress, show_results
from metarl_l2f.cli.groups import GROUPS
from metarl_l2f.errors import UserError
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.training import check_request, open_training
from metarl_l2f.runs.files import slug
from metarl_l2f.runs.folder import new_folder


def main(arguments: list[str]) -> int:
    parser = usage.Parser("train-rl", __doc__)
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="a run for each value, as in seed=1,2,3"
    )
    parser.add_argument("--cfg", "-c", choices=["job"], help="print the settings and stop")
    parser.add_config_dir()
    if {"-h", "--help"} & set(arguments):
        parser.epilog = _keys_help([word for word in arguments if word.startswith("env=")])
    flags = parser.parse_intermixed_args(arguments)
    if flags.multirun and not flags.cfg:
        return _sweep(*parse_sweep(flags.words), flags.config_dir)
    config = for_training(parse_one(flags.words), flags.config_dir)
    if flags.cfg:
        print(yaml.safe_dump(config.plain(), sort_keys=False, allow_unicode=True), end="")
    else:
        _train(config)
    return 0


def _train(config: Config) -> None:
    with open_training(config) as training:
        folder, done = training.folder.path, training.progress.iteration
        doing = f"Resuming from iteration {done}:" if done else "Training"
        print(f"{doing} {config.algo.name} on {config.env.label}, in {folder}", flush=True)
        try:
            with progress(done, config.train.iterations) as show:
                training.run(show)
            if config.eval.after_training:
                show_results(training.evaluate(), folder / "eval")
            else:
                print(f"Evaluate it: {usage.command_line('eval-rl', f'run={folder}')}")
        except BaseException as error:
            again = usage.command_line("train-rl", f"out={folder}", "resume=true")
            done = training.progress.iteration
            error.add_note(f"The checkpoint of iteration {done} is saved. Continue with: {again}")
            raise
    print(f"Film it: {usage.command_line('render', f'run={folder}')}", flush=True)


def _sweep(shared: Choices, runs: list[Choices], directory: Path | None) -> int:
    """Every run's settings are checked before the first starts. One failure stops no other."""
    names = [slug("_".join(f"{key}-{value}" for key, value in run.items())) or "0" for run in runs]
    name, count = Counter(name.lower() for name in names).most_common(1)[0]
    if count > 1:
        raise UserError(f"The sweep has the run {name} {count} times. Give each value once.")

    def configs_under(parent: Path | None) -> list[Config]:
        outs = [{"out": parent / name} if parent else {} for name in names]
        pairs = zip(runs, outs, strict=True)
        configs = [for_training(shared | run | out, directory) for run, out in pairs]
        for config in configs:
            check_request(config)
        return configs

    if "out" not in shared:
        configs_under(None)  # so that bad settings leave no folder behind
    parent = Path(shared["out"]).expanduser() if "out" in shared else new_folder("sweep")
    failed = []
    for number, config in enumerate(configs_under(parent), start=1):
        print(f"\nRun {number} of {len(runs)}")
        try:
            _train(config)
        except UserError as error:
            print(f"Error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
            failed.append(str(config.out))
    if failed:
        raise UserError(f"{len(failed)} of {len(runs)} runs failed: {', '.join(failed)}")
    print(f"\nCompare them: {usage.command_line('compare', str(parent))}")
    return 0


def _keys_help(words: list[str]) -> str:
    choices = parse_one(words)
    config = for_training(choices | ({"env.id": "ID"} if choices.get("env") == "gym" else {}))
    titles = ("environments", "algorithms", "where rollouts run", "presets")
    groups = map(usage.section, titles, map(usage.group_entries, GROUPS))
    title = f"keys, with their defaults for env={config.env.name} (try --help env=NAME)"
    return "".join(groups) + usage.section(title, dict(usage.key_entries(config)))
