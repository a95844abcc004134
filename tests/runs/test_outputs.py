"""An output is replaced only by the same request or at a typed `out`, and nothing else is lost."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
import yaml
from helpers import TINY, TINY_WORDS, read_returns
from hypothesis import given
from hypothesis import strategies as st

from metarl_l2f import UserError
from metarl_l2f.runs import files
from metarl_l2f.runs.outputs import Place, publishing

NAMES = st.sets(st.sampled_from(["a.csv", "b.png", "task_1.mp4", "task_2.mp4"]), min_size=1)


def publish(place, request, names):
    with publishing(place, request) as folder:
        for name in names:
            (folder / name).write_text(f"{request} {name}")


def contents(folder, pattern="**/[!.]*"):
    return {file.read_text() for file in Path(folder).glob(pattern) if file.is_file()}


@given(st.lists(NAMES, min_size=3, max_size=3), st.lists(st.integers(0, 2), min_size=1, max_size=6))
def test_the_newest_output_has_the_usual_place_and_every_request_keeps_its_files(names, requests):
    with tempfile.TemporaryDirectory() as folder:
        for request in requests:
            publish(Place(Path(folder), "kind"), request, names[request])
            assert contents(folder, "[!.]*") == {f"{request} {name}" for name in names[request]}
        assert contents(folder) == {f"{one} {name}" for one in requests for name in names[one]}
        assert Path(folder, "earlier").exists() == (len(set(requests)) > 1)


def test_a_typed_place_is_replaced_and_other_files_stay(tmp_path):
    Path("mine.txt").write_text("mine")
    publish(Place(tmp_path, "kind", is_typed=True), 1, ["a.csv", "b.png"])
    publish(Place(tmp_path, "kind", is_typed=True), 2, ["a.csv"])
    assert contents(tmp_path) == {"mine", "2 a.csv"}


def test_files_without_a_receipt_are_kept_together(tmp_path):
    for name in ("task_1.mp4", "task_2.mp4"):
        Path(name).write_text(f"old {name}")
    publish(Place(tmp_path, "videos"), 1, ["task_1.gif"])
    assert contents(tmp_path, "[!.]*") == {"1 task_1.gif"}
    assert contents("earlier") == {"old task_1.mp4", "old task_2.mp4"}


def test_a_command_that_fails_changes_nothing(tmp_path):
    publish(Place(tmp_path, "kind"), 1, ["a.csv"])
    with pytest.raises(FileNotFoundError):
        publish(Place(tmp_path, "kind"), 2, ["a.csv", "no/folder"])
    assert contents(tmp_path) == {"1 a.csv"}


@pytest.fixture
def hold_open(monkeypatch):
    """As on Windows, where an open file can be neither moved nor replaced."""
    replace, refusals = os.replace, {}

    def refusing(source, target):
        for path in (Path(source).absolute(), Path(target).absolute()):
            if refusals.get(path) and path.exists():
                refusals[path] -= 1
                raise PermissionError(13, "Access is denied", str(path))
        replace(source, target)

    monkeypatch.setattr(os, "replace", refusing)
    monkeypatch.setattr(files, "RETRY_PAUSES", (0, 0))
    return lambda name, tries: refusals.update({Path(name).absolute(): tries})


def test_a_file_that_is_held_open_loses_neither_its_old_nor_its_new_content(tmp_path, hold_open):
    files.write_atomically(Path("a.txt"), "first")
    hold_open("a.txt", 2)
    files.write_atomically(Path("a.txt"), "second")
    hold_open("a.txt", 99)
    with pytest.raises(UserError, match=r"has it open.*a\.new-"):
        files.write_atomically(Path("a.txt"), "third")
    assert (Path("a.txt").read_text(), contents(".")) == ("second", {"second", "third"})


def test_an_output_with_a_file_held_open_stays_whole_beside_the_new_one(tmp_path, hold_open):
    publish(Place(tmp_path, "kind"), 1, ["a.csv", "b.png"])
    hold_open("b.png", 99)
    with pytest.raises(UserError, match=r"b\.png cannot be replaced"):
        publish(Place(tmp_path, "kind"), 2, ["a.csv", "b.png"])
    assert contents(".", "[!.]*") == {"1 a.csv", "1 b.png"}
    assert contents(".", "new-*/[!.]*") == {"2 a.csv", "2 b.png"}


@pytest.mark.slow
def test_evaluations_videos_and_diagnostics_of_a_run_keep_each_other(command):
    command("train-rl", *TINY_WORDS, "out=run")
    main = read_returns("run/eval")
    assert "earlier" not in command("eval-rl", "run=run").out

    results = [main]
    for keys in (["eval.tasks=2"], ["eval.seed=4"], ["eval.checkpoint=best_training"]):
        assert f"moved to {Path('run/eval/earlier')}" in command("eval-rl", "run=run", *keys).out
        results.append(read_returns("run/eval"))
    assert len(results[1]["tasks"]) == 2
    kept = [json.loads(file.read_text()) for file in Path("run").rglob("returns.json")]
    assert len(kept) == 4
    assert all(result in kept for result in results)

    Path("loose").mkdir()
    for name in ("last", "best_training"):
        command("eval-rl", f"run={shutil.copy(f'run/checkpoints/{name}.safetensors', 'loose')}")
    assert len(list(Path("loose").rglob("returns.json"))) == 2

    command("render", "run=run", "video.format=gif")
    command("render", "run=run", "video.format=gif", "eval.seed=1", "video.tasks=1")
    assert [file.name for file in Path("run/videos").glob("*.gif")] == ["task_1.gif"]
    assert len(list(Path("run/videos/earlier").rglob("*.gif"))) == 2

    for tasks in (2, 3):
        command("diagnose", "run=run", f"diagnose.tasks={tasks}", "diagnose.gammas=[]")
    assert len(list(Path("run").rglob("diagnostics.json"))) == 2


def test_two_studies_of_one_name_and_a_test_of_other_eval_keys_keep_each_other(command):
    study = {"envs": ["nav2d"], "settings": TINY, "tests": {"few": {"eval.tasks": 2}}}
    Path("other").mkdir()
    for file, algo in (("mine.yaml", "maml"), ("other/mine.yaml", "fomaml")):
        Path(file).write_text(yaml.safe_dump(study | {"methods": {algo: {"algo": algo}}}))
        assert command("study", file, "jobs=1").status == 0
    (earlier,) = Path("results/mine/earlier").rglob("returns.csv")
    assert ",maml," in earlier.read_text()
    assert ",fomaml," in Path("results/mine/returns.csv").read_text()
    (run,) = Path("runs/studies/nav2d").glob("maml-*")
    assert len(read_returns(run / "eval")["tasks"]) == 4
    assert len(read_returns(run / "eval/eval.tasks-2")["tasks"]) == 2
