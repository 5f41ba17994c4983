"""Validate a warehouse, or insist that it is valid."""

import logging
from dataclasses import dataclass

import polars as pl

from ebstar.errors import EbstarError, MissingDataError
from ebstar.store.warehouse import Warehouse, WarehouseLike
from ebstar.validation import record
from ebstar.validation.tally import tally

log = logging.getLogger(__name__)

_ATTEMPTS = 3
_SHOWN = 3
REMEDY = (
    "Restore the files from a backup, or redo their units with `ebstar extract --force` or `ebstar import`."
)
NO_DATA = "{} holds no data. Fill it with `ebstar extract MODEL` or `ebstar import DIR`, or pass --warehouse."


@dataclass(frozen=True, eq=False)
class Validation:
    """`checks` has a row for each table and check: table, check, passed, failures, detail.

    `detail` names the first offending keys and their files, one a line, and is null where the check passed.
    """

    checks: pl.DataFrame

    @property
    def ok(self) -> bool:
        """Whether every check passed."""
        return self.checks["passed"].all()

    def __bool__(self) -> bool:
        return self.ok


def validate(warehouse: WarehouseLike = None) -> Validation:
    """Check every file of the warehouse afresh. Damage is reported in the result, not raised.

    Only a manifest that cannot be read, or is of a newer format, raises `InputError`.

    >>> validate("no/such/folder").ok
    False
    """
    from ebstar.validation.suites import judge

    store = Warehouse(warehouse)
    for _ in range(_ATTEMPTS):
        entries = store._entries()
        state = record.signature(entries)
        found = tally(store.path, entries)
        # A writer may have replaced a unit after the manifest was read. That is not damage.
        if not found or store._entries() == entries:
            break
    checks = pl.DataFrame(judge(entries, found), record.SCHEMA, orient="row")
    if entries:
        record.remember(store.path, state, checks)
    return Validation(checks)


def require_valid(warehouse: WarehouseLike = None) -> Validation:
    """The warehouse's validation, recalled if no file has changed since the last one.

    Raises `MissingDataError` if it holds no data, and `EbstarError` if a check fails.
    """
    store = Warehouse(warehouse)
    entries = store._entries()
    if not entries:
        raise MissingDataError(NO_DATA.format(store.path))
    checks = record.recall(store.path, record.signature(entries))
    if checks is None:
        log.info("Validating %s, which is new or has changed.", store.path)
    validation = validate(store) if checks is None else Validation(checks)
    if not validation.ok:
        failed = validation.checks.filter(~pl.col("passed"))
        first = [
            f"{table} {check} ({failures:,}): {detail.splitlines()[0]}"
            for table, check, _, failures, detail in failed.head(_SHOWN).iter_rows()
        ]
        heading = f"{store.path} fails {failed.height} check(s); `ebstar validate` lists them. {REMEDY}"
        raise EbstarError("\n  ".join([heading, *first]))
    return validation
