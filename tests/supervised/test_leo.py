"""LEO against a plain loop, and the features that it trains on."""

import math
import pickle
from pathlib import Path

import numpy as np
import plain
import pytest
import torch
from few_shot_helpers import (
    SMALL,
    Toy,
    assert_resumes_exactly,
    beside,
    configure,
    gradient_of,
    meta_gradient,
    picture,
    read_scores,
    total_loss,
    words,
    write_classes,
)
from torch.nn import functional as F
from torch.testing import assert_close

import metarl_l2f
from metarl_l2f.supervised.data.embeddings import load_features
from metarl_l2f.supervised.tasks.episodes import Shape

FEATURES, WAYS = 7, 3
ON_FEATURES = SMALL | {"task": "embeddings", "task.root": "set", "task.ways": 3, "task.queries": 3}


def toy(**choices):
    settings = {"task": "embeddings", "algo": "leo", "algo.inner_steps": 4}
    settings |= {"algo.leo.latent_steps": 2, "algo.leo.latent_rate": 0.02}
    settings |= {"algo.leo.kl": 0.3, "algo.leo.drift": 0.2, "algo.leo.orthogonality": 0.4}
    return Toy(Shape((FEATURES,), WAYS, True), **settings | choices)


def plain_loss(meta, scale, x, y, query_x, query_y):
    """Of one task, with every sample at its mean, under the settings of `toy`."""
    net, phi = plain.part(meta, "fixed."), plain.part(meta, "attenuator.")
    codes = [net["encoder.weight"] @ example for example in x]

    def relation(one, other):
        hidden = (net["relation1.weight"] @ torch.cat([one, other])).relu()
        return net["relation3.weight"] @ (net["relation2.weight"] @ hidden).relu()

    def of_class(label):
        own = [code for code, its in zip(codes, y, strict=True) if its == label]
        return torch.stack([relation(one, other) for one in own for other in codes]).mean(0)

    def logits(rows, inputs):
        return torch.stack([(inputs @ rows[y == label].T).mean(1) for label in range(WAYS)], 1)

    def decode(z):
        return z @ net["decoder.weight"][:FEATURES].T

    def slope(rows, of):
        loss = F.cross_entropy(logits(rows, x), y, reduction="sum")
        return torch.autograd.grad(loss, of, create_graph=True)[0]

    mean, log_std = torch.stack([of_class(label) for label in y]).chunk(2, 1)
    gamma = [1, 1]
    if phi:
        rows = decode(mean)
        sizes = torch.stack([slope(rows, of).square().mean().sqrt() for of in (mean, rows)])
        u = (sizes.detach() / scale.sqrt()).clamp(max=5)
        hidden = F.linear(u, phi["hidden.weight"], phi["hidden.bias"]).relu()
        gamma = F.linear(hidden, phi["output.weight"], phi["output.bias"]).sigmoid()
    z = first = gamma[0] * mean
    for _ in range(2):
        z = z - meta["rates.latent"] * slope(gamma[1] * decode(z), z)
    rows = gamma[1] * decode(z)
    for _ in range(2):
        rows = rows - meta["rates.classifier"] * slope(rows, rows)

    normal = torch.distributions.Normal
    kl = (normal(mean, log_std.exp()).log_prob(mean) - normal(0, 1).log_prob(mean)).mean()
    columns = net["decoder.weight"].T
    cosines = F.cosine_similarity(columns[:, None], columns[None], dim=2)
    penalties = 0.3 * kl + 0.2 * F.mse_loss(first, z.detach())
    penalties += 0.4 * F.mse_loss(cosines, torch.eye(64).double())
    return F.cross_entropy(logits(rows, query_x), query_y) + penalties


@pytest.mark.parametrize("algo", ["leo", "leo_l2f"])
def test_the_meta_gradient_is_the_plain_loops(algo):
    one = toy(algo=algo)
    one.episodes.support_targets[0, 0] = 1  # classes may differ in their shots
    meta = {name: value.clone().requires_grad_() for name, value in one.meta.items()}
    scale, tasks = one.state["embedding_mean_square"], zip(*one.episodes[:4], strict=True)
    loss = sum(plain_loss(meta, scale, *task) for task in tasks)
    expected = gradient_of(loss, meta)
    assert_close(total_loss(one, meta), loss)
    assert_close(meta_gradient(one), expected)
    assert all(expected[name].any() for name in meta if name.startswith(("fixed", "rates")))


