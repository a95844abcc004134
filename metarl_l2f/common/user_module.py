"""Running a user's `nn.Module` with each task's own weights, twice differentiably."""

import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.tensors import Parameters
from metarl_l2f.common.user_code import blamed_on

# A call swaps a module's parameters and sets torch's global choice of kernels.
_turn = threading.Lock()


class PerTask:
    """Takes [task, ...] weights and inputs. What cannot run under `torch.vmap` runs in a loop.

    The module is tried on `example`, a batch of inputs, and refused if it could not be trained.
    """

    def __init__(
        self, module: nn.Module, name: str, example: Tensor, vectorise: bool = True, order: int = 2
    ) -> None:
        self._module, self._name = module, name
        self._is_weight_normed = any(
            key.endswith(("_g", ".original0")) for key, _ in module.named_parameters()
        )
        self._is_recurrent = any(isinstance(part, nn.RNNBase) for part in module.modules())
        self._check_repeats(example)
        self._slots = _slots(module)
        weights = trainable(module)
        self._vectorise = vectorise and self._can_vectorise(weights, example, order)
        if not self._vectorise:
            needs = "a second derivative, which MAML needs" if order > 1 else "a gradient"
            with blamed_on(f"{name}, asked for {needs},"):
                self._differentiate(weights, example, order)

    def __call__(self, weights: Parameters, inputs: Tensor) -> Tensor:
        with self._calling():
            self._module.to(next(iter(weights.values())))  # their device and precision
            if self._vectorise:
                return torch.vmap(self._one_task)(weights, inputs)
            own = [{name: w[task] for name, w in weights.items()} for task in range(len(inputs))]
            return torch.stack(list(map(self._one_task, own, inputs)))

    def _one_task(self, weights: Parameters, inputs: Tensor) -> Tensor:
        """`functional_call` does not restore a layer that has two names."""
        slots = [(owner, key, w) for name, w in weights.items() for owner, key in self._slots[name]]
        before = [(owner, key, owner[key]) for owner, key, _ in slots]
        try:
            for owner, key, weight in slots:
                owner[key] = weight
            return self._module(inputs)
        finally:
            for owner, key, parameter in before:
                owner[key] = parameter

    def _check_repeats(self, example: Tensor) -> None:
        with self._calling(), torch.random.fork_rng(devices=[]), torch.no_grad():
            first = self._module(example.clone())
            first = first.clone() if isinstance(first, Tensor) else first
            second = self._module(example.clone())
        if not isinstance(first, Tensor):
            raise UserError(
                f"{self._name} returned a {type(first).__name__}. It must return one tensor, "
                "[batch, outputs]: return that part alone."
            )
        if not torch.allclose(first, second, rtol=0, atol=0, equal_nan=True):
            raise UserError(
                f"{self._name} gave different outputs for two calls on one input. State that it "
                "keeps between calls would be shared across tasks, and an update calls it again "
                "on the same data. Make forward depend only on its input and its parameters."
            )

    def _can_vectorise(self, weights: Parameters, example: Tensor, order: int) -> bool:
        self._vectorise = True
        try:
            with warnings.catch_warnings(action="ignore"):  # of operations that vmap loops over
                self._differentiate(weights, example, order)
        except (UserError, RuntimeError):
            return False
        return True

    def _differentiate(self, weights: Parameters, example: Tensor, order: int) -> None:
        leaves = {name: torch.stack([w, w]).requires_grad_() for name, w in weights.items()}
        with torch.enable_grad():
            values: Sequence[Tensor] = [self(leaves, torch.stack([example, example]))]
            for _ in range(order):
                total = torch.stack([value.square().sum() for value in values]).sum()
                values = torch.autograd.grad(
                    total, list(leaves.values()), create_graph=True, materialize_grads=True
                )

    @contextmanager
    def _calling(self) -> Iterator[None]:
        """The fused kernels of attention, weight norm and RNNs have no second derivative."""
        with blamed_on(f"{self._name}, in forward,"), _turn, ExitStack() as stack:
            stack.enter_context(sdpa_kernel(SDPBackend.MATH))
            stack.callback(
                torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled()
            )
            torch.backends.mha.set_fastpath_enabled(False)
            if self._is_recurrent:
                stack.enter_context(torch.backends.cudnn.flags(enabled=False))
            if self._is_weight_normed:
                stack.enter_context(_PlainWeightNorm())
            yield


def materialised(module: nn.Module, name: str, example: Tensor) -> nn.Module:
    """With its lazy layers given their sizes, and values from torch's global generator."""
    if any(map(nn.parameter.is_lazy, [*module.parameters(), *module.buffers()])):
        with blamed_on(f"{name}, in forward,"), torch.no_grad():
            module(example.clone())
    return module


def trainable(module: nn.Module) -> Parameters:
    # Detached, since the meta-learner owns its copies of these from here on.
    found = {name: w.detach() for name, w in module.named_parameters() if w.requires_grad}
    if not found:
        raise UserError("The model has no parameter to adapt. Give it one with requires_grad=True.")
    return found


def frozen(module: nn.Module) -> Parameters:
    """What a module computes with, and no checkpoint holds."""
    named = [*module.named_parameters(), *module.named_buffers()]
    return {name: value for name, value in named if not value.requires_grad}


def in_order_of_use(module: nn.Module, example: Tensor) -> list[str]:
    """The trainable parameters that the output depends on, by when a call last reads each."""
    named = {name: w for name, w in module.named_parameters() if w.requires_grad}
    with _turn, torch.enable_grad(), _Reads({id(w): name for name, w in named.items()}) as reads:
        output = module(example.clone())
    gradients = torch.autograd.grad(output.sum(), list(named.values()), allow_unused=True)
    used = {name for name, gradient in zip(named, gradients, strict=True) if gradient is not None}
    return [name for name in reversed(dict.fromkeys(reversed(reads.names))) if name in used]


def _slots(module: nn.Module) -> dict[str, list[tuple[dict[str, Any], str]]]:
    """For each parameter, every place that holds it."""
    names = {id(parameter): name for name, parameter in module.named_parameters()}
    slots: dict[str, list[tuple[dict[str, Any], str]]] = {name: [] for name in names.values()}
    for part in module.modules():
        for key, parameter in part._parameters.items():
            if parameter is not None:
                slots[names[id(parameter)]].append((part._parameters, key))
    return slots


class _PlainWeightNorm(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func is not torch._weight_norm:
            return func(*args, **(kwargs or {}))
        direction, length, axis = args
        return direction * (length / torch.norm_except_dim(direction, 2, axis))


class _Reads(TorchFunctionMode):
    def __init__(self, watched: Mapping[int, str]) -> None:
        super().__init__()
        self._watched = watched
        self.names: list[str] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        for argument in (*args, *(kwargs or {}).values()):
            for one in argument if isinstance(argument, list | tuple) else [argument]:
                if id(one) in self._watched:
                    self.names.append(self._watched[id(one)])
        return func(*args, **(kwargs or {}))
