"""The installed package, outside the checkout."""

import json
import os
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from functools import partial
from pathlib import Path

import pytest
from helpers import ROOT, TINY_WORDS, read_returns

OFFLINE = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index"]
SOURCES = ("metarl_l2f", "envs", "policies", "configs", "pyproject.toml", "README.md", "LICENSE")


def run(*words, **options):
    return subprocess.run(list(map(str, words)), check=True, **options)


def use_own_method_and_a_shipped_run(packages):
    """The manual's commands, in one process to save their start-up."""
    shutil.copytree(ROOT / "examples", "examples")
    commands = [
        ["train-rl", "--config-dir", "examples/configs", "algo=gated", *TINY_WORDS, "out=gated"],
        ["train-rl", "out=gated", "resume=true", "train.iterations=3", "eval.after_training=false"],
        ["eval-rl", "run=gated", "eval.steps=2"],
        ["compare", "gated", "run"],
        ["eval-rl", "run=shipped:nav2d", "eval.tasks=2", "eval.steps=0"],
    ]
    program = f"from metarl_l2f.cli.main import main; assert not any(map(main, {commands}))"
    run("new/bin/python", "-I", "-c", program)
    results = read_returns("gated/eval")
    assert (results["checkpoint"]["iteration"], len(results["steps"])) == (3, 3)
    assert "gated" in Path("comparison/returns.csv").read_text()
    assert read_returns("runs/shipped/nav2d/eval")["algo"] == "l2f"
    assert len(list(packages.glob("metarl_l2f/envs/fs10/scenes/*.xml"))) > 9


@pytest.mark.skipif(os.name != "posix", reason="assumes a POSIX environment's layout")
@pytest.mark.parametrize("route", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_an_installed_copy_is_one_package_with_a_working_command(route, tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    for name in SOURCES:
        copy = partial(shutil.copytree, symlinks=True) if (ROOT / name).is_dir() else shutil.copy
        copy(ROOT / name, source / name)
    if route == "wheel":
        run(sys.executable, "-m", "pip", "wheel", *OFFLINE, source)
        (target,) = tmp_path.glob("*.whl")
    else:
        shutil.copy(ROOT / ".gitignore", source)
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add all"]):
            run(*git, *words, capture_output=True)
        target = f"git+{source.as_uri()}"

    # A new environment that borrows the dependencies. A path file does not bring along the
    # editable install, whose own path file it does not read.
    venv.create("new", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(tmp_path / "new")}))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    run("new/bin/python", "-m", "pip", "install", *OFFLINE, "--ignore-installed", target)
    assert {path.name.partition("-")[0] for path in packages.iterdir()} == {
        "borrowed.pth",
        "metarl_l2f",
    }

    run(
        "new/bin/metarl-l2f",
        "train-rl",
        "env=halfcheetah_vel",
        "preset=paper",
        *TINY_WORDS,
        "out=run",
    )
    assert read_returns("run/eval")["env"] == "halfcheetah_vel"
    if route == "wheel":
        use_own_method_and_a_shipped_run(packages)
    commit = json.loads(Path("run/provenance.jsonl").read_text())["commit"]
    if route == "git":
        assert (
            commit == run(*git, "rev-parse", "HEAD", capture_output=True, text=True).stdout.strip()
        )
    else:
        assert commit is None  # so it was not the checkout's code that ran
