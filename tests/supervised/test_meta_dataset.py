"""Meta-Dataset's sampler and sources, and the methods that make a head for each episode."""

import csv
import io
import json
import shutil
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import plain
import pytest
import torch
from few_shot_helpers import (
    CLASSIFICATION,
    SMALL,
    Toy,
    assert_resumes_exactly,
    beside,
    colour_of,
    configure,
    gradient_of,
    meta_gradient,
    picture,
    read_scores,
    save_picture,
    words,
    write_classes,
)
from helpers import checkpoint_of
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from tfrecord.writer import TFRecordWriter
from torch.nn import functional as F
from torch.testing import assert_close

import metarl_l2f
from metarl_l2f.adaptation.adam import zero_moments
from metarl_l2f.common.tensors import for_tasks
from metarl_l2f.supervised.config import TrainSettings
from metarl_l2f.supervised.data.records import read_specification
from metarl_l2f.supervised.data.variable_episodes import ClassGroups, choose_classes, choose_counts
from metarl_l2f.supervised.model_settings import ModelSettings
from metarl_l2f.supervised.networks.backbones import Backbone
from metarl_l2f.supervised.optimiser import outer_rate, outer_step
from metarl_l2f.supervised.tasks.episodes import Shape
from metarl_l2f.supervised.tasks.meta_dataset import MetaDatasetTasks

TINY = SMALL | {
    "task": "meta_dataset",
    "task.root": "sources",
    "task.image_size": 16,
    "task.max_support": 12,
    "model.channels": 4,
    "algo.inner_steps": 1,
    "train.tasks": 2,
    "train.validation_tasks": 1,
    "eval.tasks": 2,
    "eval.steps": 1,
}
seeds = st.integers(0, 2**32)


