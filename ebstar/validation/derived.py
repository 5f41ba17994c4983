"""Stored values agree with what they were computed from, and a null says why."""

from functools import partial

import polars as pl

from ebstar.validation.batch import IMPORTED, PROMPT, Batch
from ebstar.validation.check import SLACK, Check, Rule, differ, offences, say

_EB_STAR, _PER_LAYER, _SCORE = pl.col("eb_star"), pl.col("eb_per_layer"), pl.col("score")
_MEASURED_HERE = _EB_STAR.is_not_null() & ~IMPORTED
_NO_REASON = pl.col("reason").fill_null("").str.strip_chars() == ""
_RECOGNITION = pl.col("task") == "recognition"
_SIX_DECIMALS = 1.1e-6
_HALF_PRECISION_SLACK = 1e-2  # a row of bfloat16 attention can sum to a little over 1


def _null_has_reason(table: str, value: str, batch: Batch) -> pl.LazyFrame:
    unexplained = pl.col(value).is_null() & _NO_REASON
    return offences(batch.scan(table), (unexplained, pl.lit(f"{value} is null without a reason")))


def _eb_star(batch: Batch) -> pl.LazyFrame:
    on, largest = ["_unit", *PROMPT], _PER_LAYER.list.max()
    from_heads = batch.layers.lazy().group_by(on).agg(pl.col("eb").max())
    return offences(
        batch.with_run(batch.scan("binding")).join(from_heads, on=on, how="left"),
        ((_EB_STAR - pl.col("eb")).abs() > SLACK, say("eb_star is {}, head_bsi gives {}", _EB_STAR, "eb")),
        (
            differ(_EB_STAR, largest, _SIX_DECIMALS) & (_PER_LAYER.is_not_null() | ~IMPORTED),
            say("eb_star is {}, the largest of eb_per_layer is {}", _EB_STAR, largest),
        ),
    )


def _eb_per_layer(batch: Batch) -> pl.LazyFrame:
    binding, length = batch.with_run(batch.scan("binding")), _PER_LAYER.list.len()
    stored = binding.select("_unit", *PROMPT, "eb_per_layer").with_columns(
        layer=pl.int_ranges(length, dtype=pl.Int32)
    )
    stored = stored.explode("eb_per_layer", "layer").join(batch.layers.lazy(), on=["_unit", *PROMPT, "layer"])
    wrong_value = differ(_PER_LAYER, pl.col("eb")), say("EB is {}, head_bsi gives {}", _PER_LAYER, "eb")
    wrong_length = length != pl.col("n_layers"), say("has {} values for {} layers", length, "n_layers")
    return pl.concat(
        [offences(stored, wrong_value).drop("eb_per_layer"), offences(binding, wrong_length)], how="diagonal"
    )


def _best_layer(batch: Batch) -> pl.LazyFrame:
    best = pl.col("best_layer")
    wrong = differ(_PER_LAYER.list.get(best, null_on_oob=True), _PER_LAYER.list.max(), _SIX_DECIMALS)
    return offences(
        batch.with_run(batch.scan("binding")),
        (
            wrong & (best.is_not_null() | ~IMPORTED),
            say("best_layer is {}, eb_per_layer peaks at {}", best, _PER_LAYER.list.arg_max()),
        ),
    )


def _ceiling(batch: Batch) -> pl.LazyFrame:
    ceiling, unflagged = pl.col("ceiling"), pl.col("flag").is_null()
    formula = 2 / pl.col("n_tokens") * (1 - 1 / pl.col("n_heads"))
    slack = (
        pl.when(pl.col("dtype").is_in(["float16", "bfloat16"])).then(_HALF_PRECISION_SLACK).otherwise(SLACK)
    )
    return offences(
        batch.with_run(batch.scan("binding")),
        (_MEASURED_HERE & (ceiling + formula).is_null(), pl.lit("ceiling or n_tokens is null")),
        ((ceiling - formula).abs() > SLACK, say("ceiling is {}, (2/k)(1 - 1/H) is {}", ceiling, formula)),
        (
            unflagged & (ceiling + slack < _EB_STAR),
            say("eb_star {} is above its ceiling {}", _EB_STAR, ceiling),
        ),
    )


