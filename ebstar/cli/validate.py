"""`ebstar validate`."""

import json
from typing import Annotated, Literal

import typer

from ebstar.cli.options import WarehouseOption
from ebstar.errors import EbstarError, MissingDataError

app = typer.Typer()


@app.command()
def validate(
    warehouse: WarehouseOption = None,
    output: Annotated[
        Literal["table", "json"], typer.Option("--format", help="A summary, or every check as JSON.")
    ] = "table",
) -> None:
    """Check that the warehouse is whole and agrees with itself. Exits with 1 if it is not."""
    from ebstar.store import Warehouse
    from ebstar.validation import verdict

    store = Warehouse(warehouse)
    rows = verdict.validate(store).checks.to_dicts()
    failed = [row for row in rows if not row["passed"]]
    empty = any(row["check"] == "not_empty" for row in failed)
    if output == "json":
        print(json.dumps(rows, indent=2))
    elif not empty:
        print(f"{'table':<10} {'passed':>6} {'failed':>6}")
        for table in dict.fromkeys(row["table"] for row in rows):
            passed = [row["passed"] for row in rows if row["table"] == table]
            print(f"{table:<10} {passed.count(True):>6} {passed.count(False):>6}")
        for row in failed:
            print(f"\nFAILED {row['table']} {row['check']} ({row['failures']:,})\n  {row['detail']}")
        if not failed:
            print(f"\n{store.path} passes all {len(rows)} checks.")
    if empty:
        raise MissingDataError(verdict.NO_DATA.format(store.path))
    if failed:
        raise EbstarError(f"{store.path} fails {len(failed)} of {len(rows)} checks. {verdict.REMEDY}")
