"""The table reference in docs/warehouse.md comes from schema.py. Run this file to write it again."""

from pathlib import Path

import pyarrow as pa

from ebstar.store.schema import TABLES

PAGE = Path(__file__).parents[2] / "docs" / "warehouse.md"
MARK = (
    "<!-- The rest is generated from ebstar/store/schema.py by `python tests/store/test_reference.py`. -->\n"
)
SHARED = TABLES["prompts"].key_columns


def type_name(kind):
    if pa.types.is_list(kind):
        return f"list of {type_name(kind.value_type)}"
    return (
        "struct"
        if pa.types.is_struct(kind)
        else {"double": "float64", "float": "float32"}.get(str(kind), str(kind))
    )


def allowed(column):
    if column.values:
        return ", ".join(f"`{value}`" for value in column.values)
    bounds = [
        f"{sign} {bound:g}" for sign, bound in (("≥", column.low), ("≤", column.high)) if bound is not None
    ]
    return ", ".join(bounds)


def described(columns):
    rows = [
        f"| `{c.name}` | {type_name(c.type)}{', not null' * c.required} | {allowed(c)} | {c.doc} |\n"
        for c in columns
    ]
    return "| Column | Type | Values | Meaning |\n|---|---|---|---|\n" + "".join(rows)


def reference():
    sections = [f"\n### Shared keys\n\n{described(SHARED)}"]
    for table in TABLES.values():
        key, own = ", ".join(f"`{name}`" for name in table.key), [c for c in table.columns if c not in SHARED]
        sections.append(f"\n### `{table.name}`\n\nOne row per {table.row}. Key: {key}.\n\n{described(own)}")
    return "".join(sections)


def test_the_table_reference_is_current():
    written = PAGE.read_text(encoding="utf-8").partition(MARK)[2]
    assert written == reference(), "run `python tests/store/test_reference.py`"


if __name__ == "__main__":
    prose = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    PAGE.write_text(prose + MARK + reference(), encoding="utf-8")
