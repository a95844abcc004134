"""The published interface for a user's own method, and the checks around its calls."""

import difflib
import logging
from typing import Any

import torch
from torch import Tensor

from metarl_l2f.adaptation.config import AdaptationSettings
from metarl_l2f.common.errors import UserError
from metarl_l2f.common.tensors import Parameters
from metarl_l2f.common.user_code import blamed_on, named_class

log = logging.getLogger(__name__)


class AdaptationRule:
    """Subclass this and name it in `algo.module`. Left as it is, it changes nothing.

    `weights` and `gradients` map the names of the adapted tensors to [task, ...] values, and
    `own` holds the current values of what `parameters` made. An update calls the methods again
    on the same data, from several threads, so they must keep no state and draw no random numbers.
    """

    reads_gradients: bool = False
    """Whether `start` needs L2F's embedding. In RL that costs a batch of episodes."""

    def parameters(self, initial: Parameters) -> Parameters:
        """Tensors to meta-learn beside the initial weights, which have no task axis here."""
        return {}

    def start(self, own: Parameters, weights: Parameters, embedding: Tensor) -> Parameters:
        """The weights that adaptation starts from. `embedding` is [task, layer]."""
        return weights

    def direction(
        self, own: Parameters, weights: Parameters, gradients: Parameters, step: int
    ) -> Parameters:
        """What the step with this number, from 0, multiplies by the inner rate and subtracts."""
        return gradients

    def inner_loss(self, own: Parameters, weights: Parameters, loss: Tensor, batch: Any) -> Tensor:
        """The [task] losses that a step descends, given the built-in ones and what gave them."""
        return loss

    def outer_loss(self, own: Parameters, initial: Parameters, loss: Tensor, batch: Any) -> Tensor:
        """Likewise for the losses after adapting. `initial` has no task axis."""
        return loss


class CheckedRule(AdaptationRule):
    """A user's rule, whose mistakes end in a message that names them."""

    def __init__(self, settings: AdaptationSettings) -> None:
        self._name = f"algo.module={settings.module}"
        wanted = "metarl_l2f.AdaptationRule, as my_module:MyRule. An Algorithm needs algo=custom"
        rule_class = named_class(self._name, AdaptationRule, wanted)
        with blamed_on(f"{self._name}, called with algo.kwargs,"):
            self._rule = rule_class(**settings.kwargs)
        hooks = [hook for hook in vars(AdaptationRule) if not hook.startswith("_")]
        for name in vars(rule_class):
            near = difflib.get_close_matches(name, hooks, cutoff=0.85)
            if near and near[0] not in vars(rule_class) and not name.startswith("_"):
                log.warning(f"{self._name} has {name}, which is no hook. Did you mean {near[0]}?")
        self._tried: set[str] = set()
        self.reads_gradients = bool(self._rule.reads_gradients)

    def parameters(self, initial: Parameters) -> Parameters:
        made = self._tensors("parameters", initial)
        # Detached copies: the meta-learner owns them from here on, and they may alias `initial`.
        return {name: value.detach().to(torch.float32, copy=True) for name, value in made.items()}

    def start(self, own: Parameters, weights: Parameters, embedding: Tensor) -> Parameters:
        return self._shaped_like(weights, "start", own, weights, embedding)

    def direction(
        self, own: Parameters, weights: Parameters, gradients: Parameters, step: int
    ) -> Parameters:
        return self._shaped_like(weights, "direction", own, weights, gradients, step)

    def inner_loss(self, own: Parameters, weights: Parameters, loss: Tensor, batch: Any) -> Tensor:
        return self._losses("inner_loss", own, weights, loss, batch)

    def outer_loss(self, own: Parameters, initial: Parameters, loss: Tensor, batch: Any) -> Tensor:
        return self._losses("outer_loss", own, initial, loss, batch)

    def _losses(
        self, hook: str, own: Parameters, weights: Parameters, loss: Tensor, batch: Any
    ) -> Tensor:
        def call() -> Tensor:
            with blamed_on(f"{self._name}'s {hook}"):
                found = getattr(self._rule, hook)(dict(own), dict(weights), loss.clone(), batch)
            if not (isinstance(found, Tensor) and found.shape == loss.shape):
                got = f"shape {tuple(found.shape)}" if torch.is_tensor(found) else repr(found)
                raise UserError(
                    f"{self._name}'s {hook} returned {got}. Return a tensor with one loss for "
                    f"each task, shaped like its argument loss: {tuple(loss.shape)}."
                )
            return found

        found = call()
        if loss.requires_grad and not found.requires_grad:
            raise UserError(
                f"{self._name}'s {hook} does not depend on the weights. Compute it with torch "
                "from loss, weights or the batch's outputs, and do not detach it."
            )
        if hook not in self._tried:
            self._check_repeats(hook, {"loss": found}, {"loss": call()})
            if loss.isfinite().all() and not found.isfinite().all():
                raise UserError(f"{self._name}'s {hook} returned NaN or infinity. Keep it finite.")
        return found

    def _shaped_like(self, weights: Parameters, hook: str, *arguments: Any) -> Parameters:
        found = self._tensors(hook, *arguments)
        if hook not in self._tried:
            self._check_repeats(hook, found, self._tensors(hook, *arguments))
        for name in weights | found:
            has, needs = (tuple(x[name].shape) if name in x else None for x in (found, weights))
            if has != needs:
                raise UserError(
                    f"{self._name}'s {hook} returned {name} with shape {has}, and it must have "
                    f"{needs}. Return a tensor for each weight, with the task axis first."
                )
        return {name: found[name] for name in weights}

    def _check_repeats(self, hook: str, first: Parameters, second: Parameters) -> None:
        self._tried.add(hook)
        if not all(one.allclose(second[name], 0, 0, equal_nan=True) for name, one in first.items()):
            raise UserError(
                f"{self._name}'s {hook} gave different results for two calls on one input. An "
                "update calls it again on the same data: keep no state, and draw no noise."
            )

    def _tensors(self, hook: str, *arguments: Any) -> Parameters:
        # Its own dictionaries, so that assigning into one does not reach the caller's.
        copies = [dict(value) if isinstance(value, dict) else value for value in arguments]
        with blamed_on(f"{self._name}'s {hook}"):
            found = getattr(self._rule, hook)(*copies)
        if not (isinstance(found, dict) and all(map(torch.is_tensor, found.values()))):
            raise UserError(f"{self._name}'s {hook} must return a dictionary of tensors by name.")
        return found
