"""RL²'s network with fast weights beside its GRU: a table that recalls by observation.

What a step led to is filed under the observation that it left. A GRU alone needs very long
training to keep the experience of ten states apart.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from metarl_l2f.common.tensors import Tree, for_tasks
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.policies.mlp import MLP
from metarl_l2f.policies.recurrent import RecurrentNetwork


class AssociativeNetwork(RecurrentNetwork):
    """Its state is the GRU's, the last observation's key, and the table Σ key ⊗ value."""

    def __init__(self, settings: PolicySettings, spaces: Spaces, size: int, keys: int) -> None:
        super().__init__(settings, spaces, size, recalled=keys)
        self._widths = [size, keys, keys * keys]
        self.size = sum(self._widths)
        self._key = MLP(PolicySettings(hidden=()), spaces.features, keys)
        self._value = MLP(PolicySettings(hidden=(size,), output_scale=1), self._inputs, keys)

    def initial_weights(self) -> Tree:
        key = self._key.initial_weights()
        nn.init.orthogonal_(key["output.weight"])  # so that unlike observations start apart
        return super().initial_weights() | {"key": key, "value": self._value.initial_weights()}

    def states(self, weights: Tree, first: Tensor, inputs: Tensor) -> Tensor:
        units, key, table = first.split(self._widths, dim=-1)
        keys, values = self._entries(weights, inputs.flatten(0, 1)[None])
        keys, values = (x.reshape(*inputs.shape[:2], -1) for x in (keys, values))
        left = torch.cat([key[:, None], keys[:, :-1]], dim=1)
        tables = table[:, None] + _filed(left, values).cumsum(1)
        return torch.cat([super().states(weights, units, inputs), keys, tables], dim=-1)

    def _next_state(self, weights: Tree, state: Tensor, inputs: Tensor) -> Tensor:
        units, left, table = state.split(self._widths, dim=-1)
        key, value = self._entries(weights, inputs)
        parts = super()._next_state(weights, units, inputs), key, table + _filed(left, value)
        return torch.cat(parts, dim=-1)

    def _entries(self, weights: Tree, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Keys of unit length, and values, for [task, sample, input]."""
        key, value = (for_tasks(weights[name], len(inputs)) for name in ("key", "value"))
        keys = self._key(key, inputs[..., : self._spaces.features]).contiguous()
        return functional.normalize(keys, dim=-1), self._value(value, inputs).contiguous()

    def _seen(self, states: Tensor, inputs: Tensor) -> Tensor:
        units, key, table = states.split(self._widths, dim=-1)
        recalled = (table.unflatten(-1, (key.shape[-1], -1)) * key[..., None, :]).sum(-1)
        # Bounded, however long the trial is.
        recalled = recalled / (1 + recalled.square().mean(-1, keepdim=True)).sqrt()
        return super()._seen(torch.cat([units, recalled], dim=-1), inputs)


def _filed(keys: Tensor, values: Tensor) -> Tensor:
    return (values[..., None] * keys[..., None, :]).flatten(-2)
