"""From a term in a prompt to its span of tokens, and from attention in that span to rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from ebstar.extract.model import Model
from ebstar.extract.requests import Bind, Bound, excess_binding
from ebstar.prompts import Prompt, Term
from ebstar.prompts.matching import find_term


class Span:
    """The tokens that overlap the term. Without a `request`, `row["reason"]` says why."""

    def __init__(self, model: Model, prompt: Prompt, term: Term) -> None:
        tokens, offsets = model.encode(prompt.template)
        first = int(model.bos is not None)
        self.request: Bind | None = None
        self.row: dict[str, Any] = {
            "term": prompt.term,
            "prompt_id": prompt.prompt_id,
            "n_prompt_tokens": len(tokens) - first,
        }
        begin, end = find_term(prompt, term) or (0, 0)
        inside = [at for at, (left, right) in enumerate(offsets) if left < end and right > begin]
        if not inside:
            self.row["reason"] = "the term is not in the prompt"
            return
        start, stop = inside[0], inside[-1] + 1
        text = prompt.template[offsets[start][0] : offsets[stop - 1][1]]
        self.row |= {"span_text": text.strip(), "span_start": start, "n_tokens": stop - start}
        if stop - start == 1:
            self.row["reason"] = "the term is one token"
        elif reason := model.too_long(len(tokens)):
            self.row["reason"] = reason
        else:
            self.request = Bind(tokens, start, stop, first)


def binding_tables(
    model: Model, spans: Sequence[Span], answers: Mapping[Bind, Bound]
) -> dict[str, pl.DataFrame]:
    """The `binding`, `head_bsi` and `heads` tables."""
    rows, measured = [], []
    for span in spans:
        row = dict(span.row)
        if span.request and not _finite(bound := answers[span.request]):
            row["reason"] = "attention was not finite"
        elif span.request:
            per_layer = excess_binding(bound.bsi)
            row |= {
                "eb_star": per_layer.max(),
                "best_layer": int(per_layer.argmax()),
                "eb_per_layer": per_layer.tolist(),
                "ceiling": 2 / row["n_tokens"] * (1 - 1 / model.n_heads),
                "other_eb_star": bound.other_eb_star.tolist(),
                "entropy": float(bound.entropy.mean()),
            }
            measured.append(bound)
        rows.append(row)
    binding = pl.DataFrame(rows, infer_schema_length=None)
    if not measured:
        return {"binding": binding}
    layer, head = np.indices((model.n_layers, model.n_heads)).reshape(2, -1)
    grid = pl.DataFrame({"layer": layer, "head": head})
    bsi = np.stack([bound.bsi.ravel() for bound in measured]).clip(0, 1)
    prompts = binding.drop_nulls("eb_star").select("term", "prompt_id")
    n_previous = sum(bound.n_previous for bound in measured)
    previous = np.sum([bound.previous_token.ravel() for bound in measured], 0, dtype=float)
    return {
        "binding": binding,
        "head_bsi": prompts.join(grid, how="cross", maintain_order="left_right").with_columns(
            bsi=bsi.ravel()
        ),
        "heads": grid.with_columns(
            mean_bsi=bsi.mean(0, dtype=float),
            previous_token=(previous / n_previous).clip(0, 1) if n_previous else None,
            entropy=np.mean([bound.entropy.ravel() for bound in measured], 0, dtype=float),
        ),
    }


def _finite(bound: Bound) -> bool:
    return all(np.isfinite(values).all() for values in (bound.bsi, bound.other_eb_star, bound.previous_token))
