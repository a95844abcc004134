"""A result says where it came from, and tables read that."""

import csv
import os
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from helpers import NO_EVALUATION, ROOT, TINY, TINY_WORDS, checkpoint_of, line, read_returns

import metarl_l2f
from metarl_l2f import UserError
from metarl_l2f.reporting.intervals import estimate, significant
from metarl_l2f.reporting.plots import Curve, adaptation_figure, curves_figure
from metarl_l2f.rl import training
from metarl_l2f.runs.code import code_hashes

MODULE = """
import gymnasium, faulty_code, my_rewards

class Paid(faulty_code.Line):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, my_rewards.PAY + self.task / 1000, *rest

gymnasium.register("Paid-v0", Paid)
"""


def rows(file):
    return list(csv.DictReader(Path(file).read_text(encoding="utf-8").splitlines()))


def test_a_changed_environment_is_named_and_never_called_the_training_distribution(command):
    metarl_l2f.train(TINY | line(lo=0.0) | {"out": "run"})
    assert read_returns("run/eval")["distribution"] == "training"
    output = command("eval-rl", "run=run", "env.kwargs.lo=0.75", "workers=1").out
    assert "env.kwargs.lo=0.75 (trained with 0.0)" in output
    assert "training distribution" not in output
    results = read_returns("run/eval/kwargs.lo-0.75")
    assert results["changes"] == {"env.kwargs.lo": {"trained": 0.0, "evaluated": 0.75}}
    assert rows("run/eval/kwargs.lo-0.75/returns.csv")[0]["distribution"] == "changed"


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ({"env": "halfcheetah_vel"}, "held out"),
        ({"env": "halfcheetah_dir"}, "training"),
        (line("Overlapping"), "partly held out"),
    ],
)
def test_tasks_that_training_drew_are_not_held_out(choices, expected):
    run = metarl_l2f.train(TINY | choices | {"algo": "random", "train.iterations": 1})
    assert read_returns(run.path / "eval")["distribution"] == expected


def test_every_output_of_validation_tasks_says_so(command):
    assert (
        "validation tasks" in command("train-rl", *TINY_WORDS, "eval.split=validation", "out=a").out
    )
    assert "validation" in command("compare", "a").out
    assert "validation tasks" in command("render", "run=a", "video.tasks=1").out
    study = {"envs": ["nav2d"], "methods": {"M": TINY | {"eval.split": "validation"}}}
    Path("s.yaml").write_text(yaml.safe_dump(study))
    assert "validation tasks" in command("study", "s.yaml", "jobs=1").out
    tables = [*Path().glob("comparison/returns.*"), *Path().glob("results/s/returns.*")]
    assert len(tables) == 6
    for file in [*tables, Path("a/eval/returns.csv")]:
        assert "validation" in file.read_text(encoding="utf-8")


def test_compare_takes_its_labels_from_results_and_checkpoints(command):
    for algo in ("maml", "l2f"):
        metarl_l2f.train(TINY | {"algo": algo, "out": algo})
    Path("maml/config.yaml").write_text(
        Path("maml/config.yaml").read_text().replace("0.5", "0.125")
    )
    assert "0.125" not in command("compare", "maml", "l2f").out

    command("eval-rl", "run=maml", "out=l2f/eval")
    assert "holds a result of another run" in command("compare", "l2f").out
    scored = [row for row in rows("comparison/returns.csv") if row["mean"]]
    assert {row["method"] for row in scored} == {"maml"}

    command("eval-rl", "run=maml", "algo.inner_rate=0.25", "out=maml/eval")
    assert "maml (algo.inner_rate=0.25)" in command("compare", "maml").out


def test_compare_keeps_what_it_can_and_names_what_it_leaves_out(command):
    for seed in (1, 2, 3, 4):
        metarl_l2f.train(
            TINY | {"seed": seed, "eval.steps": 1 if seed == 3 else 3, "out": f"s/{seed}"}
        )
    Path("s/1/config.yaml").unlink()
    Path("s/2/metrics.jsonl").unlink()
    for folder in ("checkpoints", "eval"):
        shutil.rmtree(Path("s/4", folder))
    Path("s/4/config.yaml").unlink()
    Path("s/1/checkpoints/last.safetensors").write_text("damaged")
    output = command("compare", "s").out
    assert f"{Path('s/2/metrics.jsonl')} is missing" in output
    assert f"{Path('s/3')} was evaluated only up to step 1" in output
    assert f"{Path('s/4')} is left out" in output
    assert "(2 of 3 seeds)" in output
    table = rows("comparison/returns.csv")
    assert [row["seeds"] for row in table] == ["3", "3", "2", "2"]
    means = [read_returns(f"s/{seed}/eval")["steps"][1]["mean"] for seed in (1, 2, 3)]
    assert float(table[1]["worst_seed"]) == min(means)


def test_compare_says_what_it_cannot_know_of_format_1(command):
    shutil.copytree(ROOT / "tests/data/format_1_folder", "old")
    assert "Format 1 stored no record" in command("compare", "old").out
    whole = rows("comparison/scores.csv")
    assert whole[0]["distribution"] == "unknown"
    shutil.rmtree("old/checkpoints")
    assert "labels are from config.yaml" in command("compare", "old").out
    assert rows("comparison/scores.csv") == whole


