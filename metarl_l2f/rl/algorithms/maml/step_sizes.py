"""How long each task's inner step is: a factor on its rate, which the outer update holds fixed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from metarl_l2f.adaptation.inner_loop import Line
from metarl_l2f.common.tensors import Parameters, Tree
from metarl_l2f.rl.algorithms.maml.batches import Batch
from metarl_l2f.rl.algorithms.maml.model import Model

# Summed over an episode's states, one KL suits one pull of an arm and a long run alike.
EPISODE_KL, MAX_STATE_KL = 2.0, 20.0
# Training moves the logarithm of that KL by at most this in an iteration, and in all.
LEARNING_RATE, MAX_LOG_FACTOR = 0.7, 7.0
# Nothing has trained the steps past training's own to survive a larger one.
MAX_LATER_KL = 1.0
# The search for a step's length starts from this norm, and finds it to 0.3%.
LONGEST_STEP, OCTAVES, BISECTIONS = 30.0, 32, 13
HALVINGS = 20


@dataclass
class Proposal:
    """A step of some tasks whose direction is known."""

    model: Model
    weights: Parameters
    line: Line
    batch: Batch
    episode_length: Tensor
    """[task] means."""
    number: int
    """From 0."""
    first_factor: Tensor | None
    """[task], of step 0, if this is a later one."""

    def kl(self, factor: Tensor) -> Tensor:
        """[task] means over the batch's states."""
        new = self.model.distribution(self.line(factor), self.batch.inputs)
        return self.batch.mean(self._old.kl(new))

    @cached_property
    def _old(self) -> Any:
        return self.model.distribution(self.weights, self.batch.inputs)


@dataclass(frozen=True)
class FixedRate:
    """`algo.inner_rate`, as in MAML."""

    trained_steps: int
    later_factor: float
    later_decay: float

    def __call__(self, state: Tree, step: Proposal) -> float | Tensor:
        later = step.number - self.trained_steps
        return self.later_factor * self.later_decay**later if later >= 0 else 1.0

    def after_seeing(self, state: Tree, slopes: Callable[[], Tensor]) -> Tree:
        """What changes in the state, given each task's gain from a slightly longer step."""
        return {}


@dataclass(frozen=True)
class HalvedRate(FixedRate):
    """Nothing has fitted a baseline's weights to the rate, so its step is held to a KL."""

    limit: float

    def __call__(self, state: Tree, step: Proposal) -> Tensor:
        factor = super().__call__(state, step) * torch.ones_like(step.episode_length)
        for _ in range(HALVINGS + 1):
            if (is_near := step.kl(factor) <= self.limit).all():
                break
            factor = torch.where(is_near, factor, factor / 2)
        return factor * is_near


@dataclass(frozen=True)
class SizedByKl(FixedRate):
    """The step that moves a task's policy by a given KL, or by one that training learns."""

    state_kl: float | None

    def __call__(self, state: Tree, step: Proposal) -> Tensor:
        learned = EPISODE_KL * state["log_kl_factor"].exp() / step.episode_length
        later, longest = step.number + 1 - self.trained_steps, _longest_factor(step)
        target = self.state_kl or learned.clamp(max=MAX_LATER_KL if later > 0 else MAX_STATE_KL)
        if later > 0:
            # Shrinking steps settle, and a rate that cannot grow leaves a solved task alone.
            assert step.first_factor is not None
            target = target * self.later_factor**2 / later
            longest = longest.minimum(self.later_factor * step.first_factor)
        octaves = torch.full_like(longest, -OCTAVES)
        for halving in range(1, BISECTIONS + 1):
            higher = octaves + OCTAVES / 2**halving
            octaves = torch.where(step.kl(longest * higher.exp2()) <= target, higher, octaves)
        return longest * octaves.exp2()

    def after_seeing(self, state: Tree, slopes: Callable[[], Tensor]) -> Tree:
        """The KL grows while longer steps would have earned more, and shrinks otherwise."""
        if self.state_kl:
            return {}
        found = slopes()
        agreement = (found.mean() / found.square().mean().sqrt()).nan_to_num(0, 0, 0)
        moved = state["log_kl_factor"] + LEARNING_RATE * agreement
        return {"log_kl_factor": moved.clamp(-MAX_LOG_FACTOR, MAX_LOG_FACTOR)}


def _longest_factor(step: Proposal) -> Tensor:
    """[task]; 0 without a gradient."""
    # A large probe, so that a small gradient is not lost in the rounding of the weights.
    probe = 2.0**OCTAVES
    moves = [(new - step.weights[name]).flatten(1) for name, new in step.line(probe).items()]
    norms = torch.cat(moves, dim=1).double().norm(dim=1).to(step.episode_length) / probe
    return (LONGEST_STEP / norms).nan_to_num(0, 0, 0)
