"""Every row points at something that exists: a prompt, an option, a head of the model."""

from functools import partial

import polars as pl

from ebstar.validation.batch import IMPORTED, PROMPT, Batch
from ebstar.validation.check import Check, Rule, offences, say

_LAYER, _HEAD = pl.col("layer"), pl.col("head")


def _known_prompt(table: str, batch: Batch) -> pl.LazyFrame:
    on = PROMPT if table == "binding" else [*PROMPT, "task"]
    problem = pl.lit("not in prompts") if table == "binding" else say("not a {} prompt in prompts", "task")
    strays = batch.scan(table).join(batch.scan("prompts"), on=on, how="anti")
    return strays.with_columns(problem=problem)


def _measured_prompt(batch: Batch) -> pl.LazyFrame:
    measured = batch.scan("binding").filter(pl.col("eb_star").is_not_null())
    prompts = batch.layers.lazy().select("_unit", *PROMPT).unique()
    strays = prompts.join(measured, on=["_unit", *PROMPT], how="anti")
    return strays.with_columns(problem=pl.lit("binding has no EB* for this prompt"))


def _outside(layer: pl.Expr, head: pl.Expr) -> Rule:
    beyond = (layer >= pl.col("n_layers")) | (head >= pl.col("n_heads"))
    return beyond, say("L{}H{} is outside {} layers of {} heads", layer, head, "n_layers", "n_heads")


def _known_cell(batch: Batch) -> pl.LazyFrame:
    last = batch.layers.lazy().with_columns(head=pl.col("heads").list.max())
    return offences(batch.with_run(last), _outside(_LAYER, _HEAD))


def _known_head(batch: Batch) -> pl.LazyFrame:
    return offences(batch.with_run(batch.scan("heads")), _outside(_LAYER, _HEAD))


def _ablated_heads(table: str, batch: Batch) -> pl.LazyFrame:
    heads = pl.col("heads")
    sets = batch.scan(table).select("_unit", "heads").unique()
    named = batch.with_run(sets.with_columns(name=heads).explode("name", empty_as_null=True))
    layer, head = (
        pl.col("name").str.extract(r"^L(\d+)H(\d+)$", group).cast(pl.Int32, strict=False) for group in (1, 2)
    )
    wrong = offences(
        named,
        (pl.col("name").is_null() & ~IMPORTED & (table == "ablations"), pl.lit("names no head")),
        (pl.col("name").is_not_null() & (layer + head).is_null(), say("{} is not a head like L3H0", "name")),
        (heads.list.n_unique() < heads.list.len(), pl.lit("names a head twice")),
        _outside(layer, head),
    )
    wrong = wrong.select("_unit", "heads", "problem").unique(["_unit", "heads"], keep="first")
    return batch.scan(table).join(wrong, on=["_unit", "heads"], nulls_equal=True)


def _known_answer(batch: Batch) -> pl.LazyFrame:
    answer, choices = pl.col("answer_idx"), pl.col("choices").list.len()
    unanswered = (pl.col("task") == "recognition") & ~IMPORTED & (answer.is_null() | choices.is_null())
    return offences(
        batch.with_run(batch.scan("prompts")),
        (unanswered | (answer >= choices), say("answer_idx is {} among {} choices", answer, choices)),
    )


CHECKS = [
    Check("prompts", "known_answer", _known_answer),
    *(
        Check(name, "known_prompt", partial(_known_prompt, name))
        for name in ("binding", "scores", "ablations")
    ),
    Check("head_bsi", "known_prompt", _measured_prompt),
    Check("head_bsi", "known_head", _known_cell),
    Check("heads", "known_head", _known_head),
    *(Check(name, "known_head", partial(_ablated_heads, name)) for name in ("ablations", "totals")),
]