def test_with_noise_the_meta_gradient_matches_finite_differences():
    one = toy(algo="leo_l2f", **{"algo.leo.drift": 0.0, "algo.differentiate_embedding": True})
    meta, generator = one.meta, torch.Generator().manual_seed(2)
    way = {name: torch.randn(v.shape, generator=generator).double() for name, v in meta.items()}
    ahead, behind = (
        total_loss(
            one, {n: v + step * way[n] for n, v in meta.items()}, 1, np.random.default_rng(0)
        )
        for step in (1e-8, -1e-8)
    )
    gradient = meta_gradient(one, noise=np.random.default_rng(0))
    slope = sum((gradient[name] * way[name]).sum() for name in meta)
    assert float(slope) == pytest.approx(float(ahead - behind) / 2e-8, rel=1e-4)
    assert gradient["fixed.decoder.weight"][FEATURES:].any()


def test_samples_have_the_encoders_and_the_decoders_spread():
    one = toy(**{"algo.leo.dropout": 0.0})
    one.meta["fixed.relation3.weight"].zero_()
    one.meta["fixed.decoder.weight"].zero_()
    x, y = (field[:1].repeat_interleave(300, 0) for field in one.episodes[:2])
    (start,) = one.method.adapt(one.state, x, y, noise=np.random.default_rng(0)).iterates(0)
    assert float(start["latent"].std()) == pytest.approx(1, rel=0.02)
    assert float(start["classifier"].std()) == pytest.approx(math.sqrt(2 / 10), rel=0.03)


def test_the_rates_start_at_the_papers_and_its_presets_have_its_table():
    method = Toy(Shape((FEATURES,), WAYS, True), task="embeddings", algo="leo").method
    assert method.initial_state(torch.device("cpu"))["rates"]["latent"].tolist() == [[1.0] * 64]
    tiered = configure({"task": "embeddings", "algo": "leo_l2f", "preset": "leo_tiered_5shot"})
    assert (tiered.task.shots, tiered.algo.leo.kl, tiered.train.rate) == (5, 1.62, 6.11e-4)
    paper = configure({"task": "embeddings", "algo": "leo", "preset": "paper"})
    assert (paper.train.iterations, paper.algo.inner_rate) == (100_000, 0.001)
    assert (paper.train.rate, paper.algo.leo.dropout) == (2.74e-4, 0.308)


def write_embeddings(folder, as_keys=lambda keys: np.array(keys, object), noise=0.3):
    """Shuffled, and in the protocol of Python 2. Gives the first class's vectors."""
    rng = np.random.default_rng(0)
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, split in enumerate(("test", "val", "train")):
        labels = rng.permutation(np.arange(12).repeat(6))
        vectors = (rng.normal(size=(12, 8))[labels] + noise * rng.normal(size=(72, 8))).astype("f4")
        keys = [f"{i}7-n{number}{c:02}-n{number}{c:02}_{i}.JPEG" for i, c in enumerate(labels)]
        content = {"keys": as_keys(keys), "embeddings": vectors, "labels": labels}
        Path(folder, f"{split}_embeddings.pkl").write_bytes(pickle.dumps(content, 2))
    return vectors[labels == 0]


@pytest.mark.parametrize(
    "as_keys", [list, lambda keys: np.array(keys, "S"), lambda keys: np.array(keys, object)]
)
def test_the_published_files_are_read_by_their_keys(as_keys):
    vectors = write_embeddings("embeddings/miniImageNet/center", as_keys)
    found = load_features("embeddings")
    name, first, images = found.classes["train"][0]
    assert (name, [len(own) for own in found.classes.values()]) == ("n200", [12, 12, 12])
    np.testing.assert_array_equal(found.features[first : first + images], vectors)


