"""A user's `nn.Module` in place of the MLP."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.tensors import Parameters
from metarl_l2f.common.user_code import blamed_on, named_class
from metarl_l2f.common.user_module import PerTask, frozen, materialised, trainable
from metarl_l2f.policies.config import PolicySettings


class UserNetwork:
    """The general path: a user's module, run with each task's weights."""

    def __init__(self, settings: PolicySettings, shape: tuple[int, ...], outputs: int) -> None:
        self._name = f"policy.module={settings.module}"
        self._shape, self._outputs = shape, outputs
        self._kwargs = settings.kwargs
        self._class = named_class(self._name, nn.Module, "nn.Module, as my_module:MyNet")
        self._example = torch.randn(4, *shape, generator=torch.Generator().manual_seed(0))
        module = self._seeded()
        self.frozen = frozen(module)
        self._run = PerTask(module, self._name, self._example)
        self._check_independence(trainable(module))

    def initial_weights(self) -> Parameters:
        return trainable(self._construct())

    def __call__(self, weights: Parameters, x: Tensor) -> Tensor:
        outputs = self._run(weights, x.unflatten(-1, self._shape))
        if outputs.shape != (*x.shape[:2], self._outputs):
            raise UserError(
                f"{self._name} returned shape {tuple(outputs.shape[1:])} for {x.shape[1]} "
                f"observations. It must return {(x.shape[1], self._outputs)}."
            )
        return outputs

    def holding(self, weights: Parameters) -> Callable[[Parameters, Tensor], Tensor]:
        """A plain copy of the module, with one task's weights in place."""
        module = self._seeded()
        for name, parameter in trainable(module).items():
            parameter.copy_(weights[name][0])
        module.requires_grad_(False)
        return lambda _, x: module(x[0].unflatten(-1, self._shape))[None]

    def _seeded(self) -> nn.Module:
        """Frozen parameters and buffers are not in checkpoints, so every process makes the same."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            return self._construct()

    def _construct(self) -> nn.Module:
        with blamed_on(f"{self._name}, called as (observation_shape, outputs, **policy.kwargs),"):
            # Evaluation mode: an action's probability must depend on its own observation alone.
            module = self._class(self._shape, self._outputs, **self._kwargs).eval()
        return materialised(module, self._name, self._example)

    def _check_independence(self, weights: Parameters) -> None:
        """Rollouts and updates batch observations differently, and must get the same policy."""
        one_task = {name: weight[None] for name, weight in weights.items()}
        inputs = self._example.flatten(1)[None]
        others_changed = torch.cat([inputs[:, :1], 1 - inputs[:, 1:]], dim=1)
        first, second = (self(one_task, batch)[0, 0] for batch in (inputs, others_changed))
        if not torch.allclose(first, second, atol=1e-5, equal_nan=True):
            raise UserError(
                f"{self._name}'s output for one observation depends on the others in its batch. "
                "Give attention or a recurrent layer an axis of its own, as x[:, None] with "
                "batch_first=True, and use LayerNorm in place of batch statistics."
            )
