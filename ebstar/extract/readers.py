"""Hooks that reduce activations as each layer runs, so that no attention pattern is kept."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from ebstar.extract.model import Hooks
from ebstar.extract.packing import Batch
from ebstar.extract.requests import Bind, Bound, Outputs, excess_binding


class BindingReader:
    """BSI of every span as long as the term's, and of every adjacent pair, in each prompt of a batch."""

    def __init__(self, batch: Batch, device: torch.device) -> None:
        self._requests = [request for request in batch.paths if isinstance(request, Bind)]
        windows: dict[int, list[np.ndarray]] = defaultdict(list)
        self._slices: dict[tuple[Bind, int], slice] = {}
        for request in self._requests:
            for k in {2, request.stop - request.start}:
                spans = np.lib.stride_tricks.sliding_window_view(batch.paths[request], k)
                self._slices[request, k] = slice(len(windows[k]), len(windows[k]) + len(spans))
                windows[k].extend(spans)
        # For each length k: the row, query column and key column of every pair, as [span, pair].
        self._pairs = {}
        for k, found in windows.items():
            row, column = np.divmod(np.stack(found), batch.width)
            later, earlier = np.tril_indices(k, -1)
            indices = row[:, :1], column[:, later], column[:, earlier]
            self._pairs[k] = [torch.as_tensor(index, device=device) for index in indices]
        ends = np.array([batch.paths[request][request.stop - 1] for request in self._requests], dtype=int)
        self._ends = [torch.as_tensor(index, device=device) for index in np.divmod(ends, batch.width)]
        self._bsi: dict[int, list[Tensor]] = defaultdict(list)
        self._entropy: list[Tensor] = []

    def hooks(self, n_layers: int) -> Hooks:
        layers = range(n_layers if self._requests else 0)
        return [(f"blocks.{layer}.attn.hook_pattern", self._read) for layer in layers]

    def _read(self, pattern: Tensor) -> None:
        """`pattern` is [row, head, query, key]."""
        for k, (row, query, key) in self._pairs.items():
            self._bsi[k].append(pattern[row, :, query, key].float().mean(1))
        row, query = self._ends
        attention = pattern[row, :, query].float()
        self._entropy.append(-torch.xlogy(attention, attention).sum(-1))

    def answers(self) -> dict[Bind, Bound]:
        if not self._requests:
            return {}
        bsi = {k: torch.stack(layers, 1).cpu().numpy() for k, layers in self._bsi.items()}
        entropy = torch.stack(self._entropy, 1).abs().cpu().numpy()
        answers = {}
        for index, request in enumerate(self._requests):
            k = request.stop - request.start
            spans, pairs = bsi[k][self._slices[request, k]], bsi[2][self._slices[request, 2]]
            others = [at for at in range(request.first, len(spans)) if abs(at - request.start) >= k]
            # The first token draws attention for being first, so the pair that holds it is left out.
            outside = [at for at in range(1, len(pairs)) if not request.start <= at < request.stop - 1]
            answers[request] = Bound(
                bsi=spans[request.start].copy(),
                entropy=entropy[index],
                other_eb_star=excess_binding(spans[others]).max(-1),
                previous_token=pairs[outside].sum(0),
                n_previous=len(outside),
            )
        return answers


class OutputReader:
    """Each head's output before the output projection, summed over a prompt, for mean ablation."""

    def __init__(self, batch: Batch, device: torch.device, n_heads: int) -> None:
        self._requests = [request for request in batch.paths if isinstance(request, Outputs)]
        members = np.zeros((len(self._requests), batch.tokens.size), dtype=np.float32)
        for index, request in enumerate(self._requests):
            members[index, batch.paths[request][1:]] = 1
        self._members = torch.as_tensor(members, device=device)
        self._n_heads = n_heads
        self._sums: list[Tensor] = []

    def hooks(self, n_layers: int) -> Hooks:
        layers = range(n_layers if self._requests else 0)
        return [(f"blocks.{layer}.attn.o.hook_in", self._read) for layer in layers]

    def _read(self, output: Tensor) -> None:
        sums = self._members @ output.reshape(self._members.shape[1], -1).float()
        self._sums.append(sums.unflatten(1, (self._n_heads, -1)))

    def answers(self) -> dict[Outputs, np.ndarray]:
        if not self._requests:
            return {}
        return dict(zip(self._requests, torch.stack(self._sums, 1).cpu().numpy(), strict=True))
