"""Studies: what runs, what is skipped, and what is reported."""

import csv
import logging
import shlex
import shutil
from pathlib import Path

import distributed
import pytest
import yaml
from few_shot_helpers import SMALL_IMAGES, write_classes
from helpers import ROOT, TINY, read_csv, read_returns, untimed_metrics

import metarl_l2f
from metarl_l2f.config import studies
from metarl_l2f.config.kinds import RL, SUPERVISED
from metarl_l2f.config.studies import read_study
from metarl_l2f.experiments.studies.records import Record
from metarl_l2f.rl import training

STUDY = {
    "envs": ["nav2d"],
    "seeds": [1, 2],
    "settings": TINY,
    "methods": {"MAML": {"algo": "maml"}, "=random": {"algo": "random", "seed": 7}},
    "tests": {"shifted": {"env.start": "shifted"}},
    "published": {"nav2d": {"MAML": [None, -32.6]}},
    "paths": ["MAML"],
}
SMALL = {"envs": ["nav2d"], "settings": TINY, "methods": {"MAML": {"algo": "maml"}}}


def written(content, name="mine"):
    Path(f"{name}.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return f"{name}.yaml"


def means(name="mine"):
    rows = csv.DictReader(Path(f"results/{name}/returns.csv").read_text().splitlines())
    return {(row["method"], row["test"], row["step"]): float(row["mean"]) for row in rows}


def test_a_study_runs_in_parallel_reports_its_runs_and_never_repeats_them(command):
    assert command("study", written(STUDY), "jobs=2")[::2] == (0, "")
    folders = sorted(Path("runs/studies/nav2d").glob("maml-*"))
    for test, folder in (("", "eval"), ("env.start=shifted", "eval/start-shifted")):
        seeds = [read_returns(run / folder)["steps"][1]["mean"] for run in folders]
        assert means()["MAML", test, "1"] == pytest.approx(sum(seeds) / 2)
    assert ("'=random", "", "0") in means()
    files = {file.name for file in Path("results/mine").glob("[!.]*")}
    figures = {f"{x}.{y}" for x in ("adaptation", "learning", "paths") for y in ("png", "pdf")}
    tables = {"returns.md", "returns.csv", "returns.tex", "seeds.csv", "differences.csv"}
    assert files == figures | tables

    text = Path("results/mine/returns.md").read_text(encoding="utf-8")
    assert "| 0 episodes used | 4 episodes used | gain | worst seed |" in text
    assert "| –, -32.6 |" in text
    _, _, *words = shlex.split(next(line for line in text.splitlines() if "algo=maml" in line))
    assert command("train-rl", *words, "out=again", "eval.after_training=false").status == 0
    assert untimed_metrics("again") == untimed_metrics(folders[0])

    # The records are enough, for another study with the same run too.
    shutil.rmtree("runs")
    assert "0 of 1 runs to do" in command("study", written(SMALL, "other")).out
    assert not Path("runs").exists()
    more = written(SMALL | {"seeds": [1, 2, 3]}, "more")
    assert command("study", more, "train=false").status == 0
    assert "Incomplete: 2 of 3" in Path("results/more/returns.md").read_text(encoding="utf-8")


def test_a_supervised_study_crosses_variants_and_runs_again_on_other_data(command):
    write_classes("pictures")
    sizes = {key: value for key, value in SMALL_IMAGES.items() if key not in ("task", "task.root")}
    rates = {"slow": {"algo.inner_rate": 0.0}, "fast": {"algo.inner_rate": 0.3}}
    study = {"tasks": ["folder"], "settings": sizes, "methods": {"MAML": {"algo": "maml"}}}
    words = written(study | {"variants": rates}), "task.root=pictures", "jobs=1"
    assert command("study", *words)[::2] == (0, "")
    rows = list(csv.DictReader(Path("results/mine/scores.csv").read_text().splitlines()))
    fast = [float(row["mean"]) for row in rows if row["method"] == "MAML, fast"]
    alone = metarl_l2f.train_supervised(SMALL_IMAGES | rates["fast"] | {"algo": "maml", "seed": 1})
    assert fast == [step["mean"] for step in alone.evaluate()["steps"]]
    assert len({row["mean"] for row in rows if row["method"] == "MAML, slow"}) == 1

    assert "0 of 2 runs to do" in command("study", *words).out
    write_classes("pictures", labels=[20])
    assert "No run of mine has finished" in command("study", *words[:2], "train=false").out


def test_every_built_in_supervised_study_has_valid_settings(monkeypatch):
    monkeypatch.setattr(studies, "input_hashes", lambda config: {})  # which would read the images
    for name in SUPERVISED.groups.options("study"):
        _, study, trials = read_study(name, None, {})
        assert {trial.method for trial in trials} == study.lines.keys()


def test_a_broken_run_is_resumed_and_a_failure_stops_no_other(command, monkeypatch):
    done, iterate = [], training.run_iteration

    def failing_once(setup, state, iteration):
        done.append((setup.config.seed, iteration))
        if done == [(1, 1), (1, 2)]:
            raise metarl_l2f.UserError("The disk is full.")
        return iterate(setup, state, iteration)

    monkeypatch.setattr(training, "run_iteration", failing_once)
    file = written(SMALL | {"seeds": [1, 2]})
    first = command("study", file, "jobs=1")
    assert (first.status, "The disk is full." in first.out) == (1, True)
    assert command("study", file, "jobs=1").status == 0
    assert done == [(1, 1), (1, 2), (2, 1), (2, 2), (1, 2)]

    record = next(Path("results/records/nav2d").iterdir())
    record.write_text("{")
    assert f"{record} is damaged" in command("study", file).err


def test_dask_gives_the_result_of_a_local_run(command):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    quiet = {"scheduler_kwargs": {"dashboard": False}, "silence_logs": logging.CRITICAL}
    with distributed.LocalCluster(n_workers=1, **local, **quiet) as cluster:
        assert command("study", written(SMALL), f"address={cluster.scheduler_address}").status == 0
    run = metarl_l2f.train(TINY | {"algo": "maml", "seed": 1, "eval.after_training": False})
    assert means()["MAML", "", "1"] == run.evaluate()["steps"][1]["mean"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([1], "holds a list"),
        (SMALL | {"tasks": ["sinusoid"]}, "either envs"),
        (SMALL | {"seed": [1]}, "Did you mean 'seeds'"),
        (SMALL | {"envs": ["nav2d", "cheetah"]}, "env=cheetah is unknown"),
        (SMALL | {"tests": {"wide": {"policy.hidden": [9]}}}, "cannot change policy.hidden"),
        (SMALL | {"settings": {"out": "here"}}, "Leave that key out"),
        (SMALL | {"seeds": list(range(1001))}, "up to 1,000 runs"),
    ],
)
def test_a_bad_study_is_refused_before_anything_runs(content, message, command, tmp_path):
    output = command("study", written(SMALL, "good"), written(content))
    assert output.status == 1
    assert "mine.yaml" in output.err
    assert message in output.err
    assert {path.suffix for path in tmp_path.iterdir()} == {".yaml"}


