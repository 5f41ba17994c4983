"""The one loop that runs a model. Every experiment is a list of requests to it."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ebstar.errors import EbstarError
from ebstar.extract import packing
from ebstar.extract.decoding import PackedCache, decode
from ebstar.extract.devices import is_out_of_memory
from ebstar.extract.kernels import release_memory
from ebstar.extract.model import Hooks, Model
from ebstar.extract.readers import BindingReader, OutputReader
from ebstar.extract.requests import Ablation, Generate, Request, Score, fed_tokens

log = logging.getLogger(__name__)
Answers = dict[Any, Any]


class Engine:
    """`progress` is called after each batch with the share of the work that is done."""

    def __init__(
        self,
        model: Model,
        batch_tokens: int | None = None,
        progress: Callable[[float], None] = lambda share: None,
    ) -> None:
        self.model, self.progress = model, progress
        self.pass_tokens, self.cache_tokens = (batch_tokens,) * 2 if batch_tokens else model.token_budgets()

    def run(self, requests: Iterable[Request], share: tuple[float, float] = (0, 1)) -> Answers:
        return self.run_ablated(requests, [Ablation()], share)[0]

    def run_ablated(
        self, requests: Iterable[Request], ablations: Sequence[Ablation], share: tuple[float, float] = (0, 1)
    ) -> list[Answers]:
        """The answer to each request under each ablation. Progress moves across `share` of the whole."""
        waiting = set(requests)
        answers: list[Answers] = [{} for _ in ablations]
        total, done = sum(map(_length, waiting)) * len(ablations), 0
        while waiting:
            try:
                for batch, packed in self._batches(waiting):
                    for index, found in self._answer(batch, packed, ablations):
                        answers[index] |= found
                        done += sum(map(_length, found))
                        self.progress(float(np.interp(done, (0, total), share)))
                    waiting -= batch.paths.keys()
                    if any(isinstance(request, Generate) for request in batch.paths):
                        release_memory()
            except (RuntimeError, MemoryError) as error:
                self._shrink(error)
        release_memory()
        return answers

    def _shrink(self, error: Exception) -> None:
        if not is_out_of_memory(error):
            raise error
        if self.cache_tokens == 1:
            raise EbstarError(
                f"One prompt does not fit in {self.model.device} memory. Shorten it or use another --device."
            ) from error
        self.pass_tokens, self.cache_tokens = max(1, self.pass_tokens // 2), self.cache_tokens // 2
        log.warning("Out of memory. Going on with batches of %d tokens.", self.pass_tokens)

    def _batches(self, requests: set[Request]) -> Iterator[tuple[packing.Batch, bool]]:
        alone = {request for request in requests if _length(request) > self.model.packed_length}
        for rows in packing.batches(requests - alone, self.pass_tokens, self.cache_tokens):
            yield packing.Batch(rows), True
        for request in alone:
            yield packing.Batch([packing.lone_row(request)]), False

    @torch.inference_mode()
    def _answer(
        self, batch: packing.Batch, packed: bool, ablations: Sequence[Ablation]
    ) -> Iterator[tuple[int, Answers]]:
        model = self.model
        scored = [request for request in batch.paths if isinstance(request, Score)]
        writing = [request for request in batch.paths if isinstance(request, Generate)]
        # Only the nodes that predict a choice's token, or the first new one, are unembedded.
        predicting: list[Request] = [*scored, *writing]
        predictors = [batch.paths[request][len(request.prompt) - 1 :] for request in predicting]
        needed, slots = np.unique(np.concatenate([np.zeros(0, int), *predictors]), return_inverse=True)
        targets = model.tensor([token for request in scored for token in request.choice])
        score_slots, first_slots = model.tensor(slots[: len(targets)]), model.tensor(slots[len(targets) :])
        cache = PackedCache() if packed and writing else None
        layout = {"positions": model.tensor(batch.positions), "visible": model.tensor(batch.visible)}
        forward = partial(model.forward, model.tensor(batch.tokens), model.tensor(needed), cache=cache)

        # Deepest first: the layers below each ablation then still hold what the intact model computed.
        starts = [min(ablation.heads, default=(model.n_layers - 1, 0))[0] for ablation in ablations]
        lower: dict[int, Any] = dict.fromkeys(start for start in starts if packed and start and starts[1:])
        for index in sorted(range(len(ablations)), key=lambda index: -starts[index]):
            readers = BindingReader(batch, model.device), OutputReader(batch, model.device, model.n_heads)
            reading = [hook for reader in readers for hook in reader.hooks(model.n_layers)]
            with model.hooked(self._ablating(ablations[index])):
                with model.hooked(reading), self._sharing({} if reading else lower, starts[index]):
                    logits = forward(**layout if packed else {}).float()
                answers: Answers = {**readers[0].answers(), **readers[1].answers()}
                if scored:
                    # A few rows at a time stay in the processor's cache and need no second copy.
                    chunks = logits.split(4 if logits.is_cpu else 256)
                    totals = torch.cat([rows.logsumexp(-1) for rows in chunks])
                    log_probs = logits[score_slots, targets] - totals[score_slots]
                    cuts = np.cumsum([len(request.choice) for request in scored])[:-1]
                    parts = np.split(log_probs.cpu().numpy().astype(np.float64), cuts)
                    answers |= {r: float(part.mean()) for r, part in zip(scored, parts, strict=True)}
                logits = logits[first_slots]  # frees the rest before the key-value cache is made
                if writing:
                    release_memory()
                    paths = [batch.paths[request] for request in writing]
                    answers |= decode(model, writing, paths, logits, cache)
            yield index, answers

    def _ablating(self, ablation: Ablation) -> Hooks:
        """A zeroed pattern gives a zero output, and some architectures let only the output be changed."""

        def replace(layer: int, head: int, output: Tensor) -> Tensor:
            by_head = output.reshape(*output.shape[:2], self.model.n_heads, -1)
            by_head[:, :, head] = 0 if means is None else means[layer, head]
            return by_head.reshape(output.shape)

        means = None if ablation.means is None else self.model.tensor(ablation.means)
        return [(f"blocks.{n}.attn.o.hook_in", partial(replace, n, head)) for n, head in ablation.heads]

    @contextmanager
    def _sharing(self, lower: dict[int, Any], start: int) -> Iterator[None]:
        """Skip the blocks below `start` if `lower` has their output. Otherwise fill `lower` in this pass."""
        blocks = list(self.model.blocks)
        skipped = blocks[:start] if lower.get(start) is not None else []
        handles = [
            blocks[layer - 1].register_forward_hook(lambda _, __, out, at=layer: lower.update({at: out}))
            for layer, output in lower.items()
            if output is None
        ]
        for block in skipped:
            vars(block)["forward"] = lambda *_, **__: lower[start]
        try:
            yield
        finally:
            for block in skipped:
                del vars(block)["forward"]
            for handle in handles:
                handle.remove()


def _length(request: Request) -> int:
    return len(fed_tokens(request)) + (request.max_tokens if isinstance(request, Generate) else 0)
