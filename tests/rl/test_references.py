"""The exact references, against brute force and the published figures."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from helpers import read_returns

import metarl_l2f
from metarl_l2f.envs.gridworld import MOVES, GridworldSettings
from metarl_l2f.envs.tabular import Mdp
from metarl_l2f.rl.algorithms.references import bandits, grid, mdps


def total(choices):
    keys = {"eval.after_training": False, "eval.controls": False, "workers": 1}
    return metarl_l2f.train(keys | choices).evaluate()["total"]


def best_of_all_histories(arms, pulls, history=()):
    """In fractions, and without merging histories."""
    if not pulls:
        return 0

    def worth(arm):
        own = [won for pulled, won in history if pulled == arm]
        chance = Fraction(sum(own) + 1, len(own) + 2)
        won, lost = (best_of_all_histories(arms, pulls - 1, (*history, (arm, x))) for x in (1, 0))
        return chance * (1 + won) + (1 - chance) * lost

    return max(map(worth, range(arms)))


@pytest.mark.parametrize(("arms", "pulls"), [(2, 5), (3, 4)])
def test_the_bandits_optimum_is_that_of_brute_force(arms, pulls):
    assert bandits.best_total(arms, pulls) == pytest.approx(best_of_all_histories(arms, pulls))


def test_the_bandits_optimum_by_hand_and_at_the_benchmarks_size():
    # The second pull stays after a win, at 2/3, and switches after a loss.
    assert bandits.best_total(2, 2) == pytest.approx(1 / 2 + (2 / 3 + 1 / 2) / 2)
    assert bandits.best_total(5, 10) == pytest.approx(6.660, abs=5e-4)


def test_the_best_pulls_earn_the_optimum_and_thompson_sampling_its_published_score():
    sizes = {"env": "bandit", "eval.tasks": 1500, "eval.episodes": 4}
    best, thompson = (total(sizes | {"algo": algo}) for algo in ("bayes_optimal", "thompson"))
    assert best["episodes"] == 10
    assert best["mean"] == pytest.approx(6.66, abs=0.12)
    assert thompson["mean"] == pytest.approx(5.7, abs=0.2)


def best_of_all_beliefs(world, episodes):
    """Over every action in every state of knowledge, also once the goal is known."""

    @cache
    def value(step, cell, possible):
        if step == episodes * world.horizon:
            return 0

        def worth(move):
            after = tuple(np.clip(np.add(cell, move), 0, world.size - 1))
            start = after if (step + 1) % world.horizon else (0, 0)
            chance, others = (after in possible) / len(possible), possible - {after}
            found = chance and chance * (1 + value(step + 1, start, frozenset([after])))
            return found + (bool(others) and (1 - chance) * (value(step + 1, start, others) - 0.1))

        return max(map(worth, MOVES))

    return value(0, (0, 0), frozenset(world.goals))


@pytest.mark.parametrize(
    ("size", "horizon", "episodes"), [(3, 4, 2), (3, 3, 3), (3, 7, 1), (4, 4, 2)]
)
def test_the_grids_optimum_is_that_of_brute_force_and_its_policy_earns_it(size, horizon, episodes):
    world = GridworldSettings(size=size, horizon=horizon)
    expected = best_of_all_beliefs(world, episodes)
    assert grid.best_search(world, episodes).total == pytest.approx(expected)
    if episodes > 1:
        keys = {"env.size": size, "env.horizon": horizon, "eval.steps": episodes - 1}
        keys |= {"env": "gridworld", "algo": "bayes_optimal", "eval.tasks": len(world.goals)}
        assert total(keys)["mean"] == pytest.approx(expected, abs=1e-5)


def test_the_command_prints_the_grids_known_optimum(command):
    output = command("train-rl", "env=gridworld", "algo=bayes_optimal", "out=run")
    assert "Total return of the first 4 episodes: 37.2" in output.out
    means = [step["mean"] for step in read_returns("run/eval")["steps"]]
    assert means == pytest.approx([4, 11.071, 11.071, 11.071], abs=1e-3)


def test_backward_induction_gives_up_a_reward_for_a_better_state():
    # In state 0 action 0 pays 1 and stays, and action 1 leads to state 1, which pays 3 for ever.
    mdp = Mdp(np.array([[[1, 0], [0, 1]], [[0, 1], [0, 1]]]), np.array([[1, 0], [3, 2]]))
    assert mdps.best_actions(mdp, 3).tolist() == [[1, 0], [1, 0], [0, 0]]


def test_the_posterior_of_an_mdp_by_hand():
    visits, sums = np.tile([3.0, 0], (20_000, 1, 1, 1)), np.full((20_000, 1, 1), 9.0)
    transitions, rewards = mdps.Posterior(visits, sums).draw(np.random.default_rng(0), 1)
    assert transitions[..., 0].mean() == pytest.approx(4 / 5, abs=0.01)
    assert (rewards.mean(), rewards.std()) == pytest.approx((10 / 4, 1 / 2), abs=0.01)


def test_posterior_sampling_with_a_prior_mean_of_zero_earns_its_published_score():
    sizes = {"eval.tasks": 1000, "eval.episodes": 1}
    low, high = total({"env": "tabular_mdp", "algo": "psrl", "algo.prior_mean": 0} | sizes)["ci95"]
    assert low < 138.1 < high < low + 4


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("env=tabular_mdp algo=bayes_optimal", "Use env=bandit or env=gridworld"),
        ("env=bandit algo=bayes_optimal env.pulls=100", "use algo=thompson"),
        ("env=bandit algo=thompson policy.hidden=[3]", "would change nothing"),
        ("env=nav2d algo=psrl", "fixes no trial"),
    ],
)
def test_a_reference_is_refused_where_it_does_not_exist(command, tmp_path, words, cause):
    assert cause in command("train-rl", *words.split()).err
    assert not any(tmp_path.iterdir())
