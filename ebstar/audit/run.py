"""From claims to the table of verdicts."""

import math
from collections.abc import Iterable
from typing import Any

import polars as pl

from ebstar.audit.claims import ALL_CHECKS, Claim, PathLike, load, located
from ebstar.audit.inputs import Impossible, Inputs, Unchecked
from ebstar.audit.outcome import IMPOSSIBLE, SCHEMA, Outcome
from ebstar.store.warehouse import WarehouseLike


def audit(
    claims: PathLike | Iterable[PathLike] | None = None, *, warehouse: WarehouseLike = None
) -> pl.DataFrame:
    """One row for each claim in the given files or folders; by default, those of the binding paper.

    `verdict` is `consistent`, `inconsistent`, `impossible` or `unchecked`. The warehouse is opened only if
    a claim refers to data.
    """
    rows = []
    for claim in load(claims):
        with located(f"{claim.place}, claim {claim.id[:80]}"):
            rows.append(_row(claim, _judge(claim)))
    return pl.DataFrame(rows, schema=SCHEMA)


def _judge(claim: Claim) -> Outcome:
    try:
        return ALL_CHECKS[claim.check].judge(Inputs(claim.inputs, claim.reported))
    except Impossible as cause:
        return Outcome(IMPOSSIBLE, assumptions="none", detail=f"{cause}.")
    except Unchecked as remedy:
        return Outcome.unchecked(str(remedy))


def _row(claim: Claim, outcome: Outcome) -> dict[str, Any]:
    low, high = (end if math.isfinite(end) else None for end in outcome.span or (math.nan, math.nan))
    return {
        **vars(claim),
        **vars(outcome),
        "topic": claim.topic or ALL_CHECKS[claim.check].topic,
        "recomputed_low": low,
        "recomputed_high": high,
        "support": None,
    }