def test_a_root_with_several_sets_or_a_bad_one_is_explained(command):
    for folder in ("all/center", "all/multiview"):
        write_embeddings(folder)
    write_embeddings("objects", lambda keys: np.array([{}] * len(keys)))
    write_embeddings("short", lambda keys: keys[1:])
    write_embeddings("infinite", noise=np.inf)
    Path("cut").mkdir()
    Path("cut/features.safetensors").write_bytes(b"\x10" + bytes(9))
    for root, reason in {
        "all": "several sets",
        "objects": "objects other than text",
        "short": "damaged",
        "infinite": "not finite",
        "cut": "damaged",
        "absent": "does not exist",
    }.items():
        result = command("train-supervised", "task=embeddings", "algo=leo", f"task.root={root}")
        assert (result.status, reason in result.err) == (1, True), result.err
    assert "needs task=embeddings" in command("train-supervised", "algo=leo").err
    assert not Path("runs").exists()


def test_leo_learns_and_resumes_exactly():
    write_embeddings("set")
    choices = ON_FEATURES | {"algo": "leo_l2f", "algo.inner_steps": 6, "eval.steps": 6}
    assert_resumes_exactly(choices | {"train.rate": 0.001})
    longer = {"train.iterations": 150, "train.rate": 0.003, "train.validate_every": 0}
    run = metarl_l2f.train_supervised(beside(choices, longer) | {"eval.tasks": 30})
    before = metarl_l2f.load_supervised("whole").evaluate({"eval.tasks": 30})["steps"]
    after = read_scores(run.path / "eval")["steps"]
    # Before any step, the classifier is what the encoder and decoder have learned to make.
    assert after[0]["mean"] > before[0]["mean"] + 0.1
    assert after[-1]["mean"] > 0.9


def test_the_baseline_names_the_nearest_class_mean():
    write_embeddings("set")
    run = metarl_l2f.train_supervised(
        {
            "task": "embeddings",
            "task.root": "set",
            "task.queries": 2,
            "algo": "nearest_prototype",
            "eval.tasks": 2,
        }
    )
    rng = np.random.default_rng(1)
    x, y, queries = (
        rng.normal(size=(7, 8)),
        np.array([0, 0, 0, 1, 2, 2, 3]),
        rng.normal(size=(40, 8)),
    )
    means = np.stack([x[y == label].mean(0) for label in range(4)])
    nearest = np.linalg.norm(queries[:, None] - means, axis=2).argmin(1)
    assert run.adapt(x, y)(queries).argmax(1).tolist() == nearest.tolist()


def test_extracted_features_are_the_backbones_and_can_be_trained_on(command, backbone):
    from transformers import ResNetModel

    write_classes("my pictures")
    extract = ["extract-features", "task=folder", "task.root=my pictures", "task.image_size=16"]
    extract += [f"backbone={backbone}", "size=32", "out=set"]
    assert command(*extract, "workers=2").status == 0
    found = load_features("set")
    name, first, _ = found.classes["test"][-1]
    pixels = torch.tensor(picture(11, 3)).permute(2, 0, 1)[None] / 255
    pixels = F.interpolate(pixels, 32, mode="bicubic", antialias=True).clamp(0, 1)
    mean, std = torch.tensor([[0.4, 0.5, 0.6], [0.2, 0.3, 0.4]]).view(2, 3, 1, 1)
    expected = ResNetModel.from_pretrained(backbone).eval()((pixels - mean) / std).pooler_output
    assert name == "class11"
    assert_close(torch.tensor(found.features[first + 3]), expected.flatten())

    assert command("train-supervised", *words(ON_FEATURES), "algo=leo", "out=run").status == 0
    assert read_scores("run/eval")["protocol"]["data"]["backbone"] == backbone.name
    assert "no initialisation" in command("diagnose", "run=run").err


def test_a_backbone_that_is_absent_or_would_run_code_is_refused(command, backbone):
    write_classes("pictures")
    for name in ("pickled", "coded"):
        Path(name).mkdir()
    Path("pickled/config.json").write_bytes((backbone / "config.json").read_bytes())
    torch.save({}, "pickled/pytorch_model.bin")
    Path("coded/own.py").write_text("open('ran', 'w')")
    Path("coded/config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.A", "AutoModel": "own.B"}}'
    )
    for name, reason in {"./absent": "neither", "pickled": "safetensors", "coded": "code"}.items():
        result = command(
            "extract-features", "task=folder", "task.root=pictures", f"backbone={name}"
        )
        assert (result.status, reason in result.err) == (1, True), result.err
    assert not Path("ran").exists()
    assert "Name a set of images" in command("extract-features").err
