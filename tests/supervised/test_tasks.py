"""What the episodes hold."""

import numpy as np
import pytest
import torch
from few_shot_helpers import SMALL_IMAGES, configure, picture, write_classes

from metarl_l2f.supervised.evaluation import Stream, blocks
from metarl_l2f.supervised.setup import open_setup
from metarl_l2f.supervised.tasks.episodes import Episodes
from metarl_l2f.supervised.tasks.images import ImageTasks
from metarl_l2f.supervised.tasks.sinusoid import Sinusoids


@pytest.mark.parametrize(
    ("task", "split", "low", "high"),
    [
        ("sinusoid", "test", (0.1, 0.8, 0), (5, 1.2, np.pi)),
        ("sinusoid_maml", "train", (0.1, 1, 0), (5, 1, np.pi)),
        ("sinusoid_disjoint", "train", (0.1, 0.8, 0), (3, 1, np.pi / 2)),
        ("sinusoid_disjoint", "validation", (0.1, 0.8, 0), (3, 1, np.pi / 2)),
        ("sinusoid_disjoint", "test", (3, 1, np.pi / 2), (5, 1.2, np.pi)),
    ],
)
def test_sinusoids_fitted_to_the_episodes_fill_their_ranges(task, split, low, high):
    episodes = Sinusoids(configure({"task": task}).task).sample(
        split, np.random.default_rng(0), 150, 9
    )
    x, y = (torch.cat(episodes[i:4:2], 1)[:, None, :, 0].numpy() for i in (0, 1))
    # A sin(ωx + φ) is linear in sin ωx and cos ωx, so try each ω.
    omegas = np.linspace(0.8, 1.2, 101)
    basis = np.stack([np.sin(omegas[:, None] * x), np.cos(omegas[:, None] * x)], axis=-1)
    weights = np.linalg.pinv(basis) @ y[..., None]
    errors = np.abs((basis @ weights)[..., 0] - y).max(-1)
    best = errors.argmin(1)
    sine, cosine = weights[np.arange(150), best, :, 0].T
    found = np.array([np.hypot(sine, cosine), omegas[best], np.abs(np.arctan2(cosine, sine))])
    assert errors.min(1).max() < 0.08
    np.testing.assert_allclose([found.min(1), found.max(1)], [low, high], atol=0.1, rtol=0.01)
    assert 4.9 < np.abs(x).max() <= 5


@pytest.mark.parametrize("rotations", [False, True])
def test_an_episode_has_distinct_pictures_of_distinct_classes_of_its_split(rotations):
    write_classes("pictures")
    tasks = ImageTasks(
        configure(SMALL_IMAGES | {"task.rotations": rotations, "task.shots": 2}).task
    )
    origin = {
        np.rot90(picture(label, number), turn).tobytes(): (label, turn, number)
        for label in range(12)
        for number in range(4)
        for turn in range(4)
    }
    for first, split in zip((0, 4, 8), ("train", "validation", "test"), strict=True):
        episodes, seen = tasks.sample(split, np.random.default_rng(0), 60, 2), set()
        for x, y, query_x, query_y, classes in zip(*episodes, strict=True):
            pixels = ((torch.cat([x, query_x]) * 0.25 + 0.5) * 255).round().byte().movedim(1, -1)
            drawn = [origin[one.numpy().tobytes()] for one in pixels]
            assert len(set(drawn)) == 12
            assert y.bincount().tolist() == query_y.bincount().tolist() == [2, 2, 2]
            numbers = [(label - first) * (4 if rotations else 1) + turn for label, turn, _ in drawn]
            assert numbers == classes[torch.cat([y, query_y])].tolist()
            assert len(set(numbers)) == 3
            seen |= set(numbers)
        assert seen == set(range(16 if rotations else 4))


def test_held_out_tasks_depend_on_their_split_and_number_alone():
    def drawn(split, count, **choices):
        with open_setup(configure(choices)) as setup:
            chunks = [
                chunk for block in blocks(setup, Stream(0, split, count, 3)) for chunk in block
            ]
        return Episodes.join(chunks).support_targets

    test = drawn("test", 7)
    assert torch.equal(drawn("test", 9, seed=5, **{"model.hidden": [1000, 1000]})[:7], test)
    assert len(torch.cat([test, drawn("validation", 7)]).unique(dim=0)) == 14
