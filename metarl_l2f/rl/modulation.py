"""MMAML's encoder: from a task's first episodes to a scale for each hidden unit."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from metarl_l2f.adaptation.attenuation import Parameters
from metarl_l2f.adaptation.inner_loop import section
from metarl_l2f.rl.trajectories import Trajectories

WIDTH = 64
# The GRU's steps run one after another, so it reads only this many of an episode's.
POINTS = 20
LAYERS = ("episode1", "episode2", "task1", "task2")


def thinned_episodes(trajectories: Trajectories, horizon: int, device: torch.device) -> Tensor:
    """[task, episode, point, (observation, action, reward, 1)], and zero after an episode's end."""
    every = -(-horizon // POINTS)
    inputs, actions, rewards, mask = (
        torch.from_numpy(getattr(trajectories, name)[:, :, ::every])
        for name in ("inputs", "actions", "rewards", "mask")
    )
    points = torch.cat([inputs, actions, rewards[..., None], mask[..., None]], dim=-1)
    return torch.where(mask[..., None], points, 0).to(device)


def initial_encoder(features: int, widths: dict[str, int]) -> Parameters:
    """For `features` observations and actions, and the widths of the layers to scale."""
    modules: dict[str, nn.Module] = {"gru": nn.GRUCell(features + 1, WIDTH)}
    modules |= {name: nn.Linear(WIDTH, WIDTH) for name in LAYERS}
    modules |= {f"scale.{name}": nn.Linear(WIDTH, width) for name, width in widths.items()}
    return {
        # Detached, since only PyTorch's default initial values are wanted from the modules.
        f"{layer}.{name}": value.detach()
        for layer, module in modules.items()
        for name, value in module.named_parameters()
    }


def unit_scales(encoder: Parameters, episodes: Tensor) -> Parameters:
    """For each scaled layer, [task, unit] factors on its pre-activations."""

    def linear(layer: str, x: Tensor) -> Tensor:
        return functional.linear(x, encoder[f"{layer}.weight"], encoder[f"{layer}.bias"])

    gru = section(encoder, "gru.").values()
    state = episodes.new_zeros(episodes.shape[0] * episodes.shape[1], WIDTH)
    for point in episodes.flatten(0, 1).unbind(1):
        state = torch.where(point[:, -1:] > 0, torch.gru_cell(point[:, :-1], state, *gru), state)
    codes = linear("episode2", linear("episode1", state).relu()).relu()
    pooled = codes.view(len(episodes), -1, WIDTH).mean(1)
    code = linear("task2", linear("task1", pooled).relu()).relu()
    layers = dict.fromkeys(name.partition(".")[0] for name in section(encoder, "scale."))
    return {layer: 1 + linear(f"scale.{layer}", code) for layer in layers}
