"""Measure a model. The only layer that imports torch; `registry` and this file do not."""

import os

# Huge pages for large tensors. Without them, page faults take a tenth of a CPU run.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
