"""Advantages, conjugate gradient, the embedding and running moments, against plain versions."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from metarl_l2f.adaptation.l2f import TaskEmbedding, gradient_means
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.rl.algorithms.maml.batches import Batch
from metarl_l2f.rl.maths.advantages import (
    AdvantageSettings,
    advantages,
    discounted_sums,
    ridge_predictions,
)
from metarl_l2f.rl.maths.trpo import conjugate_gradient

seeds = st.integers(0, 10_000)
fractions = st.floats(0, 1)


def slow_sums(values, discount):
    return np.array(
        [sum(discount**k * v for k, v in enumerate(values[t:])) for t in range(len(values))]
    )


def slow_ridge(features, targets):
    """As least squares with the penalty in extra rows, which needs no normal equations."""
    columns = features.shape[1]
    stacked = np.vstack([features, np.sqrt(1e-5) * np.eye(columns)])
    return features @ np.linalg.lstsq(stacked, np.append(targets, np.zeros(columns)))[0]


def slow_advantages(inputs, rewards, discount, gae_lambda):
    """For one task's episodes, given as lists without padding."""
    seen = np.concatenate(inputs).clip(-10, 10)
    time = np.concatenate([np.arange(len(episode)) for episode in rewards])[:, None] / 100
    returns = np.concatenate([slow_sums(episode, discount) for episode in rewards])
    values = slow_ridge(np.hstack([seen, seen**2, time ** np.arange(4)]), returns)
    raw, start = [], 0
    for episode in rewards:
        value = np.append(values[start : start + len(episode)], 0)
        raw.extend(slow_sums(episode + discount * value[1:] - value[:-1], discount * gae_lambda))
        start += len(episode)
    return (raw - np.mean(raw)) / np.std(raw)


def test_discounted_sums_by_hand():
    sums = discounted_sums(torch.tensor([1.0, 2.0, 4.0]), 0.5)
    assert sums.tolist() == [1 + 0.5 * 2 + 0.25 * 4, 2 + 0.5 * 4, 4]


@given(seeds, fractions, fractions)
def test_advantages_equal_a_loop_over_unpadded_episodes(seed, discount, gae_lambda):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(3, 14, (2, 5))
    mask = np.arange(13) < lengths[..., None]
    inputs = 6 * rng.normal(size=(2, 5, 13, 2)) * mask[..., None]
    rewards = rng.normal(size=(2, 5, 13))
    settings = AdvantageSettings(discount=discount, gae_lambda=gae_lambda)
    fast = advantages(*map(torch.from_numpy, (inputs, rewards, mask)), settings).numpy()
    for task in range(2):
        episodes = [
            [row[:length] for row, length in zip(array[task], lengths[task], strict=True)]
            for array in (inputs, rewards)
        ]
        expected = slow_advantages(*episodes, discount, gae_lambda)
        np.testing.assert_allclose(fast[task][mask[task]], expected, atol=1e-5)
    assert not fast[~mask].any()


@pytest.mark.parametrize("size", [1, 1e4])
def test_baseline_fits_with_zero_and_duplicate_columns(size):
    rng = np.random.default_rng(0)
    column, targets = size * rng.normal(size=(2, 200))
    features = np.stack([column, column, 0 * column, np.ones(200), np.ones(200)], axis=1)
    fast = ridge_predictions(torch.from_numpy(features)[None], torch.from_numpy(targets)[None])
    np.testing.assert_allclose(fast[0], slow_ridge(features, targets), atol=1e-6 * size)


@given(seeds, st.integers(1, 8))
def test_conjugate_gradient_solves_and_stays_finite_after_converging(seed, size):
    draws = torch.Generator().manual_seed(seed)
    root = torch.randn(size, size, generator=draws).double()
    matrix, target = root @ root.T + torch.eye(size), torch.randn(size, generator=draws).double()
    solution, _ = conjugate_gradient(lambda v: matrix @ v, target, 100)
    assert_close(solution, torch.linalg.solve(matrix, target))
    early, residual = conjugate_gradient(lambda v: matrix @ v, target, 2)
    assert_close(residual, target - matrix @ early)


@given(st.lists(st.integers(1, 50), min_size=1, max_size=4), st.integers(1, 60))
def test_subsample_takes_distinct_real_samples_and_reweights_them(lengths, count):
    lengths = torch.tensor(lengths)[:, None]
    index = torch.arange(50.0).expand(len(lengths), -1)
    subset = Batch(index, index, index, index, index, (index < lengths) / lengths).subsample(count)
    for chosen, shares, length in zip(subset.inputs, subset.sample_weights, lengths, strict=True):
        real = chosen[shares > 0]
        assert len(real.unique()) == min(count, length)
        assert real.max() < length
        assert_close(shares[shares > 0], torch.full_like(real, 1 / len(real)))


def test_embedding_by_hand():
    gradients = {"w": torch.tensor([[1.0, 5.0], [-6.0, -2.0]]), "b": torch.zeros(2, 1)}
    means = gradient_means(gradients)
    assert means.tolist() == [[3, 0], [-4, 0]]
    embedding, name = TaskEmbedding(is_normalised=True, is_centred=False), "embedding_mean_square"
    first = embedding.after_seeing(embedding.initial_state(2), means)
    assert first[name].tolist() == [(9 + 16) / 2, 0]
    assert_close(embedding.after_seeing(first, 2 * means)[name][0].item(), 0.9 * 12.5 + 0.1 * 50)
    assert embedding.normalised({name: torch.tensor([0.5625, 0])}, means).tolist() == [
        [4, 0],
        [-5, 0],
    ]


def test_a_softmax_heads_rounding_error_is_not_amplified():
    logits = torch.randn(4, 7, generator=torch.Generator().manual_seed(0), requires_grad=True)
    (gradient,) = torch.autograd.grad(logits.log_softmax(1)[:, 0].sum(), logits)
    assert gradient.mean(1).any()
    assert not gradient_means({"head": gradient}).any()


@given(seeds)
def test_running_moments_equal_those_of_all_the_data(seed):
    rng = np.random.default_rng(seed)
    batches = [rng.normal([5, -1], [3, 0.5], (size, 2)) for size in (10, 200, 33)]
    normaliser = Normaliser.fixed(np.array([0.5, 2.0]))
    for batch in batches:
        normaliser = normaliser.after_seeing(np.array_split(normaliser(batch), 3))
    everything = np.concatenate(batches)
    expected = (everything - everything.mean(0)) / everything.std(0)
    np.testing.assert_allclose(normaliser(everything), expected, atol=1e-4)
