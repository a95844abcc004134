"""A pretend GPU. Its tensors report the device `meta` and hold CPU values.

As with CUDA, an operation that mixes them with CPU tensors fails, and so does `numpy()`.
"""

from contextlib import contextmanager

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
DEVICE = torch.device("meta")
INDEXING = (aten.index.Tensor, aten.index_put.default, aten.index_put_.default)


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        self = cls._make_wrapper_subclass(
            cls, values.shape, dtype=values.dtype, device=DEVICE, **layout
        )
        self.held = values
        return self

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {})

    def __repr__(self):
        return f"OnGpu({self.held})"

    def tolist(self):
        return self.held.tolist()


def _run(operation, args, kwargs):
    operands = args[:1] + args[2:] if operation in INDEXING else args  # CUDA takes CPU indices
    tensors = [x for x in tree_leaves((operands, kwargs)) if isinstance(x, torch.Tensor)]
    is_on_gpu = any(isinstance(x, OnGpu) for x in tree_leaves((args, kwargs)))
    has_strays = any(x.ndim and not isinstance(x, OnGpu) for x in tensors)
    if is_on_gpu and has_strays and operation is not aten.copy_.default:
        raise RuntimeError(f"{operation} got tensors on both the CPU and the GPU.")
    if device := kwargs.get("device"):
        is_on_gpu = device == DEVICE
    plain_args, plain_kwargs = tree_map_only(OnGpu, lambda x: x.held, (args, kwargs))
    result = operation(*plain_args, **plain_kwargs | ({"device": "cpu"} if device else {}))
    if not is_on_gpu or (operation is aten.copy_.default and not isinstance(args[0], OnGpu)):
        return result
    return return_and_correct_aliasing(
        operation, args, kwargs, tree_map_only(torch.Tensor, OnGpu, result)
    )


class _Operations(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {})


class _Constructors(TorchFunctionMode):
    """These would make a real meta tensor, without values, before any operation is dispatched."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.Tensor.new_tensor and isinstance(args[0], OnGpu):
            return args[0].held.new_tensor(*args[1:], **kwargs).to(DEVICE)
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            return function(*args, **kwargs | {"device": None}).to(DEVICE)
        if function is torch.unravel_index and isinstance(args[0], OnGpu):
            return tuple(map(OnGpu, function(args[0].held, *args[1:], **kwargs)))
        return function(*args, **kwargs)


@contextmanager
def pretend_gpu(free_bytes=2**40):
    """Meanwhile any `device` but cpu is this one."""
    with pytest.MonkeyPatch.context() as patch, _Constructors(), _Operations():
        patch.setattr(
            "metarl_l2f.common.pool.choose_device",
            lambda name: torch.device(name) if name == "cpu" else DEVICE,
        )
        patch.setattr(torch.cuda, "mem_get_info", lambda device: (free_bytes, 2**41))
        patch.setattr(torch.cuda, "memory_reserved", lambda device: 0)
        patch.setattr(torch.cuda, "memory_allocated", lambda device: 0)
        yield
