"""From claims to the table of verdicts."""

import math
from collections.abc import Iterable
from typing import Any

import polars as pl

from ebstar.audit.analyses import Analyses
from ebstar.audit.cells import judge_cell
from ebstar.audit.claims import ALL_CHECKS, Claim, PathLike, load, located
from ebstar.audit.inputs import Impossible, Inputs, Unchecked
from ebstar.audit.outcome import IMPOSSIBLE, SCHEMA, Outcome
from ebstar.audit.support import support
from ebstar.store.warehouse import WarehouseLike


def audit(
    claims: PathLike | Iterable[PathLike] | None = None, *, warehouse: WarehouseLike = None
) -> pl.DataFrame:
    """One row for each claim in the given files or folders; by default, those of the binding paper.

    `verdict` is `consistent`, `inconsistent`, `impossible` or `unchecked`. `supported` says separately
    whether a calibrated test backs the conclusion. The warehouse is opened only if a claim refers to data.
    """
    analyses = Analyses(warehouse)
    rows = []
    for claim in load(claims):
        with located(f"{claim.place}, claim {claim.id[:80]}"):
            rows.append(_row(claim, _judge(claim, analyses), *support(claim, analyses)))
    return pl.DataFrame(rows, schema=SCHEMA)


def _judge(claim: Claim, analyses: Analyses) -> Outcome:
    inputs = Inputs(claim.inputs, claim.reported)
    try:
        if unknown := [name for name, given in claim.inputs.items() if given == "?"]:
            raise Unchecked(f"It needs {' and '.join(unknown)}, which the paper does not print.")
        return (
            judge_cell(inputs, analyses) if claim.check == "data" else ALL_CHECKS[claim.check].judge(inputs)
        )
    except Impossible as cause:
        return Outcome(IMPOSSIBLE, assumptions="none", detail=f"{cause}.")
    except Unchecked as remedy:
        return Outcome.unchecked(claim.needs or str(remedy))


def _row(claim: Claim, outcome: Outcome, supported: bool | None, why: str | None) -> dict[str, Any]:
    low, high = (end if math.isfinite(end) else None for end in outcome.span or (math.nan, math.nan))
    return {
        **vars(claim),
        **vars(outcome),
        "topic": claim.topic or ALL_CHECKS[claim.check].topic,
        "recomputed_low": low,
        "recomputed_high": high,
        "supported": supported,
        "support": why,
    }
