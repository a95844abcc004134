"""A typed key that can have no effect is refused, with the reason."""

import math
from pathlib import Path

import pytest
import yaml
from few_shot_helpers import SMALL, SMALL_IMAGES, configure, words, write_classes
from helpers import NO_EVALUATION, TINY, TINY_WORDS, checkpoint_of, for_training, gym_choices

import metarl_l2f
from metarl_l2f import UserError
from metarl_l2f.supervised.optimiser import outer_rate

RL = [
    ({"algo": "promp"}, "trpo.max_kl", 5, {"algo": "maml"}),
    ({"algo": "random"}, "trpo.max_kl", 5, {"algo": "pretrain"}),
    ({"algo": "pretrain"}, "trpo.hessian_fraction", 0.5, {"algo": "maml"}),
    ({"algo": "maml"}, "promp.rate", 0.5, {"algo": "mmaml"}),
    ({"algo": "maml"}, "algo.context_size", 3, {"algo": "context"}),
    ({}, "algo.kwargs.a", 1, {"algo.module": "m:R", "algo.name": "mine"}),
    ({}, "policy.kwargs.a", 1, {"policy.module": "m:N"}),
    ({"policy.module": "m:N"}, "policy.hidden", [3], {"policy.module": None}),
    ({}, "rollouts.timeout", 3, {"rollouts": "dask"}),
    ({}, "rollouts.simulator_timeout", 3, {"env": "gym", "env.id": "a"}),
    ({}, "algo.multi_step_iterations", 3, {"algo.inner_steps": 2}),
    ({}, "log.wandb_project", "p", {"log.wandb": True}),
    ({"train.validate_every": 0}, "train.validation_tasks", 3, {"train.validate_every": 1}),
    ({"eval.steps": 1}, "eval.later_rate_factor", 0.1, {"eval.steps": 2}),
]
SUPERVISED = [
    ({"task": "folder"}, "model.hidden", [500, 500], {"model.backbone": "mlp"}),
    ({}, "model.channels", 8, {"task": "folder"}),
    ({}, "model.vectorise", False, {"model.backbone": "custom"}),
    ({}, "algo.dropgrad_rate", 0.5, {"algo.dropgrad": "gaussian"}),
    ({"task": "embeddings"}, "algo.leo.dropout", 0.9, {"algo": "leo"}),
    ({}, "train.drop_factor", 0.5, {"train.drop_every": 2}),
    ({"algo": "fomaml"}, "algo.first_order_iterations", 5, {"algo": "maml"}),
    ({"algo": "maml"}, "algo.differentiate_embedding", True, {"algo": "l2f"}),
    ({"algo": "nearest_neighbour"}, "algo.inner_rate", 1, {"algo": "pretrain"}),
    ({"task": "custom"}, "task.shots", 3, {"task": "sinusoid"}),
]


@pytest.mark.parametrize(
    ("make", "context", "key", "value", "enabling"),
    [(for_training, *case) for case in RL] + [(configure, *case) for case in SUPERVISED],
)
def test_a_key_is_refused_only_where_it_has_no_effect(make, context, key, value, enabling):
    with pytest.raises(UserError, match=f"{key} would change nothing: it applies only"):
        make(context | {key: value})
    assert make(context | enabling | {key: value}).plain() != make(context | enabling).plain()


def test_a_standard_deviation_is_refused_for_discrete_actions():
    with pytest.raises(UserError, match="only to continuous actions"):
        metarl_l2f.train(TINY | gym_choices("Levers") | {"policy.initial_std": 0.1})


def test_in_a_sweep_a_key_applies_to_the_methods_that_have_it(command):
    sweep = ["train-rl", "-m", *TINY_WORDS, "eval.after_training=false", "promp.rate=0.1,0.2"]
    assert "promp.rate would change nothing" in command(*sweep, "algo=maml,l2f").err
    assert command(*sweep, "algo=maml,promp", "out=sweep").status == 0
    runs = [checkpoint_of(folder).config for folder in Path("sweep").iterdir()]
    rates = sorted((config.algo.name, config.promp.rate) for config in runs)
    assert rates == [("maml", 0.001), ("promp", 0.1), ("promp", 0.2)]


def test_commands_on_a_stored_run_refuse_what_they_do_not_read(command):
    write_classes("pictures")
    command("train-supervised", *words(SMALL_IMAGES | NO_EVALUATION), "algo=meta_sgd", "out=few")
    command("train-rl", *TINY_WORDS, "eval.after_training=false", "out=rl")
    predict = ["predict", "run=few", "support=pictures", "images=pictures"]
    for *given, key in [
        [*predict, "task.ways=9"],
        [*predict, "eval.tasks=3"],
        [*predict, "task.root=nowhere"],
        [*predict, "model.batch_norm=inductive"],
        ["eval-supervised", "run=few", "algo.inner_rate=1"],
        ["eval-rl", "run=rl", "eval.after_training=true"],
        ["eval-supervised", "run=few", "eval.queries=1", "task.queries=3"],
        ["eval-rl", "run=rl", "resume=true"],
        ["eval-rl", "run=rl", "rollouts.timeout=3"],
        ["render", "run=rl", "eval.tasks=9"],
        ["diagnose", "run=rl", "eval.steps=2"],
        ["extract-features", "task=folder", "task.root=pictures", "task.ways=3"],
        ["study", "navigation", "train=false", "jobs=2"],
    ]:
        assert f"{key.partition('=')[0]} would change nothing" in command(*given, key).err
    assert "preset=paper would change it" in command("eval-rl", "run=rl", "preset=paper").err


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"seeds": [1, 2, 3], "settings": {"seed": 7}}, "seeds would change nothing"),
        ({"published": {"nav2d": {"MALM": [1]}}}, "published has 'MALM'"),
        ({"published": {"ant_dir": {"MAML": [1]}}}, "published has 'ant_dir'"),
        ({"paths": ["L2F"]}, "paths has 'L2F'"),
        ({"paths": ["MAML"], "envs": ["ant_dir"]}, "only on nav2d"),
        ({"settings": {"promp.rate": 0.1}}, "promp.rate would change nothing"),
        ({"settings": {"algo": "l2f"}}, "Every method has its own algo"),
    ],
)
def test_a_study_refuses_entries_without_effect(command, entries, message):
    study = {"envs": ["nav2d"], "methods": {"MAML": {"algo": "maml"}}} | entries
    Path("mine.yaml").write_text(yaml.safe_dump(study))
    assert message in command("study", "mine.yaml", "train=false").err


def test_a_quoted_number_is_a_number_and_true_is_not():
    config = for_training({"train.iterations": "60", "algo.inner_rate": "1e-3"})
    assert (config.train.iterations, config.algo.inner_rate) == (60, 0.001)
    with pytest.raises(UserError, match="valid number"):
        for_training({"train.iterations": True})


def test_the_schedule_follows_the_runs_length_also_when_it_is_extended():
    train = configure({"task": "sinusoid", "train.iterations": 50_000}).train
    assert outer_rate(train, 25_001) == pytest.approx(train.rate * (1 + 0.01) / 2)

    metarl_l2f.train_supervised(SMALL | NO_EVALUATION | {"out": "run"})
    longer = metarl_l2f.train_supervised({"out": "run", "resume": True, "train.iterations": 8})
    train = type(train).parse(longer.settings["train"])
    assert outer_rate(train, 5) == pytest.approx(
        0.01 * (0.01 + 0.99 * (1 + math.cos(math.pi / 2)) / 2)
    )
