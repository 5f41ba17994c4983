"""Checks that every table gets, derived from its definition and from the manifest."""

from collections.abc import Callable, Iterator
from functools import partial

import polars as pl
import pyarrow as pa

from ebstar.store.schema import TABLES, Column, Table
from ebstar.validation.batch import Batch
from ebstar.validation.check import SLACK, Check, Rule, offences, say, whole_units


def _file_faults(table: Table, check: str, batch: Batch) -> pl.LazyFrame:
    return whole_units(batch.faults.get((table.name, check), []))


def _row_count(table: Table, batch: Batch) -> pl.LazyFrame:
    found = dict(batch.tables[table.name]["_unit"].rle().struct.unnest().select("value", "len").iter_rows())
    unread = {unit for (name, _), faults in batch.faults.items() if name == table.name for unit, _ in faults}
    listed = [entry.rows.get(table.name, 0) for entry in batch.entries]
    wrong = [
        (unit, f"has {found.get(unit, 0)} rows, the manifest lists {count}")
        for unit, count in enumerate(listed)
        if unit not in unread and found.get(unit, 0) != count
    ]
    return whole_units(wrong)


def _belongs_to_run(table: Table, batch: Batch) -> pl.LazyFrame:
    rules = []
    for name in ("model", "step", "prompt_set", "part"):
        if name in table.key:
            kind = batch.tables[table.name].schema[name]
            values = pl.Series([getattr(entry, name) for entry in batch.entries], dtype=kind, strict=False)
            listed = pl.lit(values).gather(pl.col("_unit"))
            rules.append((pl.col(name) != listed, say(f"the manifest gives this file {name} {{}}", listed)))
    return offences(batch.scan(table.name), *rules)


def _unique(table: Table, batch: Batch) -> pl.LazyFrame:
    rows = batch.tables[table.name]
    if rows.select(table.key).hash_rows().n_unique() == rows.height:  # far quicker than comparing keys
        rows = rows.clear()
    repeats = rows.lazy().filter(~pl.struct(table.key).is_first_distinct())
    return repeats.with_columns(problem=pl.lit("the key is repeated"))


def _each_value(column: Column, wrong: Callable[[pl.Expr], pl.Expr], expected: str) -> Rule:
    """Apply `wrong` to a column's values, or to the items of its lists."""
    value = pl.col(column.name)
    if not pa.types.is_list(column.type):
        return wrong(value), say(f"{column.name} is {{}}, {expected}", value)
    items = value.list.eval(wrong(pl.element()))
    first = value.list.get(items.list.eval(pl.element().arg_true()).list.first(), null_on_oob=True)
    return items.list.any(), say(f"{column.name} holds {{}}, {expected}", first)


def _is_real(column: Column) -> bool:
    return pa.types.is_floating(column.type.value_type if pa.types.is_list(column.type) else column.type)


def _required(column: Column) -> Iterator[Rule]:
    if column.required:
        yield pl.col(column.name).is_null(), pl.lit(f"{column.name} is null")
    if pa.types.is_list(column.type):
        gaps = pl.col(column.name).list.eval(pl.element().is_null()).list.any()
        yield gaps, pl.lit(f"{column.name} holds a null")


def _finite(column: Column) -> Iterator[Rule]:
    if _is_real(column):
        yield _each_value(column, lambda value: ~value.is_finite(), "not a finite number")


def _range(column: Column) -> Iterator[Rule]:
    low, high, slack = column.low, column.high, SLACK if _is_real(column) else 0
    if low is not None:
        yield _each_value(column, lambda value: (value < low - slack) & value.is_finite(), f"below {low}")
    if high is not None:
        yield _each_value(column, lambda value: (value > high + slack) & value.is_finite(), f"above {high}")


def _allowed(column: Column) -> Iterator[Rule]:
    if column.values:
        choices = ", ".join(column.values)
        yield _each_value(column, lambda value: ~value.is_in(column.values), f"not one of {choices}")


def _values(table: Table, rules: list[Rule], batch: Batch) -> pl.LazyFrame:
    return offences(batch.scan(table.name), *rules)


def _checks(table: Table) -> Iterator[Check]:
    finders = {name: partial(_file_faults, table, name) for name in ("present", "readable", "schema")}
    finders |= {"row_count": partial(_row_count, table), "manifest_keys": partial(_belongs_to_run, table)}
    kinds = {"required": _required, "finite": _finite, "range": _range, "allowed_values": _allowed}
    for name, rules_of in kinds.items():
        if rules := [rule for column in table.columns for rule in rules_of(column)]:
            finders[name] = partial(_values, table, rules)
    finders["unique"] = partial(_unique, table)
    return (Check(table.name, name, find, "table") for name, find in finders.items())


CHECKS = [check for table in TABLES.values() for check in _checks(table)]
