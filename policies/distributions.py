"""Action distributions over [task, sample, ...] tensors, with the pieces that TRPO and PPO need."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor


class Gaussian(NamedTuple):
    mean: Tensor  # [task, sample, action]
    log_std: Tensor  # [task, 1, action]

    def sample(self, noise: Tensor) -> Tensor:
        """`noise` is standard normal, shaped like the mean."""
        return self.mean + self.log_std.exp() * noise

    def entropy(self) -> Tensor:
        return (self.log_std + 0.5 * math.log(2 * math.pi * math.e)).sum(-1)

    def log_prob(self, actions: Tensor) -> Tensor:
        z = (actions - self.mean) * (-self.log_std).exp()
        return -0.5 * (z * z).sum(-1) - (self.log_std + 0.5 * math.log(2 * math.pi)).sum(-1)

    def scores(self, actions: Tensor) -> Tensor:
        """[task, sample, 2 × action]: ∂ log π / ∂(mean, log_std)."""
        inverse_std = (-self.log_std).exp()
        z = (actions - self.mean) * inverse_std
        return torch.cat([z * inverse_std, z * z - 1], dim=-1)

    def along(self, scores: Tensor) -> Tensor:
        """[task, sample]: what has these scores as its gradient in (mean, log_std)."""
        of_mean, of_log_std = scores.chunk(2, dim=-1)
        return (of_mean * self.mean + of_log_std * self.log_std).sum(-1)

    def kl(self, new: Self) -> Tensor:
        """KL(self ‖ new), [task, sample]."""
        z = (self.mean - new.mean) * (-new.log_std).exp()
        log_ratio = self.log_std - new.log_std
        return 0.5 * (z * z).sum(-1) + (0.5 * (2 * log_ratio).expm1() - log_ratio).sum(-1)

    def fisher_times(self, tangents: Sequence[Tensor], weights: Tensor) -> tuple[Tensor, ...]:
        """The Hessian of Σ weights·KL in (mean, log_std), times their tangents."""
        mean_tangent, log_std_tangent = tangents
        weights = weights[..., None]
        return (
            weights * (-2 * self.log_std).exp() * mean_tangent,
            2 * weights.sum(1, keepdim=True) * log_std_tangent,
        )


class Categorical(NamedTuple):
    """One independent choice for each part of the action."""

    logits: Tensor  # [task, sample, part, option]

    def sample(self, noise: Tensor) -> Tensor:
        """`noise` is Gumbel, [task, sample, part × option]."""
        return (self.logits + noise.reshape(self.logits.shape)).argmax(-1)

    def entropy(self) -> Tensor:
        log_p = self.logits.log_softmax(-1)
        return -(log_p.exp() * log_p).sum((-2, -1))

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.logits.log_softmax(-1).gather(-1, actions[..., None]).sum((-2, -1))

    def scores(self, actions: Tensor) -> Tensor:
        """[task, sample, part, option]: ∂ log π / ∂ logits."""
        taken = torch.zeros_like(self.logits).scatter_(-1, actions[..., None], 1)
        return taken - self.logits.softmax(-1)

    def along(self, scores: Tensor) -> Tensor:
        """[task, sample]: what has these scores as its gradient in the logits."""
        return (scores * self.logits).sum((-2, -1))

    def kl(self, new: Self) -> Tensor:
        """KL(self ‖ new), [task, sample]."""
        log_p, log_q = self.logits.log_softmax(-1), new.logits.log_softmax(-1)
        return (log_p.exp() * (log_p - log_q)).sum((-2, -1))

    def fisher_times(self, tangents: Sequence[Tensor], weights: Tensor) -> tuple[Tensor, ...]:
        """The Hessian of Σ weights·KL in the logits, diag(p) − ppᵀ, times their tangent."""
        (tangent,) = tangents
        p = torch.softmax(self.logits, -1)
        return (weights[..., None, None] * p * (tangent - (p * tangent).sum(-1, keepdim=True)),)


class Squashed(NamedTuple):
    """The tanh of a Gaussian, as SAC uses."""

    mean: Tensor
    log_std: Tensor

    def sample(self, noise: Tensor) -> Tensor:
        return (self.mean + self.log_std.exp() * noise).tanh()

    def sample_and_log_prob(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        drawn = self.mean + self.log_std.exp() * noise
        # log(1 − tanh² x), in a form that does not overflow.
        log_slope = 2 * (math.log(2) - drawn - torch.nn.functional.softplus(-2 * drawn))
        densities = -0.5 * (noise.square() + math.log(2 * math.pi)) - self.log_std - log_slope
        return drawn.tanh(), densities.sum(-1)


Distribution = Gaussian | Categorical
