"""Each command's flags and its --help, which is built from the settings themselves."""

import argparse
import shlex
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NoReturn

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import Settings, typed
from metarl_l2f.config.groups import Groups
from metarl_l2f.config.overrides import Choices, parse_one

STORED_RUN_KEYS = {
    "run=DIR": "A run's folder, or one checkpoint file.",
    "out=DIR": "Where to write; by default inside the run's folder.",
    "algo.inner_rate=RATE": "Another size of adaptation step.",
    "device, workers": "As in training.",
    "trust=true": "Import the modules that a run trained elsewhere names.",
}
STORED_RL_KEYS = STORED_RUN_KEYS | {
    "run=shipped:ENV": "A trained L2F policy for nav2d, halfcheetah_vel or halfcheetah_dir.",
    "rollouts": "As in training.",
    "algo.inner_kl=KL": "Another KL for the step, where no inner rate is set.",
    "env.KEY=VALUE": "Other tasks, such as env.start=shifted or env.speed_range=[2,3].",
}


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str, words: str = "key=value") -> None:
        super().__init__(
            command_line(command),
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        self.add_argument("words", nargs="*", metavar=words)

    def add_config_dir(self) -> None:
        self.add_argument(
            "--config-dir",
            "-cd",
            type=lambda text: Path(text).expanduser(),
            metavar="DIR",
            help="a folder with your own env/, task/, algo/ or preset/ YAML files",
        )

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. Settings are written key=value; see --help.")


def read_choices(
    command: str, description: str, keys: Mapping[str, str], arguments: list[str]
) -> tuple[Choices, Path | None]:
    """Of a command that takes only keys: those given, and its --config-dir."""
    parser = Parser(command, description)
    parser.add_config_dir()
    parser.epilog = section("keys", keys)
    flags = parser.parse_intermixed_args(arguments)
    return parse_one(flags.words), flags.config_dir


def command_line(command: str, *arguments: str) -> str:
    """A command in the form that this one was started in, quoted for the shell."""
    script = Path(sys.argv[0]).parent / f"{command.replace('-', '_')}.py"
    is_script = script.parent.name == "scripts" and script.is_file()
    words = ["python", str(script)] if is_script else ["metarl-l2f", command]
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join([*words, *arguments])


def section(title: str, entries: Mapping[str, str]) -> str:
    lines = [f"  {name:31} {text}".rstrip() for name, text in entries.items()]
    return "\n".join([f"{title}:", *lines, "", ""])


def group_entries(groups: Groups, group: str) -> dict[str, str]:
    """Each option, with the comment at the top of its file."""
    return {f"{group}={name}": _comment(file) for name, file in groups.options(group).items()}


def key_entries(settings: Settings, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each documented key with its value, and what it means."""
    for name, field in type(settings).model_fields.items():
        value = getattr(settings, name)
        if isinstance(value, Settings):
            yield from key_entries(value, f"{prefix}{name}.")
        elif field.description:
            yield f"{prefix}{name}={typed(value)}", field.description


def _comment(file: Path) -> str:
    lines = file.read_text(encoding="utf-8").splitlines()
    return next(line[2:] for line in lines if line.startswith("# ") and "@package" not in line)
