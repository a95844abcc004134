"""Nothing that a run has learned from is scored as held out."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from few_shot_helpers import SMALL, SMALL_IMAGES, read_scores, words, write_classes
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st

from metarl_l2f import UserError, load_supervised, train_supervised
from metarl_l2f.supervised.data.classes import ImageClass, Layout
from metarl_l2f.supervised.data.holding_out import divide, seen_class
from metarl_l2f.supervised.data.splits import by_fixed_rule

UNSCORED = {"eval.after_training": False}


def by_rule(named):
    """Classes under their names, each of which has the examples 10 × its number and up."""
    placed = by_fixed_rule([ImageClass(name, []) for name in sorted(named)], Layout())
    return [
        seen_class(one.name, one.split, range(10 * named[one.name], 10 * named[one.name] + 6))
        for one in placed
    ]


@given(
    st.integers(3, 30),
    st.integers(0, 60),
    st.sets(st.integers(0, 29), max_size=3),
    st.booleans(),
    st.randoms(),
)
def test_no_added_removed_or_renamed_class_makes_a_trained_one_held_out(
    count, added, removed, renames, rng
):
    first = by_rule({f"c{number:02}": number for number in range(count)})
    trained = divide(first, None, is_by_rule=True).record
    now = {
        f"c{n:02}" if not renames else f"{rng.random()}-{n}": n
        for n in range(count)
        if n not in removed
    }
    found = by_rule(now | {f"{rng.choice('abcz')}x{n}": 100 + n for n in range(added)})
    places, record, _ = divide(found, trained, is_by_rule=True)

    def examples(classes, *splits):
        return {one.sketch[0] for one in classes if one.split in splits}

    assert not examples(record.classes, "test") & examples(first, "train", "validation")
    assert not examples(record.classes, "validation") & examples(first, "train")
    if not removed:
        assert record.sha256 == trained.sha256
        assert [found[place].sketch for place in places["test"]] == [
            one.sketch for one in first if one.split == "test"
        ]


def test_a_name_that_is_not_utf_8_is_recorded():
    record = divide([seen_class("b\udce4r", "train", [1])], None).record
    assert json.loads(record.model_dump_json())["classes"] == [["b\\udce4r", "train", [1]]]


def test_a_run_keeps_its_split_when_classes_are_added(command):
    write_classes("pictures")
    output = command("train-supervised", *words(SMALL_IMAGES), "out=run").out
    assert "Split by a fixed rule" in output
    assert "test: 4 classes (class08, class09, class10, class11)" in output
    assert json.loads(Path("run/split.json").read_text())["train"] == [
        f"class0{n}" for n in range(4)
    ]
    before = read_scores("run/eval")

    write_classes("pictures", range(12, 48), name="a{:02}".format)
    assert "without 36 new class(es)" in command("eval-supervised", "run=run").out
    after = read_scores("run/eval")
    assert (after["steps"], after["distribution"]) == (before["steps"], "held out")


def test_a_trained_class_is_left_out_of_another_set_under_any_name_and_size():
    write_classes("pictures")
    run = train_supervised(SMALL_IMAGES | UNSCORED)
    write_classes("other/train", range(20, 23))
    write_classes("other/test", [0, 1, 5, 30, 31, 32], name="new{}".format)
    results = run.evaluate({"task.root": "other", "task.image_size": 18})
    assert results["protocol"]["data"]["classes"]["test"] == 3
    assert "new0, new1, new5" in results["notes"][0]
    with pytest.raises(UserError, match=r"(?s)too few classes.*training has used them"):
        run.evaluate({"task.root": "other", "task.ways": 4})


def test_a_run_does_not_test_on_what_its_starting_weights_learned_or_on_copies():
    write_classes("pictures")
    first = train_supervised(SMALL_IMAGES | UNSCORED)
    write_classes("pictures", range(12, 40), name="a{:02}".format)
    shutil.copytree("pictures/a12", "pictures/z copy")
    second = train_supervised(SMALL_IMAGES | {"model.start_from": first.path})
    split = json.loads((second.path / "split.json").read_text())
    assert split["test"] == ["class08", "class09", "class10", "class11"]
    assert split["validation"] == ["a37", "a38", "a39", "class04"]


def test_resuming_needs_the_same_pictures_in_any_place():
    write_classes("pictures")
    train_supervised(SMALL_IMAGES | UNSCORED | {"out": "run"})
    write_classes("others", range(12, 24), name=lambda label: f"class{label - 12:02}")
    again = {"out": "run", "resume": True, "train.iterations": 5}
    with pytest.raises(UserError, match="Cannot resume on other data"):
        train_supervised(again | {"task.root": "others"})
    Path("pictures").rename("moved")
    assert len(train_supervised(again | {"task.root": "moved"}).metrics) == 5


def test_a_sampler_that_ignores_the_split_is_not_held_out():
    def lines(rng, split, offset=0):
        x = rng.uniform(size=(4, 1))
        return x, x + offset, x, x + offset

    def apart(rng, split):
        return lines(rng, split, offset=split == "test")

    assert (
        read_scores(train_supervised(SMALL, sampler=lines).path / "eval")["distribution"]
        == "training"
    )
    run = train_supervised(SMALL | {"out": "run"}, sampler=apart)
    assert read_scores(run.path / "eval")["distribution"] == "held out"
    with pytest.raises(UserError, match="other data"):
        train_supervised({"out": "run", "resume": True}, sampler=lambda *a: lines(*a, offset=5))


def test_a_format_1_run_on_a_folder_gives_its_numbers_and_says_what_is_unknown():
    shutil.copytree(ROOT / "tests/data/format_1_folder", "run")
    write_classes("pictures")
    here = {"task.root": "pictures", "device": "cpu"}
    results = load_supervised("run", here).evaluate()
    np.testing.assert_allclose(
        *([one["scores"] for one in r["tasks"]] for r in (results, read_scores("run/eval")))
    )
    assert results["distribution"] == "unknown"
    assert "Format 1 stored no record" in results["notes"][0]

    resumed = train_supervised(here | {"out": "run", "resume": True, "train.iterations": 6})
    assert len(resumed.metrics) == 6
    assert read_scores("run/eval")["distribution"] == "unknown"