@pytest.mark.slow
def test_changed_code_retrains_a_study_stops_a_resume_and_shows_in_an_evaluation(
    command, monkeypatch
):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # the edits come within one second
    Path("my_env.py").write_text(MODULE)
    Path("my_rewards.py").write_text("PAY = 0\n")
    settings = TINY | {"env.id": "my_env:Paid-v0", "workers": 1}
    Path("s.yaml").write_text(yaml.safe_dump({"envs": ["gym"], "methods": {"M": settings}}))
    command("study", "s.yaml", "jobs=1")
    (run,) = Path("runs/studies/gym").iterdir()

    Path("my_rewards.py").write_text(
        '"""Words."""\nPAY = 0  # a comment\nif __name__ == "__main__": pass'
    )
    assert "0 of 1 runs to do" in command("study", "s.yaml", "jobs=1").out
    Path("my_rewards.py").write_text("PAY = 100\n")
    assert "1 of 1 runs to do" in command("study", "s.yaml", "jobs=1").out
    assert float(rows("results/s/returns.csv")[0]["mean"]) == pytest.approx(800, abs=0.1)

    assert "code of my_rewards has changed" in command("eval-rl", f"run={run}", "workers=1").out
    assert read_returns(run / "eval")["distribution"] == "changed"
    again = NO_EVALUATION | {"out": run, "train.iterations": 3, "workers": 1}
    with pytest.raises(UserError, match="code of my_rewards has changed"):
        metarl_l2f.train(again | {"resume": True})
    metarl_l2f.train(again | {"resume": "anyway"})
    assert checkpoint_of(run).origin.notes == (
        "The code of my_rewards was changed at iteration 2.",
    )


def test_a_hash_follows_packages_and_entry_points_without_importing():
    Path("pack/deep").mkdir(parents=True)
    Path("pack/__init__.py").write_text("import numpy\nraise SystemExit('pack.envs:Mine')")
    Path("pack/envs.py").write_text("from .deep import physics")
    Path("pack/deep/physics.py").write_text("G = 9.8")
    Path("pack/other.py").write_text("")
    before = code_hashes(["pack:Mine-v0"])
    assert list(before) == ["pack", "pack.deep.physics", "pack.envs"]
    Path("pack/deep/physics.py").write_text("G = 1.6")
    after = code_hashes(["pack:Mine-v0"])
    assert [name for name in before if before[name] != after[name]] == ["pack.deep.physics"]
    assert "pack" not in sys.modules


def test_of_a_script_only_what_is_used_counts():
    def hashes(pay, iterations):
        file = Path(f"script_{pay}_{iterations}.py").absolute()
        file.write_text(f"PAY = {pay}\nN = {iterations}\nclass Env:\n def step(self): return PAY\n")
        namespace = {"__name__": "__main__"}
        exec(compile(file.read_text(), os.fspath(file), "exec"), namespace)
        return code_hashes([namespace["Env"]])

    assert hashes(1, 10) == hashes(1, 20) != hashes(2, 10)


def test_small_numbers_keep_their_digits(command):
    assert list(map(significant, [-0.00123456, 0.0048, 1234.56, 0])) == [
        "-0.00123",
        "0.00480",
        "1234.6",
        "0.0",
    ]
    small = TINY | NO_EVALUATION | line(scale=0.001) | {"out": "run"}
    output = command("train-rl", *[f"{k}={v}".replace("'", "") for k, v in small.items()]).out
    assert f"return {metarl_l2f.load_run('run').metrics[0]['return_pre']:.5f} before" in output


@pytest.mark.parametrize(("at_end", "iteration"), [(2.0, 4), (4.0, 5)])
def test_the_weights_chosen_on_validation_are_the_default(command, monkeypatch, at_end, iteration):
    scores = iter([1.0, 3.0, at_end])
    monkeypatch.setattr(training, "validation_return", lambda *_: next(scores))
    keys = [*TINY_WORDS, "train.iterations=5", "train.validate_every=2", "out=run"]
    named = f"checkpoint: best on validation (iteration {iteration})"
    assert named in command("train-rl", *keys).out
    assert named in command("render", "run=run", "video.tasks=1").out
    assert "unfinished" not in command("compare", "run").out

    run, task = metarl_l2f.load_run("run"), {"goal": [0.1, 0.2]}
    assert run.checkpoint == {"name": "best_validation", "iteration": iteration}
    for number in (4, 5):
        snapshot = metarl_l2f.load_run(f"run/snapshots/{number:07}.safetensors")
        assert (snapshot.adapt(task).returns == run.adapt(task).returns) == (number == iteration)


@pytest.mark.parametrize(
    "draw", [adaptation_figure, lambda panels: curves_figure(panels, "x", "y")]
)
def test_no_legend_lies_over_the_axes(draw):
    curves = [Curve(f"a long name {k} " * 4, [0, 1], [estimate([k, 1])] * 2) for k in range(2)]
    figure = draw({"title": curves})
    figure.draw_without_rendering()
    (legend,) = [axes.get_legend().get_window_extent() for axes in figure.axes if axes.get_legend()]
    assert not any(legend.overlaps(axes.get_window_extent()) for axes in figure.axes)
    assert legend.x1 <= figure.bbox.x1


def test_a_method_looks_the_same_in_every_panel():
    def curves(labels):
        return [Curve(label, [0, 1], [estimate([0, 1])] * 2) for label in labels]

    figure = curves_figure({"one": curves("ABCDEFGH"), "other": curves("HXB")}, "x", "y")
    one, other = (
        [(line.get_color(), line.get_linestyle()) for line in axes.lines] for axes in figure.axes
    )
    assert [other[0], other[2]] == [one[7], one[1]]
    assert len({*one, *other}) == 9
