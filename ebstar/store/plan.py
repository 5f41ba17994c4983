"""`runs.plan` for rows that were imported or simulated, whose plan is whatever they cover."""

from typing import Any

import polars as pl


def plan_of(table: str, frame: pl.DataFrame) -> list[dict[str, Any]]:
    if table == "totals":
        return []
    if "condition" not in frame.columns:
        return [{"table": table, "task": None, "condition": None, "trial": None, "n_prompts": frame.height}]
    counts = frame.group_by("task", "condition", "trial").len("n_prompts").sort("task", "condition", "trial")
    return [{"table": table, **row} for row in counts.iter_rows(named=True)]
