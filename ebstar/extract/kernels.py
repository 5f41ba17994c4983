"""Faster kernels for what the profile shows to be slow. They change results by rounding only."""

import ctypes
import platform
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers.pytorch_utils import Conv1D

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def speed_up(bridge: Any, device: torch.device, dtype: torch.dtype) -> None:
    onednn = has_onednn(device) and dtype == torch.float32
    if device.type == "cpu" and _GLIBC:
        # Reuse freed activations. By default they go back to the system, and each page then faults again.
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            _GLIBC.mallopt(option, 2**29)
    # oneDNN rounds more. In queries and keys that shows, since Pythia's attention logits are very large.
    parts = [getattr(block.attn, name, None) for block in bridge.blocks for name in ("q", "k")]
    default = {part.original_component for part in parts if part is not None}
    for module in bridge.original_model.modules():
        if "use_native_layernorm_autograd" in vars(module):
            module.use_native_layernorm_autograd = True  # one fused kernel where the bridge takes six
        elif type(module).__name__ == "NewGELUActivation":
            vars(module)["forward"] = partial(functional.gelu, approximate="tanh")
        elif (
            onednn
            and type(module) in (torch.nn.Linear, Conv1D)
            and module.weight.ndim == 2
            and module not in default
        ):
            transposed = type(module) is Conv1D
            weight = (module.weight.T if transposed else module.weight).contiguous()
            module.weight.data = weight.T if transposed else weight
            vars(module)["forward"] = partial(linear, weight, module.bias)


def linear(weight: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
    """Through oneDNN. MKL, the default, is slower on few rows, and on AMD processors at any size."""
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def has_onednn(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.mkl.is_available()  # the x86 builds have both libraries


def release_memory() -> None:
    """Return freed pages to the system. The gaps that one key-value cache leaves may not fit the next."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
