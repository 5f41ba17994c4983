"""Faster float32 kernels for the CPU. They change results by rounding only."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers.pytorch_utils import Conv1D

# torch's default (MKL) repacks the weights in every call, which pays only when there are more rows than this.
_FEW_ROWS = 320


def speed_up(bridge: Any, device: torch.device, dtype: torch.dtype) -> None:
    onednn = device.type == "cpu" and dtype == torch.float32 and torch.backends.mkl.is_available()
    for module in bridge.original_model.modules():
        if "use_native_layernorm_autograd" in vars(module):
            module.use_native_layernorm_autograd = True  # one fused kernel where the bridge takes six
        elif type(module).__name__ == "NewGELUActivation":
            vars(module)["forward"] = partial(torch.nn.functional.gelu, approximate="tanh")
        elif onednn and type(module) in (torch.nn.Linear, Conv1D) and module.weight.numel():
            weight = module.weight.T if type(module) is Conv1D else module.weight
            if not weight.is_contiguous():
                weight = weight.contiguous()
                module.weight.data = weight.T if type(module) is Conv1D else weight
            vars(module)["forward"] = partial(_linear, weight, module.bias)


def _linear(weight: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
    if 1 < x.shape[:-1].numel() <= _FEW_ROWS:
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return torch.nn.functional.linear(x, weight, bias)
