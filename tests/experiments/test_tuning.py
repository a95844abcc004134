import shlex
from pathlib import Path

import pytest
import yaml
from helpers import TINY_WORDS, for_training, read_csv, untimed_metrics

from metarl_l2f.common.spreads import Spread
from metarl_l2f.experiments.tuning.space import default_space, edge_warnings
from metarl_l2f.rl.rollouts.sampler import Sampler

QUICK = [*TINY_WORDS, "algo=maml", "workers=1", "train.validation_tasks=4"]


def test_it_finds_a_rate_on_validation_tasks_and_prints_a_command_that_trains(command, monkeypatch):
    splits, sample = set(), Sampler.sample_tasks
    monkeypatch.setattr(Sampler, "sample_tasks", lambda *a: splits.add(a[2].split) or sample(*a))
    space = "tune.space.algo.inner_rate=[0.0,0.001,0.3]"
    words = *QUICK, "train.episodes=20", space, "tune.trials=6", "out=a b"
    shown = command("tune", *words, "env.horizon=20")
    assert splits == {"train", "validation"}

    trials = [row for row in read_csv("a b/trials.csv") if row["state"] == "finished"]
    best = max(trials, key=lambda row: float(row["validation_return"]))
    assert trials[0]["algo.inner_rate"] == "0.5"
    assert float(best["algo.inner_rate"]) >= 0.3
    assert "workers" not in yaml.safe_load(Path("a b/best.yaml").read_text())
    *_, given = shlex.split(shown.out.splitlines()[-1])
    assert command("train-rl", given, "out=final").status == 0
    scores = [row["return_validation"] for row in untimed_metrics("final")]
    assert max(scores) == float(best["validation_return"])


@pytest.mark.slow
def test_a_stopped_search_ends_as_an_unbroken_one_and_prunes(command, monkeypatch):
    words = *QUICK, "train.iterations=4", "tune.trials=9"
    assert "pruned, below the median" in command("tune", *words, "out=whole").out
    calls, collect = iter(range(10**6)), Sampler.collect

    def stopping(*arguments):
        if next(calls) == 70:
            raise KeyboardInterrupt
        return collect(*arguments)

    monkeypatch.setattr(Sampler, "collect", stopping)
    assert "resume=true" in command("tune", *words, "out=broken").err
    assert "already holds a search" in command("tune", *words, "out=broken").err
    assert "Cannot resume" in command("tune", "out=broken", "resume=true", "algo=l2f").err
    assert command("tune", "out=broken", "resume=true").status == 0
    for name in ("trials.csv", "best.yaml"):
        assert Path("whole", name).read_text() == Path("broken", name).read_text()
    before = next(calls)
    assert command("tune", "out=broken", "resume=true").status == 0
    assert next(calls) == before + 1


def test_a_trial_that_fails_stops_no_other(command):
    shown = command(
        "tune", *QUICK, "tune.space.algo.inner_rate=[1e30,1e31]", "tune.trials=2", "out=o"
    )
    assert [row["state"] for row in read_csv("o/trials.csv")] == ["finished", "failed"]
    assert "Trial 1 is best" in shown.out


def test_a_search_from_elsewhere_imports_nothing_unasked(command):
    Path("o").mkdir()
    Path("o/search.yaml").write_text("env: gym\nenv.id: stranger:Env-v0\ntrust: true\n")
    assert "trust=true" in command("tune", "out=o", "resume=true").err
    Path("o/search.yaml").write_text("tune.space.policy.module: ['stranger:Net']\n")
    assert "trust=true" in command("tune", "out=o", "resume=true").err


@pytest.mark.parametrize(
    ("keys", "own"),
    [
        ({"algo": "l2f"}, {"trpo.max_kl", "algo.inner_rate"}),
        ({"algo": "maml", "algo.inner_rate": None}, {"trpo.max_kl"}),
        ({"algo": "pretrain", "algo.inner_rate": None}, {"trpo.max_kl", "algo.inner_kl"}),
        ({"algo": "promp"}, {"promp.rate", "promp.clip", "algo.inner_rate"}),
        ({"algo": "rl2"}, {"algo.rate", "algo.entropy"}),
        ({"algo": "varibad"}, {"algo.rate", "algo.entropy", "algo.kl_weight"}),
    ],
)
def test_each_algorithm_searches_what_it_reads(keys, own):
    shared = {"advantage.discount", "advantage.gae_lambda"}
    assert default_space(for_training(keys), is_continuous=False).keys() == own | shared


@pytest.mark.parametrize(
    ("key", "ends", "value", "side"),
    [
        ("trpo.max_kl", [0.001, 1.0], 0.0015, "lower"),
        ("trpo.max_kl", [0.001, 1.0], 0.03, None),  # the middle, on its logarithmic scale
        ("trpo.max_kl", [0.001, 1.0], 0.6, "upper"),
        ("advantage.gae_lambda", [0.8, 1.0], 0.81, "lower"),
        ("advantage.gae_lambda", [0.8, 1.0], 1.0, None),  # nothing lies beyond
    ],
)
def test_edges(key, ends, value, side):
    found = list(edge_warnings({key: Spread(ends, True)}, {key: value}, for_training))
    assert [f"{side} edge" in text for text in found] == ([True] if side else [])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("eval.split=test", "validation tasks only"),
        ("train.validate_every=0", "no trial would be scored"),
        ("tune.trails=3", "Did you mean 'trials'"),
        ("tune.space.trpo.maxkl=[0.1,0.2]", "Did you mean 'max_kl'"),
        ("tune.space.trpo.max_kl=[-1,1]", "greater than 0"),
        ("tune.space.trpo.max_kl=0.1", "is not a list"),
        ("tune.space.promp.rate=[0.1,0.2]", "would change nothing"),
        ("tune.space.env.horizon=[5,50]", "scored alike"),
        ("trpo.max_kl=0.1 tune.space.trpo.max_kl=[0.1,0.2]", "Leave one out"),
        ("resume=true", "no search to resume"),
        ("config=missing.yaml", "is not a file"),
    ],
)
def test_mistakes_are_named_before_any_training(command, words, message):
    assert message in command("tune", *words.split(), "out=o").err
    assert not Path("o").exists()
