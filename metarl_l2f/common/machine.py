"""What the machine offers a run: CPUs, memory and a device for updates."""

import ctypes
import platform
import re
from pathlib import Path

import loky
import psutil
import torch

from metarl_l2f.common.errors import UserError

CGROUP_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# From malloc.h.
M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -2, -3, -4, -8


def allowed_cpus() -> int:
    """The CPUs that this process may use, under its affinity mask and a container's quota."""
    return loky.cpu_count()


def usable_threads(workers: int | None) -> int:
    return min(workers or allowed_cpus(), allowed_cpus())


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")  # platform.processor() is empty on Linux
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


def allowed_memory() -> int:
    """Bytes of RAM, or a container's limit if that is lower."""
    limits = [
        Path(name).read_text().strip() for name in CGROUP_MEMORY_LIMITS if Path(name).exists()
    ]
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text.isdigit())])


def free_gpu_memory(device: torch.device) -> int:
    """Bytes that nobody holds, and those that torch keeps for this process to use again."""
    kept = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + kept


def check_memory(device: torch.device, batch: int, update: int, what: str, keys: str) -> None:
    """Refuse work whose batch and update, in bytes, exceed the machine or the device."""
    needs = [("memory", batch + (update if device.type == "cpu" else 0), allowed_memory())]
    if device.type != "cpu":
        needs.append(("free GPU memory", batch + update, free_gpu_memory(device)))
    for kind, needed, available in needs:
        if needed > available:
            raise UserError(
                f"{what} needs about {needed // 10**9:,} GB of {kind}, and there is "
                f"{available / 1e9:.1f} GB. Lower {keys}."
            )


def choose_device(name: str) -> torch.device:
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name == "auto":
        return torch.device("cuda" if gpus else "cpu")
    if name != "cpu" and not gpus:
        reason = "finds no GPU" if torch.version.cuda else "is a build without CUDA"
        raise UserError(
            f"device={name}, but torch {torch.__version__} {reason}. Use device=cpu, or on a "
            "machine with an NVIDIA GPU install a CUDA build: make install TORCH=cuda."
        )
    if name != "cpu" and int(name.partition(":")[2] or 0) >= gpus:
        raise UserError(f"device={name} does not exist. Choose cuda:0 to cuda:{gpus - 1}.")
    return torch.device(name)


def reuse_freed_memory(of_any_size: bool) -> None:
    """Have glibc keep freed blocks. By default a large tensor is new pages, at a fault each.

    Keeping those of over 32 MB speeds up convolutions, and can double the peak of an RL update.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(M_MMAP_MAX, 0 if of_any_size else 1 << 16)
        libc.mallopt(M_TRIM_THRESHOLD, 256 << 20)
        libc.mallopt(M_TOP_PAD, 64 << 20)
        if of_any_size:
            libc.mallopt(M_ARENA_MAX, 1)  # a thread's own arena cannot keep blocks of over 64 MB
