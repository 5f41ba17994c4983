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
    embedding = bridge.original_model.get_input_embeddings().weight.data_ptr()
    for module in bridge.original_model.modules():
        if "use_native_layernorm_autograd" in vars(module):
            module.use_native_layernorm_autograd = True  # one fused kernel where the bridge takes six
        elif type(module).__name__ == "NewGELUActivation":
            vars(module)["forward"] = partial(functional.gelu, approximate="tanh")
        elif onednn and type(module) in (torch.nn.Linear, Conv1D) and module.weight.ndim == 2:
            # Packing copies: for a moment, or for good if the weight is also the embedding.
            if module.weight.nbytes > 2**29 or module.weight.data_ptr() == embedding:
                vars(module)["forward"] = partial(linear, _weight_of(module), module.bias)
            else:
                vars(module)["forward"] = partial(_pack_and_run, module)


def _weight_of(module: Any) -> Tensor:
    return module.weight.T if type(module) is Conv1D else module.weight


def _pack_and_run(module: Any, x: Tensor) -> Tensor:
    """Packing waits for the first call, since some architectures never call a layer and read its weight."""
    vars(module)["forward"] = partial(linear, pack(_weight_of(module)), module.bias)
    # Frees the original. Code that still read its values would fail the check on loading.
    module.weight = torch.nn.Parameter(x.new_full((), torch.nan).expand_as(module.weight), False)
    if module.weight.numel() > 2**20:
        release_memory()
    return module.forward(x)


def pack(weight: Tensor) -> Tensor:
    """The layout that oneDNN would otherwise copy the weight into at every call."""
    return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 128)


def linear(weight: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
    """Through oneDNN. MKL, the default, is slower on few rows, and on recent AMD processors at any size."""
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")


def has_onednn(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.mkl.is_available()  # the x86 builds have both libraries


def release_memory() -> None:
    """Return freed pages to the system. The gaps that large tensors leave may not fit the next ones."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
