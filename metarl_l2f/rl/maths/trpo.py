"""One trust-region step on a flat vector of parameters."""

import math
from collections.abc import Callable
from typing import Annotated, NamedTuple, Protocol

import torch
from pydantic import Field
from torch import Tensor

from metarl_l2f.common.settings import Count, Fraction, NonNegative, Positive, Settings
from metarl_l2f.rl.algorithm_settings import read_by

Product = Callable[[Tensor], Tensor]

NO_GRADIENT = "skipped: the rewards give no gradient"
WITH_INNER_STEPS = read_by("trpo.hessian_fraction", "to methods that adapt in training")


class TrpoSettings(Settings):
    max_kl: Positive = 0.01
    """Limit on the mean KL between the old and new adapted policies."""
    fisher_fraction: Annotated[Fraction, Field(gt=0)] = 0.05
    """Share of the samples in Fisher products; 1 is exact."""
    hessian_fraction: Annotated[Annotated[Fraction, Field(gt=0)] | None, WITH_INNER_STEPS] = None
    """Share of the samples in the meta-gradient's second-order term; null is exact."""
    damping: NonNegative = 1e-5
    """Added to the Fisher matrix's diagonal."""
    cg_iterations: Count = 10
    """Conjugate-gradient iterations."""
    backtrack_ratio: Annotated[float, Field(gt=0, lt=1)] = 0.8
    """Factor by which the line search shortens a step."""
    backtracks: Count = 15
    """Step lengths tried before the update is rejected."""


class Problem(Protocol):
    """A loss and a KL divergence around the current parameters."""

    parameters: Tensor
    loss: Tensor
    gradient: Tensor

    def fisher(self, fraction: float) -> Product:
        """v ↦ Fv, with F the KL's Hessian, estimated on this share of the samples."""

    def loss_and_kl(self, parameters: Tensor) -> Tensor: ...


class Outcome(NamedTuple):
    parameters: Tensor
    """The problem's own, untouched, unless a step was accepted."""
    kl: float = 0.0
    backtracks: int = 0
    refusal: str | None = None
    """Why no step was taken."""


def trpo_step(problem: Problem, settings: TrpoSettings) -> Outcome:
    if not problem.gradient.any():
        return Outcome(problem.parameters, refusal=NO_GRADIENT)
    step = natural_step(problem, settings)
    loss_before = problem.loss.item()
    # A subsample underrates the curvature along the direction that was fitted to it, so its
    # full step nearly always breaks the limit. Not trying it saves a pass over all the data.
    first = int(settings.fisher_fraction < 1 and settings.backtracks > 1)
    for backtracks in range(first, settings.backtracks):
        candidate = problem.parameters + settings.backtrack_ratio**backtracks * step
        loss, kl = problem.loss_and_kl(candidate).tolist()
        if -math.inf < loss < loss_before and kl <= settings.max_kl:
            return Outcome(candidate, kl, backtracks)
    refusal = "rejected: no step lowered the loss within the KL limit"
    return Outcome(problem.parameters, backtracks=settings.backtracks, refusal=refusal)


def natural_step(problem: Problem, settings: TrpoSettings) -> Tensor:
    """−x √(2δ / xᵀAx), where Ax = g and A = F + damping · I."""
    fisher = problem.fisher(settings.fisher_fraction)
    direction, residual = conjugate_gradient(
        lambda vector: fisher(vector) + settings.damping * vector,
        problem.gradient,
        settings.cg_iterations,
    )
    curvature = direction @ (problem.gradient - residual)  # Ax = g − r saves a product
    return -direction * (2 * settings.max_kl / curvature).sqrt()


def conjugate_gradient(product: Product, target: Tensor, iterations: int) -> tuple[Tensor, Tensor]:
    """An approximate x with Ax = b, and its residual b − Ax.

    No value is read back, so a GPU never waits: once converged, the steps have length zero.
    """
    solution, residual, direction = torch.zeros_like(target), target, target
    error = residual @ residual
    converged = error * torch.finfo(target.dtype).eps ** 2
    for _ in range(iterations):
        image = product(direction)
        curvature = direction @ image
        moving = (error > converged) & (curvature > 0)
        length = torch.where(moving, error / curvature, 0)
        solution = solution + length * direction
        residual = residual - length * image
        error, previous_error = residual @ residual, error
        direction = residual + torch.where(moving, error / previous_error, 0) * direction
    return solution, residual