def _mean_bsi(batch: Batch) -> pl.LazyFrame:
    on = ["_unit", "layer", "head"]
    means = batch.scan("head_bsi").group_by(on).agg(pl.col("bsi").cast(pl.Float64).mean())
    return offences(
        batch.scan("heads").join(means, on=on, how="left"),
        (
            differ(pl.col("mean_bsi"), pl.col("bsi")),
            say("mean_bsi is {}, head_bsi gives {}", "mean_bsi", "bsi"),
        ),
    )


def _neither_right_nor_wrong() -> Rule:
    return _RECOGNITION & (_SCORE != 0) & (_SCORE != 1), say("score is {}, not 0 or 1", _SCORE)


def _recognition_score(batch: Batch) -> pl.LazyFrame:
    rows = batch.with_run(batch.scan("scores").filter(_RECOGNITION))
    rows = batch.with_prompt(rows, "answer_idx", pl.col("choices").list.len())
    values, predicted, answer = pl.col("log_probs"), pl.col("predicted_idx"), pl.col("answer_idx")
    top, absent = values.list.max(), values.is_null()
    tied = values.list.sort(descending=True).list.get(1, null_on_oob=True).eq_missing(top) & ~absent
    correct = (values.list.arg_max() == answer) & ~tied
    return offences(
        rows,
        _neither_right_nor_wrong(),
        (
            values.list.len() != pl.col("choices"),
            say("has {} log_probs for {} choices", values.list.len(), "choices"),
        ),
        (absent & ~IMPORTED & (_SCORE == 1), pl.lit("score is 1 without log_probs")),
        (absent & ~IMPORTED & _NO_REASON, pl.lit("log_probs is null without a reason")),
        # The release rounds its log-probabilities, so a tie there need not have been one.
        (
            _SCORE.ne_missing(correct.cast(pl.Float64)) & correct.is_not_null() & ~(IMPORTED & tied),
            say("score is {}, log_probs and answer_idx give {}", _SCORE, correct.cast(pl.Float64)),
        ),
        (
            values.list.get(predicted, null_on_oob=True).ne_missing(top)
            & (predicted.is_not_null() | ~(tied | IMPORTED)),
            say("predicted_idx is {}, log_probs peak at {}", predicted, values.list.arg_max()),
        ),
        (
            absent & ((predicted == answer) != (_SCORE == 1)),
            say("score is {} with predicted_idx {} and answer_idx {}", _SCORE, predicted, answer),
        ),
    )


def _ablated_score(batch: Batch) -> pl.LazyFrame:
    return offences(batch.scan("ablations"), _neither_right_nor_wrong())


def _delta(batch: Batch) -> pl.LazyFrame:
    scores = batch.scan("scores").filter(pl.col("condition") == "baseline").unique(PROMPT)
    baselines = scores.select(*PROMPT, baseline="score", stored=pl.lit(True))
    delta, expected = pl.col("delta"), _SCORE - pl.col("baseline")
    implied = _SCORE - delta
    return offences(
        batch.scan("ablations").join(baselines, on=PROMPT, how="left"),
        (
            pl.col("stored") & differ(delta, expected),
            say("delta is {}, score {} minus baseline {} is {}", delta, _SCORE, "baseline", expected),
        ),
        # An ablation can be stored without its baseline.
        (
            delta.is_not_null() & ~implied.is_between(-SLACK, 1 + SLACK).fill_null(False),
            say("delta is {}, which no baseline gives with score {}", delta, _SCORE),
        ),
    )


CHECKS = [
    Check("binding", "null_has_reason", partial(_null_has_reason, "binding", "eb_star"), "table"),
    Check("scores", "null_has_reason", partial(_null_has_reason, "scores", "score"), "table"),
    Check("ablations", "null_has_reason", partial(_null_has_reason, "ablations", "score"), "table"),
    Check("binding", "eb_star", _eb_star),
    Check("binding", "eb_per_layer", _eb_per_layer),
    Check("binding", "best_layer", _best_layer),
    Check("binding", "ceiling", _ceiling),
    Check("heads", "mean_bsi", _mean_bsi),
    Check("scores", "recognition_score", _recognition_score),
    Check("ablations", "recognition_score", _ablated_score, "table"),
    Check("ablations", "delta", _delta),
]
