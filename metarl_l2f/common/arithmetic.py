"""Which of torch's kernels a run uses. All of them keep to full single precision."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import torch

from metarl_l2f.common.machine import cpu_name

# Single precision gives about a twentieth of this on the trial product, and bfloat16 far more.
ROUNDING = 1e-5


@contextmanager
def repeatable_cuda() -> Iterator[None]:
    """By default cuDNN rounds to TF32, and may choose kernels whose sums come in any order."""
    cudnn = torch.backends.cudnn
    with (
        cudnn.flags(cudnn.enabled, benchmark=False, deterministic=True, allow_tf32=False),
        _precision(torch.backends.cuda.matmul, "ieee"),
    ):
        yield


def quick_products() -> AbstractContextManager[None]:
    """For large products on a CPU. Intel's MKL leaves AMD's AVX-512 unused, and oneDNN uses it."""
    return _onednn() if _onednn_suits() else nullcontext()


def _onednn() -> AbstractContextManager[None]:
    # torch has no other switch to oneDNN. It permits bfloat16, which only AMX units then use.
    return _precision(torch.backends.mkldnn.matmul, "bf16")  # type: ignore[attr-defined]


@cache
def _onednn_suits() -> bool:
    if "AMD" not in cpu_name() or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    left, right = torch.rand(2, 2, 128, 128, generator=torch.Generator().manual_seed(0))
    with _onednn():
        product = left @ right
    return torch.allclose(product.double(), left.double() @ right.double(), rtol=ROUNDING)


@contextmanager
def _precision(operation: Any, value: str) -> Iterator[None]:
    before, operation.fp32_precision = operation.fp32_precision, value
    try:
        yield
    finally:
        operation.fp32_precision = before
