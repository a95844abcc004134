"""MMAML: an encoding of a task's first episodes scales each hidden unit."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from metarl_l2f.common.tensors import Parameters, Tree, initial_values, under
from metarl_l2f.envs.family import FamilyInfo
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.policies.mlp import hidden_widths
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.rl.algorithms.maml.networks import NetworkPiece
from metarl_l2f.rl.trajectories import Trajectories

WIDTH = 64
# The GRU's steps run one after another, so it reads only this many of an episode's.
POINTS = 20
LAYERS = ("episode1", "episode2", "task1", "task2")


class Modulation(NetworkPiece):
    def __init__(self, policy: PolicySettings, env: FamilyInfo) -> None:
        self._widths, self._every = hidden_widths(policy), -(-env.horizon // POINTS)
        self._inputs = env.spaces.features + env.spaces.action_size + 1

    def parameters(self) -> Tree:
        modules: dict[str, nn.Module] = {"gru": nn.GRUCell(self._inputs, WIDTH)}
        modules |= {name: nn.Linear(WIDTH, WIDTH) for name in LAYERS}
        modules |= {f"scale.{name}": nn.Linear(WIDTH, size) for name, size in self._widths.items()}
        return {"encoder": initial_values(modules)}

    def episode_features(self, first: Trajectories, normaliser: Normaliser) -> Parameters:
        """[task, lane, point, (observation, action, reward, 1)], zero after an episode's end."""
        inputs, actions, rewards, mask = (
            torch.from_numpy(array[:, :, 0, :: self._every])
            for array in (normaliser(first.observations), first.actions, first.rewards, first.mask)
        )
        points = torch.cat([inputs, actions, rewards[..., None], mask[..., None]], dim=-1)
        return {"episodes": torch.where(mask[..., None], points, 0)}

    def start(self, meta: Tree, features: Parameters) -> Parameters:
        """[task, unit] factors on each hidden layer's pre-activations."""
        encoder, episodes = meta["encoder"], features["episodes"]

        def linear(layer: str, x: Tensor) -> Tensor:
            return functional.linear(x, encoder[f"{layer}.weight"], encoder[f"{layer}.bias"])

        gru = under("gru", encoder).values()
        state = episodes.new_zeros(episodes.shape[0] * episodes.shape[1], WIDTH)
        for point in episodes.flatten(0, 1).unbind(1):
            state = torch.where(
                point[:, -1:] > 0, torch.gru_cell(point[:, :-1], state, *gru), state
            )
        codes = linear("episode2", linear("episode1", state).relu()).relu()
        pooled = codes.view(len(episodes), -1, WIDTH).mean(1)
        code = linear("task2", linear("task1", pooled).relu()).relu()
        return {f"scale.{layer}": 1 + linear(f"scale.{layer}", code) for layer in self._widths}

    def fold(self, weights: Parameters) -> Parameters:
        plain = dict(weights)
        for layer in self._widths:
            if (scale := plain.pop(f"scale.{layer}", None)) is not None:
                plain[f"{layer}.weight"] = scale[..., None] * plain[f"{layer}.weight"]
                plain[f"{layer}.bias"] = scale * plain[f"{layer}.bias"]
        return plain
