"""Is it better? Against scipy, by hand, and on simulated seeds."""

from pathlib import Path

import numpy as np
import pytest
from helpers import TINY, read_csv, read_returns
from scipy import stats

import metarl_l2f
from metarl_l2f.experiments.differences import Method, differences
from metarl_l2f.experiments.seeds import Seeds
from metarl_l2f.reporting import inference

HEADER = "method,seed,episodes,return\n"


def method(label, scores, episodes=(0, 10, 20, 30), metric="return"):
    """`scores` is [seed, step]."""
    steps = [
        [{"mean": x, "episodes": n} for x, n in zip(row, episodes, strict=False)] for row in scores
    ]
    return Method(label, Seeds(steps, metric))


def rows(a, b):
    return [one.row() for one in differences(a, b, {})]


@pytest.mark.parametrize("sizes", [(4, 4), (5, 8), (12, 12)])
def test_against_scipy(sizes):
    rng = np.random.default_rng(0)
    a, b = rng.normal(0.8, 1, sizes[0]), rng.normal(0, 2, sizes[1])
    (row,) = rows(method("a", a[:, None]), method("b", b[:, None]))

    def size(x, y, axis):
        return abs(stats.ttest_ind(x, y, equal_var=False, axis=axis).statistic)

    test = stats.permutation_test((a, b), size, alternative="greater", n_resamples=20_000, rng=1)
    assert row["p"] == row["p_adjusted"] == pytest.approx(test.pvalue, abs=0.015 * (sizes[0] > 5))
    welch = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert (row["low"], row["high"]) == pytest.approx(welch)
    wins = stats.mannwhitneyu(a, b).statistic / (len(a) * len(b))
    assert row["probability_of_improvement"] == pytest.approx(wins)
    assert row["iqm_a"] == pytest.approx(np.sort(a)[len(a) // 4 : -(len(a) // 4)].mean())


def test_ties_and_constant_scores():
    assert inference.probability_of_improvement(np.array([1, 2]), np.array([2, 0])) == 2.5 / 4
    ones = method("a", np.full((4, 1), 0.1))
    assert rows(ones, ones)[0]["p"] == 1
    (row,) = rows(ones, method("b", np.zeros((4, 1))))
    assert (row["p"], row["verdict"]) == (pytest.approx(2 / 70), "a is better")


NOISES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.lognormal(0, 1.5, shape),
    "some seeds fail": lambda rng, shape: (
        rng.normal(size=shape) - 50 * (rng.random((shape[0], 1)) < 0.3)
    ),
}


@pytest.mark.parametrize("sizes", [(5, 5), (3, 7)])
@pytest.mark.parametrize("noise", NOISES.values(), ids=list(NOISES))
def test_seeds_alone_differ_no_more_often_than_the_level(noise, sizes):
    rng, repeats, found = np.random.default_rng(0), 1000, 0
    for _ in range(repeats):
        tests = inference.permutation_test(*(noise(rng, (size, 4)) for size in sizes))
        found += (tests.adjusted <= inference.LEVEL).any()
    assert stats.binomtest(int(found), repeats, 0.05, alternative="greater").pvalue > 0.01
    assert found > 25


def test_only_equal_episodes_are_compared_and_a_level_is_at_all():
    scores = np.arange(12.0).reshape(3, 4)
    maml, l2f = method("maml", scores), method("l2f", scores, (0, 20, 30, 40))
    found = rows(maml, l2f)
    assert [(row["episodes"], row["difference"]) for row in found] == [(0, 0), (20, 1), (30, 1)]
    assert {row["verdict"] for row in found} == {"too few seeds"}
    oracle = method("oracle", [[20.0] * 4], [0] * 4)
    assert [row["difference"] for row in rows(oracle, l2f)] == [16, 15, 14, 13]


def test_a_lower_error_is_better():
    low, high = (
        method(x, np.arange(4.0)[:, None] + x, metric="mean squared error") for x in (0, 9)
    )
    (row,) = rows(low, high)
    assert (row["verdict"], row["probability_of_improvement"]) == ("a is better", 1)


def test_compare_takes_runs_evaluations_and_outside_results(command):
    for seed in (1, 2):
        metarl_l2f.train(TINY | {"algo": "maml", "seed": seed, "out": f"runs/{seed}"})
        command("eval-rl", f"run=runs/{seed}", "algo.inner_rate=0.1", f"out=slower/{seed}")
    metarl_l2f.train(TINY | {"algo": "oracle", "out": "oracle"})
    command("eval-rl", "run=runs/1", "env.start=shifted")
    Path("theirs.csv").write_text(HEADER + "=PEARL,1,4,-1\n=PEARL,2,4,-3\n")
    shown = command("compare", "runs", "slower", "oracle", "theirs.csv")
    assert "Too few seeds" in shown.out
    assert "theirs.csv is taken at its word" in shown.out

    mean = np.mean([read_returns(f"runs/{seed}/eval")["steps"][1]["mean"] for seed in (1, 2)])
    found = [row for row in read_csv("comparison/differences.csv") if row["episodes"] == "4"]
    assert len(found) == 6
    assert (found[2]["b"], float(found[2]["difference"])) == (
        "'=PEARL (from theirs.csv)",
        pytest.approx(mean + 2),
    )
    best = read_returns("oracle/eval")["steps"][0]["mean"]
    assert float(read_csv("comparison/regret.csv")[1]["regret_mean"]) == pytest.approx(best - mean)

    shown = command("compare", "runs/1", "runs/1/eval/start-shifted/returns.json")
    assert "Protocols differ on nav2d, in env.start" in shown.out
    assert not Path("comparison/differences.csv").exists()
    assert (
        "several sets" in command("compare", "runs/1", "runs/1/eval/start-shifted", "optimum=0").err
    )


def test_a_name_stays_text_in_the_note_under_the_differences(command):
    Path("t.csv").write_text(HEADER + "<b>,1,0,1\n<b>,1,2,1\nB,1,0,1\nB,1,3,1\n")
    assert command("compare", "t.csv").status == 0
    last = Path("comparison/differences.md").read_text(encoding="utf-8").splitlines()[-3:]
    assert any(line.startswith(r"\<b\> (from t.csv) and B") for line in last)


def test_a_table_as_a_spreadsheet_saves_it(command):
    text = "\ufeffMy results\r\nSeed;Method;Return;Episodes\r\n1; A ;−2.5;0\r\n\r\n1;B;1e1;0.0\r\n"
    Path("t.csv").write_bytes((text + "mean;B;7;0\r\n2;Total;7.5;0").encode())
    assert command("compare", "t.csv", "optimum=10").status == 0
    assert [row["regret_mean"] for row in read_csv("comparison/regret.csv")] == ["12.5", "0.0"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("method,return\nA,1\n", "needs a header with the columns"),
        (HEADER + "A,1,0,1,5\n", "one cell for each column"),
        (HEADER + 'A,1,0,"1,5"\n', "'1,5' under return"),
        (HEADER + "A,1,0,nan\n", "'nan' under return"),
        (HEADER + "A,1,0.5,1\n", "a count of episodes"),
        (HEADER + "A,1,0,1\nA,1,0,2\n", "repeats"),
        (HEADER + "A,1,0,1\nA,2,5,2\n", "different counts"),
    ],
)
def test_bad_tables_are_named(command, text, message):
    Path("t.csv").write_text(text)
    assert message in command("compare", "t.csv").err
    assert not Path("comparison").exists()
