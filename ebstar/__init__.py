"""Attention-head binding (BSI, EB*): measure it once, then check, analyse and audit without a model."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ebstar.errors import EbstarError, InputError, MissingDataError

if TYPE_CHECKING:
    from ebstar.store import Warehouse

__version__ = "0.1.0"
__all__ = ["EbstarError", "InputError", "MissingDataError", "Warehouse"]

# Dependencies read these when they are imported. Nothing but model downloads may leave the machine.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["GX_ANALYTICS_ENABLED"] = "false"
os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
# Huge pages for torch's large tensors, which it decides on at its first allocation.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
# oneDNN compiles a kernel for each batch shape, and by default keeps a thousand of them in memory.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")
os.environ.setdefault("LRU_CACHE_CAPACITY", "32")


def __getattr__(name: str) -> Any:
    """Import on first use, so that `ebstar --help` does not wait for polars."""
    if name == "Warehouse":
        return import_module("ebstar.store").Warehouse
    if name in {"audit", "prompts", "stats", "store", "sweep", "validation", "viz"}:
        return import_module(f"ebstar.{name}")
    raise AttributeError(f"module 'ebstar' has no attribute {name!r}")
