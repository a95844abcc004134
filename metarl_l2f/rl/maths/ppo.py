"""PPO's objective (Schulman et al., Proximal Policy Optimization Algorithms)."""

import torch
from torch import Tensor


def clipped_objective(ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """min(ρA, clip(ρ, 1 ± ε)A) for each sample, where ρ = π / π_old."""
    return torch.minimum(advantages * ratios, advantages * ratios.clamp(1 - clip, 1 + clip))
