"""Great Expectations judges the counts: a suite for each table, over a frame with a row for each file.

This is the only module that imports it, which takes seconds.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.data_context.context_factory import project_manager
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from ebstar.store.manifest import Entry
from ebstar.store.schema import TABLES
from ebstar.validation.check import Check
from ebstar.validation.tally import CHECKS, NOT_EMPTY, Found

Row = tuple[str, str, bool, int, str | None]


@contextmanager
def _private_context() -> Iterator[Any]:
    """Great Expectations has one current context for the process. A caller's own is put back afterwards."""
    try:
        previous = project_manager.get_current_project()
    except gx.exceptions.DataContextRequiredError:
        previous = None
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    try:
        yield gx.get_context(config, mode="ephemeral")
    finally:
        project_manager.set_project(previous)


def judge(entries: Sequence[Entry], found: Mapping[Check, Found]) -> list[Row]:
    """A row for each check of each table that the warehouse holds, or should hold."""
    with _private_context() as context:
        asset = context.data_sources.add_pandas("warehouse").add_dataframe_asset("counts")
        return list(_rows(asset.add_batch_definition_whole_dataframe("whole"), entries, found))


def _rows(whole: Any, entries: Sequence[Entry], found: Mapping[Check, Found]) -> Iterator[Row]:
    units = whole.get_batch({"dataframe": pd.DataFrame({"unit": range(len(entries))})})
    held = units.validate(gx.expectations.ExpectTableRowCountToBeBetween(min_value=1)).success
    yield "runs", NOT_EMPTY, held, int(not held), None if held else "the warehouse holds no data"

    for table in TABLES:
        checks = {check.name: found.get(check, Found()) for check in CHECKS if check.table == table}
        files = {unit for unit, entry in enumerate(entries) if table in entry.rows}
        files.update(*(offences.counts for offences in checks.values()))
        if not files:  # an empty table would pass anything
            continue
        counts = pd.DataFrame({name: [each.counts[unit] for unit in files] for name, each in checks.items()})
        expectations = [
            gx.expectations.ExpectColumnSumToBeBetween(column=name, max_value=0) for name in checks
        ]
        report = whole.get_batch({"dataframe": counts}).validate(gx.ExpectationSuite(table, expectations))
        results = {result.expectation_config.kwargs["column"]: result for result in report.results}
        for name, offences in checks.items():
            result = results[name]
            yield table, name, result.success, int(result.result["observed_value"]), offences.detail or None
