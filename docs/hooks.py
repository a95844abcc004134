"""MkDocs runs these: the settings reference, and the files outside docs/ that pages link to."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from mkdocs.structure.files import File, Files

from metarl_l2f.cli.usage import key_entries
from metarl_l2f.common.settings import Settings
from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL
from metarl_l2f.config.searches import TuneSettings
from metarl_l2f.diagnostics.report import DiagnoseSettings
from metarl_l2f.reporting.tables import markdown_text
from metarl_l2f.rl.algorithm_settings import algorithms
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.video import VideoSettings
from metarl_l2f.supervised.config import Config as SupervisedConfig
from metarl_l2f.supervised.task_settings import TaskSettings
from metarl_l2f.tracking.config import TrackSettings

ROOT = Path(__file__).parents[1]
OUTSIDE = ("CHANGELOG.md", "results/*.*", "results/*/*.*", "examples/*.py")
MARK = "<!-- settings -->"


def on_files(files: Files, config: Any) -> Files:
    for path in (path for pattern in OUTSIDE for path in ROOT.glob(pattern)):
        name = path.relative_to(ROOT).as_posix()
        files.append(File.generated(config, name, abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Pages link as the repository has its files, and the site has them all under one root."""
    markdown = re.sub(r"\]\((\.\.|docs)/", "](", markdown)
    return markdown.replace(MARK, settings_reference()) if MARK in markdown else markdown


def settings_reference() -> str:
    tables = []
    for title, entries in _sections():
        rows = [(*entry.split("=", 1), meaning) for entry, meaning in entries]
        lines = [f"| `{key}` | `{default}` | {meaning} |" for key, default, meaning in rows]
        header = [
            f"## {markdown_text(title)}",
            "",
            "| Key | Default | Meaning |",
            "| --- | --- | --- |",
        ]
        tables.append("\n".join(header + lines))
    return "\n\n".join(tables)


def _sections() -> Iterator[tuple[str, list[tuple[str, str]]]]:
    def without(settings: Settings, *sections: str) -> list[tuple[str, str]]:
        return [entry for entry in key_entries(settings) if not entry[0].startswith(sections)]

    yield "RL runs", without(Config(), "env.", "algo.")
    for name, algorithm in algorithms().items():
        if name != "baselines":  # which have MAML's
            title = algorithm.settings_class.model_fields["name"].default
            yield f"algo={title}", list(key_entries(algorithm.settings_class.parse({}), "algo."))
    for name in RL.groups.options("env"):
        env = training_config(RL, {"env": name} | ({"env.id": "ID"} if name == "gym" else {})).env
        yield f"env={name}", list(key_entries(env, "env."))
    yield "Supervised runs", without(SupervisedConfig(), "task.")
    for family in get_args(get_args(TaskSettings)[0]):
        names = get_args(family.model_fields["name"].annotation)
        yield f"task={', '.join(names)}", list(key_entries(family(), "task."))
    commands = {"video": VideoSettings, "diagnose": DiagnoseSettings, "track": TrackSettings}
    commands |= {"tune": TuneSettings}
    yield (
        "Other commands",
        [e for key, own in commands.items() for e in key_entries(own(), f"{key}.")],
    )