def test_default_l2f_learns_on_every_published_seed_and_does_not_decay():
    """A record is named after all its settings, so these are runs of today's defaults."""
    trials = [one for one in read_study("equal_episodes", None, {})[2] if one.method == "L2F"]
    assert len(trials) == 18
    floors = {"nav2d": -6, "halfcheetah_vel": -55, "halfcheetah_dir": 400}
    for trial in trials:
        assert trial.choices.keys() == {"env", "algo", "seed"}
        record = Record.read(ROOT / "results", trial)
        best, last = max(score for _, score in record.validation), record.validation[-1][1]
        assert record.evaluations[""].steps[1].mean >= floors[trial.subject]
        assert trial.subject != "halfcheetah_dir" or last >= 0.9 * best


@pytest.mark.slow
def test_a_study_names_the_users_environments(command):
    envs = {"5% poles": {"env.id": "CartPole-v1", "env.vary.length": [0.1, 2.0]}}
    methods = {"MAML": {"algo": "maml"}, "told": {"algo": "oracle"}}
    assert (
        command("study", written(SMALL | {"envs": envs, "methods": methods}), "jobs=1").status == 0
    )
    assert "## 5% poles: held-out test tasks" in Path("results/mine/returns.md").read_text()
    assert {row["env"] for row in read_csv("results/mine/returns.csv")} == {"5% poles"}
    regret = float(read_csv("results/mine/regret.csv")[1]["regret_mean"])
    assert regret == pytest.approx(means()["told", "", "0"] - means()["MAML", "", "1"])
    study = SMALL | {"envs": ["gym"], "settings": TINY | envs["5% poles"]}
    assert command("study", written(study), "train=false").status == 0
    assert {row["env"] for row in read_csv("results/mine/returns.csv")} == {"CartPole-v1"}


def test_every_committed_record_belongs_to_a_built_in_study():
    """A change of defaults that leaves published figures without their command fails here."""
    planned = {}
    for name in RL.groups.options("study"):
        _, study, trials = read_study(name, None, {})
        planned[name] = {trial.name.as_posix() for trial in trials}
        assert {*study.paths, *(m for env in study.published.values() for m in env)} <= {
            *study.methods
        }
    records = ROOT / "results/records"
    # A supervised run's name needs its data, which is not in the repository.
    files = (file for env in RL.groups.options("env") for file in records.glob(f"{env}/*"))
    found = {file.relative_to(records).with_suffix("").as_posix() for file in files}
    assert set() < planned["leaderboard"] <= found <= set().union(*planned.values())


def test_a_method_may_have_seeds_of_its_own(command):
    methods = {"MAML": {"algo": "maml"}, "L2F": {"algo": "l2f"}}
    study = SMALL | {"seeds": [1, 2], "methods": methods, "own_seeds": {"L2F": [7, 8, 9]}}
    _, _, trials = read_study(written(study), None, {})
    assert [(trial.method, trial.config.seed) for trial in trials] == [
        ("MAML", 1),
        ("L2F", 7),
        ("MAML", 2),
        ("L2F", 8),
        ("L2F", 9),
    ]
    methods["L2F"]["seed"] = 3
    assert "both a seed and own_seeds" in command("study", written(study)).err


def test_a_method_runs_only_where_it_applies_and_a_trial_has_its_total(command):
    study = {
        "envs": ["gridworld", "bandit"],
        "settings": {"eval.tasks": 21, "eval.episodes": 1},
        "methods": {"best": {"algo": "bayes_optimal"}, "Thompson": {"algo": "thompson"}},
        "only": {"Thompson": ["bandit"]},
        "published": {"bandit": {"Thompson": "5.7 in total"}},
    }
    assert command("study", written(study), "jobs=1")[::2] == (0, "")
    rows = read_csv("results/mine/seeds.csv")
    assert [(row["env"], row["method"]) for row in rows] == [
        ("gridworld", "best"),
        ("bandit", "best"),
        ("bandit", "Thompson"),
    ]
    assert float(rows[0]["total"]) == pytest.approx(37.214, abs=1e-3)
    text = Path("results/mine/returns.md").read_text(encoding="utf-8")
    assert all(part in text for part in ("total of 4 episodes", "| 37.2 [", "| 5.7 in total |"))
    mistaken = written(study | {"only": {"Thompson": ["bandits"]}})
    assert "Did you mean 'bandit'" in command("study", mistaken).err