@given(st.lists(st.integers(2, 1500), min_size=5, max_size=50), st.integers(50, 500), seeds)
def test_shots_and_queries_stay_within_their_bounds(sizes, max_support, seed):
    shots, queries = choose_counts(sizes, max_support, 10, np.random.default_rng(seed))
    assert queries == min(10, *(size // 2 for size in sizes))
    assert shots.min() >= 1
    assert (shots + queries <= sizes).all()
    assert shots.sum() <= min(max_support, sum(min(100, size - queries) for size in sizes))


def test_shots_follow_the_formula():
    rng = SimpleNamespace(random=lambda: 0.5, uniform=lambda *_: np.log([2, 1, 1, 1, 0.5]))
    # With 4 queries 4, 16, 36, 96 and 396 images are left. They offer 3, 9, 19, 49 and 51 to a
    # budget of 131, of which 126 is shared as 16 : 20 : 40 : 100 : 200.
    shots, queries = choose_counts([8, 20, 40, 100, 400], 500, 10, rng)
    assert (shots.tolist(), queries) == ([4, 7, 14, 34, 68], 4)
    assert choose_counts([8, 20, 40, 100, 400], 52, 10, rng)[0].tolist() == [3, 3, 6, 13, 26]


@given(st.lists(st.integers(0, 450), max_size=6), st.integers(5, 50), st.booleans(), seeds)
def test_classes_are_distinct_and_from_one_group(sizes, max_ways, is_hierarchy, seed):
    sizes = [7, *sizes]
    members = [list(range(1000 * group, 1000 * group + size)) for group, size in enumerate(sizes)]
    groups = ClassGroups(members, is_hierarchy)
    chosen = choose_classes(groups, max_ways, np.random.default_rng(seed)).tolist()
    (size,) = {(place // 1000, sizes[place // 1000]) for place in chosen}
    assert 5 <= len(set(chosen)) == len(chosen) <= max_ways
    if is_hierarchy:
        assert len(chosen) == min(max_ways, size[1])
        assert size[1] <= 392


def test_ways_are_uniform():
    rng, groups = np.random.default_rng(0), ClassGroups([list(range(9))])
    counts = Counter(len(choose_classes(groups, 50, rng)) for _ in range(2000))
    assert sorted(counts) == [5, 6, 7, 8, 9]
    assert max(abs(count - 400) for count in counts.values()) < 60


def write_specification(folder, classes, **content):
    Path(folder).mkdir(parents=True, exist_ok=True)
    content["class_names"] = {str(number): f"class{number:02}" for number in range(classes)}
    Path(folder, "dataset_spec.json").write_text(json.dumps(content))
    return Path(folder, "dataset_spec.json")


def write_records(folder, classes=16, count=4):
    write_specification(folder, classes, classes_per_split={"TRAIN": 6, "VALID": 5, "TEST": 5})
    for label in range(classes):
        writer = TFRecordWriter(f"{folder}/{label}.tfrecords")
        for number in range(count):
            Image.fromarray(picture(label, number)).save(content := io.BytesIO(), "png")
            writer.write({"image": (content.getvalue(), "byte"), "label": (label, "int")})
        writer.close()


def open_tasks(**choices):
    return MetaDatasetTasks(configure(TINY | choices).task)


def test_a_hierarchy_gives_the_leaves_under_each_node_and_alphabets_their_characters():
    def graph(**children):
        leaves = {name: [] for below in children.values() for name in below if name[0] == "c"}
        return [{"wn_id": n, "children_ids": below} for n, below in (children | leaves).items()]

    def names(*numbers):
        return [f"class{number:02}" for number in numbers]

    # Class 4 has two parents, and the node b is too small for an episode.
    train = graph(a=names(0, 1, 2, 3, 4), b=names(4, 5), root=["a", "b"])
    graphs = {"TRAIN": train, "VALID": [], "TEST": graph(root=names(10, 9, 8, 7, 6))}
    found = read_specification(write_specification("one", 11, split_subgraphs=graphs))
    assert [split for _, split in found.classes] == ["train"] * 6 + ["test"] * 5
    assert found.groups["train"].usable() == [[0, 1, 2, 3, 4], [0, 1, 2, 3, 4, 5]]
    assert found.groups["test"] == ([[0, 1, 2, 3, 4]], True)

    alphabets = {"classes_per_superclass": {"0": 2, "1": 3, "2": 1, "3": 1, "4": 2}}
    alphabets["superclasses_per_split"] = {"TRAIN": 2, "VALID": 1, "TEST": 2}
    found = read_specification(write_specification("two", 9, **alphabets))
    members = [groups.members for groups in found.groups.values()]
    assert members == [[[0, 1], [2, 3, 4]], [[0]], [[0], [1, 2]]]


def test_records_and_class_folders_give_the_same_episodes():
    write_records("sources/colours")
    write_classes("folders/colours/images", range(16))
    shutil.copy("sources/colours/dataset_spec.json", "folders/colours")
    one, other = (open_tasks(**{"task.root": root}) for root in ("sources", "folders"))
    for number in range(5):
        episode = one.held_out(0, "test", number, 10)
        assert_close(episode, other.held_out(0, "test", number, 10))
        colours = (episode.support_inputs[0].mean((2, 3)) * 0.25 + 0.5) * 255
        labels = 11 + episode.classes[0, episode.support_targets[0]]
        assert np.abs(colours.numpy() - 15 - [colour_of(int(n)) for n in labels]).max() < 5
        seen = [image.numpy().tobytes() for image in torch.cat([episode[0][0], episode[2][0]])]
        assert len(set(seen)) == len(seen)
    assert open_tasks(**{"task.class_limit": 3}).provenance()["images"] == 48


def test_omniglots_episodes_keep_to_an_alphabet_of_meta_datasets_split():
    for place, alphabet in enumerate(["Angelic", "Hebrew", "Kannada", "Tagalog", "Greek"]):
        for character, number in np.ndindex(6, 2):
            file = f"sources/omniglot/{alphabet}/character{character + 1:02}/{number}.png"
            save_picture(file, np.full((16, 16), 50 * place, np.uint8))
    tasks = open_tasks()

    def alphabets(split):
        episodes = [tasks.held_out(0, split, number, 10) for number in range(12)]
        return {
            round((one.support_inputs.unique().item() / 4 + 0.5) * 255 / 50) for one in episodes
        }

    assert [alphabets(split) for split in ("train", "validation", "test")] == [{1, 4}, {3}, {0, 2}]


def test_a_sources_test_tasks_do_not_depend_on_the_others():
    write_records("sources/b")
    alone = open_tasks().held_out(0, "test", 3, 10)
    write_records("sources/a")
    tasks = open_tasks(**{"task.train_sources": ["b"]})
    assert_close(tasks.held_out(0, "test", 7, 10), alone)
    assert [tasks.sources(split) for split in ("validation", "test")] == [["b"], ["a", "b"]]


def test_bad_sources_are_explained(command):
    write_records("sources/good")
    for name in ("cut", "spec", "gone"):
        write_records(f"sources/{name}")
    Path("sources/cut/3.tfrecords").write_bytes(Path("sources/cut/3.tfrecords").read_bytes()[:-9])
    Path("sources/spec/dataset_spec.json").write_text("{}")
    Path("sources/gone/15.tfrecords").unlink()
    write_classes("sources/few", range(9))
    write_classes("sources/single", range(15), count=1)
    for word, reason in {
        "task.sources=[cut]": "3.tfrecords is missing or damaged",
        "task.sources=[gone]": "15.tfrecords is missing",
        "task.sources=[spec]": "dataset_spec.json is damaged",
        "task.sources=[few]": "at least 5 classes",
        "task.sources=[single]": "too few images",
        "task.sources=[god]": "Did you mean 'good'",
        "task.train_sources=[other]": "the sources are good",
        "task.root=sources/good": "holds no sources",
        "task.max_support=9": "cannot give each",
        "task.max_support=100000 task.image_size=512": "Lower train.tasks, task.max_support",
        "model.zero_head=false": "vary",
    }.items():
        result = command("train-supervised", *words(TINY), "task.sources=[good]", *word.split())
        assert (result.status, reason in result.err) == (1, True), result.err
    assert not Path("runs").exists()


def plain_loss(meta, algo, scale, x, y, query_x, query_y):
    """Of one task, with the queries normalised by the support's statistics."""
    fixed, phi, rate = plain.part(meta, "fixed."), plain.part(meta, "attenuator."), algo.inner_rate

    def with_head(body):
        features = plain.conv4(fixed | body, x)
        means = torch.stack([features[y == label].mean(0) for label in range(3)])
        means = means * algo.prototype_head
        return body | {"head.weight": 2 * means, "head.bias": -(means**2).sum(1)}

    def slopes(weights):
        return plain.slopes({name: w.clone() for name, w in weights.items()}, fixed, x, y)

    body = {name: w for name, w in plain.part(meta, "initial.").items() if "head" not in name}
    if phi:
        gradients = [g.detach() for g in slopes(with_head(body)).values()]
        u = [g.mean() if algo.prototype_head else g.square().mean().sqrt() for g in gradients]
        u = (torch.stack(u) / scale.sqrt()).clamp(-5, 5)
        hidden = F.linear(u, phi["hidden.weight"], phi["hidden.bias"]).relu()
        gamma = F.linear(hidden, phi["output.weight"], phi["output.bias"]).sigmoid()
        body = {name: gamma[layer] * w for layer, (name, w) in enumerate(body.items())}
    weights = with_head(body)
    for _ in range(algo.inner_steps):
        found = {n: g.detach() if algo.first_order else g for n, g in slopes(weights).items()}
        weights = {name: w - rate * found[name] for name, w in weights.items()}
    features = plain.conv4(fixed | weights, torch.cat([x, query_x]), len(x))[len(x) :]
    return F.cross_entropy(
        F.linear(features, weights["head.weight"], weights["head.bias"]), query_y
    )


@pytest.mark.parametrize("algo", ["fomaml", "fomaml_l2f", "proto_maml", "proto_maml_l2f", "l2f"])
def test_the_meta_gradient_is_the_plain_loops(algo):
    toy = Toy(CLASSIFICATION._replace(outputs=10), task="meta_dataset", algo=algo)
    toy.episodes.support_targets[0, 0] = 1
    meta = {name: value.clone().requires_grad_() for name, value in toy.meta.items()}
    settings = toy.method.config.algo, toy.state["embedding_mean_square"]
    tasks = zip(*toy.episodes[:4], strict=True)
    expected = gradient_of(sum(plain_loss(meta, *settings, *task) for task in tasks), meta)
    assert_close(meta_gradient(toy), expected)
    assert expected["initial.conv1.weight"].any()
    if "l2f" in algo:
        assert expected["attenuator.hidden.weight"].any()  # so γ can depend on the task


def test_resnet18_is_that_of_transformers():
    from transformers import ResNetConfig, ResNetModel

    sizes = {"embedding_size": 2, "hidden_sizes": [2, 4, 8, 16], "depths": [2, 2, 2, 2]}
    theirs = ResNetModel(ResNetConfig(layer_type="basic", **sizes)).double()
    settings = ModelSettings(backbone="resnet18", channels=2, batch_norm="transductive")
    ours = Backbone(settings, Shape((3, 40, 40), 2, True))
    weights = {name: spec.fresh().double() for name, spec in ours.specs.items()}
    for kind, marker in (("conv", "shortcut"), ("shortcut", "layer")):
        filters = [
            p
            for n, p in theirs.named_parameters()
            if p.ndim == 4 and marker not in n.split(".")[4:]
        ]
        filters = filters[kind == "shortcut" :]  # the first filter has neither marker
        own = [n for n in weights if n.startswith(kind) and n.endswith("weight")]
        weights |= dict(zip(own, filters, strict=True))
    x = torch.randn(5, 3, 40, 40, generator=torch.Generator().manual_seed(0)).double()
    found = ours.features(for_tasks(weights, 1), x[None])[0]
    assert_close(found, theirs(x).pooler_output.flatten(1))


def test_decay_drops_and_the_limit_on_each_tensor():
    settings = TrainSettings(rate=1.0, drop_every=2, drop_factor=0.5)
    assert [outer_rate(settings, n) for n in range(1, 6)] == [1, 1, 0.5, 0.5, 0.25]
    meta = {"initial.w": torch.tensor([[2.0, 4]]), "initial.b": torch.ones(1)}
    meta["rates.w"] = torch.ones(1, 2)
    settings = TrainSettings(weight_decay=0.5, clip_tensor_norm=1.0)
    _, adam = outer_step(zero_moments(meta), meta, torch.tensor([2, 2, 0.5, 0, -3]), 1, settings)
    assert_close(10 * adam["mean"], torch.tensor([0.6, 0.8, 0.5, 0, -1]))


def test_the_presets_have_the_papers_settings():
    found = {
        preset: configure({"task": "meta_dataset", "algo": "proto_maml_l2f", "preset": preset})
        for preset in ("fomaml_imagenet", "fomaml_all", "proto_maml_imagenet", "proto_maml_all")
    }
    assert [
        (
            c.algo.inner_rate,
            c.algo.inner_steps,
            c.eval.steps,
            c.train.rate,
            len(c.task.train_sources),
        )
        for c in found.values()
    ] == [
        (0.099, 10, 15, 3.6e-4, 1),
        (0.099, 10, 15, 2.4e-4, 8),
        (0.0054, 6, 6, 3.6e-4, 1),
        (0.02, 1, 6, 3e-4, 8),
    ]
    shared = {(c.model.backbone, c.task.image_size, c.train.iterations) for c in found.values()}
    assert shared == {("resnet18", 126, 75_000)}


def test_runs_are_ranked_on_each_source_and_work_with_the_other_commands(command):
    write_records("sources/records")
    write_classes("sources/my folders", range(30, 45))
    assert_resumes_exactly(TINY | {"algo": "proto_maml_l2f"})
    assert command("train-supervised", *words(TINY), "algo=fomaml", "out=other").status == 0
    means = {}
    for run in ("whole", "other"):
        scores = read_scores(f"{run}/eval")
        means[run] = {name: one["mean"] for name, one in scores["steps"][1]["sources"].items()}
        own = [task["scores"][1] for task in scores["tasks"] if task["source"] == "records"]
        assert (len(own), means[run]["records"]) == (2, pytest.approx(np.mean(own)))
    gaps = np.subtract([*means["whole"].values()], [*means["other"].values()])
    rank = 1.5 - np.sign(gaps).mean() / 2
    assert command("compare", "whole", "other").status == 0
    assert (
        f"| average rank | {rank:.2f} | {3 - rank:.2f} |"
        in Path("comparison/sources.md").read_text()
    )

    write_classes("known", [0, 2, 6], count=2)
    predict = ["predict", "run=whole", "support=known", "images=known", "eval.steps=0"]
    assert command(*predict).status == 0
    rows = list(csv.DictReader(Path("whole/predictions.csv").read_text().splitlines()))
    assert [row["label"] for row in rows] == [Path(row["image"]).parent.name for row in rows]
    assert command("diagnose", "run=whole", "diagnose.tasks=2", "diagnose.gammas=[]").status == 0
    assert "NaN" not in Path("whole/diagnostics/diagnostics.json").read_text()


def test_a_run_starts_from_a_pretrained_one_and_resumes_without_it(command):
    write_records("sources/a")
    write_records("sources/b")
    choices = beside(TINY, {"eval.after_training": False, "train.validate_every": 0})
    metarl_l2f.train_supervised(choices | {"algo": "pretrain", "out": "first"})
    first = checkpoint_of("first").tensors
    assert first["classifier.weight"].shape[0] == 12
    choices |= {"algo": "anil", "model.start_from": "first", "log.snapshot_every": 10}
    second = metarl_l2f.train_supervised(choices | {"out": "second"})
    start = checkpoint_of(second.path / "snapshots/0000000.safetensors").tensors
    assert_close(start["fixed.conv2.weight"], first["initial.conv2.weight"])
    assert_close(start["fixed.norm1.shift"], first["fixed.norm1.shift"])
    assert "does not fit" in command("train-supervised", *words(choices), "model.channels=5").err
    shutil.rmtree("first")
    assert (
        command("train-supervised", "out=second", "resume=true", "train.iterations=5").status == 0
    )
