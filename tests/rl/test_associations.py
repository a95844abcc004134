"""The table that RL² can have beside its GRU."""

import pytest
import torch
from gymnasium.spaces import Discrete
from helpers import NO_EVALUATION, TINY, assert_same_run
from torch.testing import assert_close

import metarl_l2f
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.policies.associations import AssociativeNetwork
from metarl_l2f.policies.config import PolicySettings

UNITS, KEYS, STATES, STEPS = 5, 4, 3, 12
TABULAR = TINY | NO_EVALUATION | {"env": "tabular_mdp", "algo": "rl2", "algo.associations": 3}


@pytest.fixture
def trial():
    torch.manual_seed(0)
    spaces = Spaces(Discrete(STATES), Discrete(2))
    network = AssociativeNetwork(PolicySettings(output_scale=1), spaces, UNITS, KEYS)
    visited = torch.randint(STATES, (STEPS,))
    inputs = torch.cat([torch.eye(STATES)[visited], torch.randn(STEPS, 4)], dim=-1)[None]
    return network, network.initial_weights(), visited, inputs


def test_a_state_recalls_what_followed_its_own_earlier_visits_and_nothing_else(trial):
    network, weights, visited, inputs = trial
    states = network.states(weights, torch.zeros(1, network.size), inputs)
    own = weights["value"]
    hidden = (inputs[0] @ own["hidden1.weight"].T + own["hidden1.bias"]).relu()
    values = hidden @ own["output.weight"].T + own["output.bias"]
    for time, recalled in enumerate(network._seen(states, inputs)[0, :, UNITS : UNITS + KEYS]):
        total = values[1 : time + 1][visited[:time] == visited[time]].sum(0)
        assert_close(recalled, total / (1 + total.square().mean()).sqrt(), atol=1e-5, rtol=0)


def test_single_steps_and_pieces_give_what_the_whole_trial_does(trial):
    network, weights, _, inputs = trial
    state = torch.zeros(1, 1, network.size)
    whole = network.states(weights, state[0], inputs)
    assert_close(network.states(weights, whole[:, 4], inputs[:, 5:]), whole[:, 5:])
    logits = network.heads(weights, whole, inputs)[0].logits
    for time in range(STEPS):
        policy, state = network.step(weights, state, inputs[:, [time]])
        assert_close(state, whole[:, [time]])
        assert_close(policy.logits, logits[:, [time]])


def test_a_resumed_run_on_other_workers_equals_an_unbroken_one():
    choices = TABULAR | {"train.tasks": 5, "train.iterations": 2}
    metarl_l2f.train(choices | {"out": "whole", "workers": 2})
    metarl_l2f.train(choices | {"out": "broken", "workers": 1, "train.iterations": 1})
    metarl_l2f.train({"out": "broken", "resume": True, "train.iterations": 2, "workers": 1})
    assert_same_run("whole", "broken")
