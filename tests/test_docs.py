"""The manual: its tutorial runs as written, and what it quotes and names is the code's."""

import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from helpers import ROOT, read_returns

from docs.hooks import settings_reference

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language, page):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def test_the_tutorial_runs_and_adapts(command):
    shutil.copytree(ROOT / "examples", "examples")
    install, *rest = blocks("sh", tutorial := ROOT / "docs/tutorial.md")
    assert install.startswith("make install")  # which has made this interpreter
    for line in "".join(rest).replace("\\\n", " ").splitlines():
        python, script, *words = shlex.split(line, comments=True)
        assert python == "python"
        if "env=gym" in words:  # as a script, whose workers have to find the working directory
            done = subprocess.run(
                [sys.executable, ROOT / script, *words], capture_output=True, text=True
            )
            assert (done.returncode, done.stderr) == (0, "")
            assert "10 held-out test tasks" in done.stdout
            assert "scripts/compare.py" in done.stdout.replace("\\", "/").splitlines()[-1]
        else:
            assert command(Path(script).stem.replace("_", "-"), *words)[::2] == (0, "")

    first, second, *_ = read_returns("runs/first/eval")["steps"]
    assert second["mean"] > first["mean"]
    assert Path("runs/first/videos/task_1.mp4").stat().st_size
    results = read_returns("runs/slider/algo-maml/eval")
    assert all(1 <= abs(float(task["task"])) <= 1.2 for task in results["tasks"])
    first, *_, last = results["steps"]
    assert last["ci95"][0] > first["ci95"][1]
    assert last["success"]["mean"] > first["success"]["mean"]
    assert "1 episode used" in Path("comparison/returns.md").read_text(encoding="utf-8")

    names = {}
    exec(blocks("python", tutorial)[-1], names)
    assert names["total"] > -0.7 * 20 / 2  # half of what standing still costs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_quoted_code_and_named_files_exist(page):
    text = page.read_text(encoding="utf-8")
    for name, quoted in re.findall(r"<!-- from (\S+) -->\n```\w+\n(.*?)```", text, re.DOTALL):
        source = (ROOT / name).read_text(encoding="utf-8")
        assert quoted in source or textwrap.indent(quoted, "    ") in source
    for name in re.findall(r"[`\s]((?:\w+/)+[a-z0-9_]+\.py)\b", text):
        homes = [ROOT, ROOT / "metarl_l2f", ROOT / "metarl_l2f/rl/algorithms"]
        assert any((home / name).exists() for home in homes), name
    for name in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / name).exists(), name
    for name in re.findall(r"study\.py ([a-z0-9_]+)\b(?!\.)", text):
        assert list(ROOT.glob(f"configs/**/study/{name}.yaml")), name


def test_the_settings_reference_has_each_kinds_keys_with_their_defaults():
    text = settings_reference()
    assert "| `trpo.max_kl` | `0.01` |" in text
    assert "| `algo.memory` | `64` |" in text
    for key in ("env.speed_range", "env.id", "task.ways", "model.backbone", "video.format"):
        assert f"| `{key}` |" in text
