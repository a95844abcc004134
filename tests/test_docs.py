"""The manual: its tutorial runs as written, and what it quotes and names is the code's."""

import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import gymnasium
import onnxruntime
import pytest
from helpers import ROOT, read_csv, read_returns

from docs.hooks import settings_reference

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
_, WITHOUT_PYTHON, WITH_PYTHON = re.split(
    "\n## (?:Train|Your own code)\n", (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
)


def blocks(language, text):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def follow(part, command):
    shutil.copytree(ROOT / "examples", "examples")
    for line in "".join(blocks("sh", part)).replace("\\\n", " ").splitlines():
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
            assert command(Path(script).stem.replace("_", "-"), *words).status == 0


@pytest.mark.slow
def test_the_tutorial_tunes_compares_and_exports(command):
    follow(WITHOUT_PYTHON, command)
    last = read_csv("runs/poles/comparison/differences.csv")[-1]
    assert (last["a"].split()[0], last["episodes"], last["seeds_b"]) == ("maml", "20", "4")
    policy = onnxruntime.InferenceSession("pole.onnx")

    def steps_upright(force, seed):
        env = gymnasium.make("CartPole-v1")
        pole, (observation, _) = env.unwrapped, env.reset(seed=seed)
        pole.length, pole.polemass_length, pole.force_mag = 1.5, 0.15, force
        for step in range(50):
            (actions,) = policy.run(None, {"observation": observation[None]})
            observation, _, has_fallen, *_ = env.step(actions[0])
            if has_fallen:
                return step
        return 50

    own, other = (sum(steps_upright(force, seed) for seed in range(20)) for force in (-10, 10))
    assert own > other


@pytest.mark.slow
def test_the_tutorials_own_code_runs_and_adapts(command):
    follow(WITH_PYTHON, command)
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
    exec(blocks("python", WITH_PYTHON)[-1], names)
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
