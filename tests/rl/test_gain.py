"""Did it adapt?"""

import numpy as np
import pytest
from helpers import TINY, TINY_WORDS, read_returns
from hypothesis import given, strategies
from scipy import stats

import metarl_l2f
from metarl_l2f.rl.controls import partners
from metarl_l2f.rl.gain import verdict_lines


def test_the_gain_is_scipys_paired_interval_and_is_put_in_words(command):
    shown = command("train-rl", *TINY_WORDS, "eval.tasks=9", "out=run")
    results = read_returns("run/eval")
    before, after = np.array([task["returns"] for task in results["tasks"]]).T
    assert results["gain"]["mean"] == pytest.approx((after - before).mean())
    assert results["gain"]["ci95"] == pytest.approx(
        stats.ttest_rel(after, before).confidence_interval()
    )
    assert "Gain from step 0 to 1" in shown.out
    for interval, words in ([1, 3], "helps"), ([-3, -1], "hurts"), ([-1, 3], "not distinguishable"):
        assert words in verdict_lines(results | {"gain": {"mean": 0, "ci95": interval}})[0]


def test_controls_show_where_a_trained_policys_gain_comes_from():
    run = metarl_l2f.load_run("shipped:nav2d", {"eval.tasks": 12, "eval.steps": 1, "device": "cpu"})
    results = run.evaluate()
    before, after = (step["mean"] for step in results["steps"])
    wrong, start = (results["controls"][name] for name in ("wrong_task", "attenuated_start"))
    assert wrong["mean"] < before < start["mean"] < after
    assert wrong["step_1_lead"]["mean"] == pytest.approx(after - wrong["mean"])
    plain = run.evaluate({"eval.controls": False})
    assert (plain["steps"], plain["controls"]) == (results["steps"], {})


def test_an_oracle_has_no_gain_to_speak_of():
    results = metarl_l2f.train(TINY | {"algo": "oracle"}).evaluate()
    assert verdict_lines(results) == ["This policy does not adapt, so it has no gain."]
    assert results["controls"] == {}


@given(strategies.lists(strategies.integers(0, 3), min_size=2, max_size=30))
def test_partners_differ_unless_one_kind_has_the_majority(kinds):
    found = partners(kinds)
    assert sorted(found) == list(range(len(kinds)))
    if max(map(kinds.count, kinds)) <= len(kinds) // 2:
        assert all(kinds[own] != kinds[other] for own, other in enumerate(found))
