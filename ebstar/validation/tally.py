"""Run every check and keep only what judging needs: a count for each file, and the first few offences."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from ebstar.formats import printable
from ebstar.store.manifest import Entry
from ebstar.store.schema import TABLES
from ebstar.validation import coverage, derived, provenance, references, structure
from ebstar.validation.batch import Batch, batches
from ebstar.validation.check import Check

CHECKS = [
    check for module in (structure, references, coverage, derived, provenance) for check in module.CHECKS
]
NOT_EMPTY = "not_empty"  # judged on the manifest alone
EXAMPLES = 3
_LOCATORS = ("term", "prompt_id", "experiment", "task", "condition", "trial", "layer", "head")
_LONGEST = 200


@dataclass
class Found:
    """One check's offences. `counts` is by position among the warehouse's units."""

    counts: Counter[int] = field(default_factory=Counter)
    examples: list[str] = field(default_factory=list)

    @property
    def detail(self) -> str:
        more = self.counts.total() - len(self.examples)
        return "\n".join([*self.examples, f"and {more:,} more"] if more else self.examples)


def tally(root: Path, entries: Sequence[Entry]) -> dict[Check, Found]:
    found: dict[Check, Found] = defaultdict(Found)

    def count(check: Check, batch: Batch, first: int) -> None:
        rows = check.find(batch).collect(engine="in-memory")
        if check.scope == "checkpoint" and batch.incomplete:
            rows = rows.filter(~pl.col("_unit").is_in(batch.incomplete))  # echoes of a file already reported
        if rows.is_empty():
            return
        found[check].counts.update({first + unit: n for unit, n in rows["_unit"].value_counts().iter_rows()})
        order = ["_unit", *(name for name in _LOCATORS if name in rows.columns), "problem"]
        examples = rows.lazy().sort(order).head(EXAMPLES - len(found[check].examples)).collect()
        for row in examples.iter_rows(named=True):
            found[check].examples.append(_describe(row, check.table, batch.entries[row["_unit"]], root))

    first, runs = 0, []
    for batch in batches(entries):
        for check in CHECKS:
            if check.scope != "warehouse":
                count(check, batch, first)
        runs.append(batch.tables["runs"].select(pl.col("_unit") + first, *provenance.COLUMNS))
        first += len(batch.entries)
        del batch  # or it would stay in memory while the next is read
    for check in CHECKS:
        if runs and check.scope == "warehouse":
            count(check, Batch(entries, {"runs": pl.concat(runs)}), 0)
    return found


def _describe(row: dict[str, Any], table: str, entry: Entry, root: Path) -> str:
    keys = {name: row.get(name) for name in (*TABLES[table].key, *_LOCATORS)}
    keys |= {name: getattr(entry, name) for name in keys if keys[name] is None and hasattr(entry, name)}
    place = " ".join(f"{name}={_clipped(repr(value))}" for name, value in keys.items() if value is not None)
    text = f"{place}: {_clipped(row['problem'])} ({entry.file(table).relative_to(root).as_posix()})"
    return printable(text)


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "..."
