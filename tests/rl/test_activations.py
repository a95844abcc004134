"""A task's actions must not depend on which other tasks share its batch."""

import pytest
import torch
from torch.testing import assert_close

from metarl_l2f.common.tensors import for_tasks
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.policies.mlp import ACTIVATIONS, MLP


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_rollouts_network_rounds_alike_in_any_shard(activation):
    torch.manual_seed(0)
    network = MLP(PolicySettings(hidden=(7,), activation=activation, output_scale=1), 3, 2)
    weights, inputs = network.initial_weights(), 3 * torch.randn(50, 1, 3)
    with torch.inference_mode():
        together = network(for_tasks(weights, 50), inputs)
        apart = torch.cat([network(for_tasks(weights, 2), own) for own in inputs.split(2)])
    assert together.equal(apart)
    assert_close(together, network(for_tasks(weights, 50), inputs))
