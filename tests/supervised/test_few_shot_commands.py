"""The supervised commands, as a user types them."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from few_shot_helpers import (
    SMALL,
    SMALL_IMAGES,
    picture,
    read_scores,
    save_picture,
    words,
    write_classes,
)
from helpers import NO_EVALUATION, TINY, checkpoint_of
from PIL import Image
from scipy import stats

import metarl_l2f

CLASSES = {"=red": 2, "grün, hell": 6, "blue [dark]": 18}


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    write_classes(folder / "pictures")
    images = {"task.root": folder / "pictures", "algo.inner_rate": 0.1, "model.channels": 8}
    metarl_l2f.train_supervised(SMALL_IMAGES | images | {"out": folder / "run", "eval.steps": 5})
    metarl_l2f.train_supervised(SMALL | {"out": folder / "sine", "eval.after_training": False})
    metarl_l2f.train(TINY | NO_EVALUATION | {"out": folder / "rl"})
    return folder


@pytest.fixture
def _runs(trained):
    shutil.copytree(trained, ".", dirs_exist_ok=True)
    for count, (name, label) in enumerate(CLASSES.items(), start=1):
        write_classes("my support", [label], count, lambda _, name=name: name)
        save_picture(f"new/{label:02}.PNG", picture(label, 9, size=40))


def test_training_writes_a_run_with_scores_and_fits(command):
    output = command("train-supervised", *words(SMALL), "out=my run, [1]")
    assert (output.status, output.err) == (0, "")
    assert "l2f on sinusoid 5-shot, 4 held-out test tasks" in output.out
    assert "no ensemble; batch norm: none" in output.out
    folder = Path("my run, [1]")
    results = read_scores(folder / "eval")
    scores = [task["scores"][2] for task in results["tasks"]]
    interval = stats.t.interval(0.95, 3, np.mean(scores), stats.sem(scores))
    assert results["steps"][2] == {
        "step": 2,
        "mean": pytest.approx(np.mean(scores)),
        "ci95": pytest.approx([max(0, interval[0]), interval[1]]),
    }
    assert float(read_csv(folder / "eval/scores.csv")[2]["mean"]) == results["steps"][2]["mean"]
    assert all(
        np.asarray(Image.open(folder / f"eval/{name}.png")).std() for name in ("scores", "fits")
    )
    assert len(list(folder.glob("events.*"))) == 1

    assert command("eval-supervised", f"run={folder}", "out=again").status == 0
    assert read_scores("again") == results


@pytest.mark.usefixtures("_runs")
def test_another_set_is_evaluated_with_the_runs_episodes_beside_the_main_result(command):
    write_classes("birds", range(12, 24), name=lambda label: f"{label + 1:03}.Bird")
    main = read_scores("run/eval")
    output = command("eval-supervised", "run=run", "task=cub", "task.root=birds")
    assert "cub 3-way 1-shot (trained on folder 3-way 1-shot)" in output.out
    assert "48 of the set's 11,788 images: not comparable" in output.out
    assert read_scores("run/eval/name-cub_root-birds")["protocol"]["task"]["image_size"] == 16
    assert command("eval-supervised", "run=run", "model.batch_norm=inductive").status == 0
    assert read_scores("run/eval/model.batch_norm-inductive")["batch_norm"] == "inductive"
    assert read_scores("run/eval") == main


@pytest.mark.usefixtures("_runs")
def test_a_run_resumes_with_its_own_command_after_its_data_has_moved(command):
    Path("pictures").rename("moved")
    again = SMALL_IMAGES | {"task.root": "moved", "train.iterations": 5}
    del again["model.channels"]
    output = command("train-supervised", *words(again), "algo=l2f", "out=run", "resume=true")
    assert (output.status, output.err) == (0, "")
    assert checkpoint_of("run").config.task.root == str(Path("moved").absolute())


@pytest.mark.usefixtures("_runs")
def test_predict_names_each_picture_alike_alone_or_among_others(command):
    shutil.rmtree("pictures")
    assert command("predict", "run=run", "support=my support", "images=new").status == 0
    rows = read_csv("run/predictions.csv")
    assert [row["label"] for row in rows] == ["'=red", "grün, hell", "blue [dark]"]
    assert all(1 / 3 < float(row["probability"]) <= 1 for row in rows)

    command("predict", "run=run", "support=my support", "images=new/06.PNG", "out=one.csv")
    (alone,) = read_csv("one.csv")
    assert (alone["image"], alone["label"]) == (rows[1]["image"], rows[1]["label"])
    assert float(alone["probability"]) == pytest.approx(float(rows[1]["probability"]), abs=1e-4)

    shutil.rmtree("my support/=red")
    command("predict", "run=run", "support=my support", "images=new")
    rows = read_csv("run/predictions.csv")
    assert [row["label"] for row in rows[1:]] == ["grün, hell", "blue [dark]"]
    assert all(float(row["probability"]) >= 0.5 for row in rows)

    write_classes("my support", [8, 20, 24], 2)
    command("predict", "run=run", "support=my support", "images=my support", "eval.steps=100")
    rows = read_csv("run/predictions.csv")
    assert len({row["label"] for row in rows}) == 5  # of a run that trained on three ways
    assert all(row["label"] == Path(row["image"]).parent.name for row in rows)


IMAGES = " ".join(words(SMALL_IMAGES))


@pytest.mark.usefixtures("_runs")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train-supervised task=omniglott", "Did you mean 'omniglot'?"),
        ("train-supervised task=omniglot", "images_background.zip from https://"),
        ("train-supervised task=folder task.root=nowhere", "nowhere does not exist"),
        ("train-supervised task=folder task.root=new", "a folder of images for each class"),
        ("train-supervised task=mini_imagenet task.root=pictures", "no split folders or"),
        ("train-supervised task.root=pictures", "Add task=folder"),
        ("train-supervised task=custom", "Pass it as sampler="),
        ("train-supervised task.ways=3", "Unknown key 'task.ways'"),
        ("train-supervised task.waves.amplitude=[5,1]", "lower end first"),
        ("train-supervised model.backbone=conv4 model.batch_norm=inductive", "takes images"),
        ("train-supervised algo=l2f_prototypes", "For regression use"),
        ("train-supervised algo=maml algo.warp=true", "Give your variant its own"),
        ("train-supervised algo.scope=filter", "needs algo.attenuation=static"),
        ("train-supervised eval.checkpoint=ensemble", "train.ensemble=2"),
        ("train-supervised train.tasks=1000000 task.shots=100000", "GB of memory"),
        ("train-supervised model.hidden=[65536,65536,65536,65536,65536]", "GB of memory"),
        (f"train-supervised {IMAGES} task.ways=5", "(there are 4 train, 4 validation, 4 test)"),
        (f"train-supervised {IMAGES} task.shots=3", "test split 'class08' has 4"),
        (f"train-supervised {IMAGES} task.image_size=8", "at least 16 pixels"),
        (f"train-supervised {IMAGES} task.image_size=9999", "less than or equal to 512"),
        (f"train-supervised {IMAGES} task.cache=new/06.PNG", "choose a writable folder"),
        ("train-supervised out=run", "already holds a run"),
        ("train-supervised out=run resume=true task=sinusoid", "task=sinusoid, but the run has"),
        ("train-supervised out=run resume=true task.shots=2", "task.shots=2, but the run has 1"),
        ("train-supervised out=rl resume=true", "holds an RL run"),
        ("eval-rl run=run", "holds a supervised run"),
        ("eval-supervised run=run task.channels=1", "does not fit this task and model"),
        ("eval-supervised run=run algo=maml", "algo was fixed by training"),
        ("eval-supervised run=run eval.checkpoint=best", "is unknown"),
        ("predict run=run images=new", "Add support=PATH"),
        ("predict run=run support=new images=new", "at least two classes"),
        ("predict run=run support=pictures/none images=new", "does not exist"),
        ("predict run=sine support=pictures images=new", "trained on task=sinusoid"),
        ("diagnose run=run tasks=3", "Did you mean 'diagnose.tasks'?"),
        ("diagnose", "Name the run"),
    ],
    ids=lambda text: text[-40:],
)
def test_a_mistake_gets_its_cause_and_changes_nothing(command, line, message):
    before = {path: path.stat().st_mtime_ns for path in Path().rglob("*")}
    output = command(*line.split())
    assert output.status == 1
    assert message in output.err
    assert before == {path: path.stat().st_mtime_ns for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("train-supervised task=omniglot", "task.ways=5"),
        ("eval-supervised", "eval.queries"),
        ("predict", "support=PATH"),
        ("diagnose", "diagnose.gammas"),
    ],
)
def test_help_lists_the_keys(command, name, key):
    output = command(*name.split(), "--help")
    assert (output.status, key in output.out) == (0, True)


@pytest.mark.usefixtures("_runs")
def test_a_sweep_is_compared_across_seeds_and_beside_rl_runs(command):
    sweep = ["-m", *words(SMALL), "seed=1,2", "algo=maml,l2f", "algo.inner_rate=0.01", "out=sweep"]
    assert command("train-supervised", *sweep).status == 0
    output = command("compare", "sweep", "run", "rl")
    assert "Protocols differ: scores on" in output.out
    rows = {
        (row["task"], row["method"], row["step"]): row for row in read_csv("comparison/scores.csv")
    }
    seeds = [
        read_scores(f"sweep/seed-{seed}_algo-maml/eval")["steps"][1]["mean"] for seed in (1, 2)
    ]
    row = rows["sinusoid 5-shot", "maml", "1"]
    assert (row["seeds"], row["metric"]) == ("2", "mean squared error")
    assert float(row["mean"]) == pytest.approx(np.mean(seeds))
    assert rows["folder 3-way 1-shot", "l2f", "0"]["batch norm"] == "transductive"
    assert {"returns.md", "learning.png", "scores_learning.png"} < {
        path.name for path in Path("comparison").iterdir()
    }
