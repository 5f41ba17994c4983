"""Where a model runs."""

import os

import torch

from ebstar.errors import InputError


def choose_device(name: str | None) -> torch.device:
    automatic = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        probe = torch.zeros(1, device=automatic if name in (None, "auto") else name)
        probe.cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"Device {name!r} is not available here. Use --device {automatic}.") from error
    return probe.device


def visible_gpus() -> list[str]:
    """Each GPU that this process may use, as `CUDA_VISIBLE_DEVICES` would name it."""
    count, listed = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[:count] if listed else [str(index) for index in range(count)]


def is_out_of_memory(error: Exception) -> bool:
    """Only CUDA has an error type for it. MPS and the CPU's allocator say so in words."""
    signs = ("out of memory", "can't allocate memory")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(s in str(error) for s in signs)
