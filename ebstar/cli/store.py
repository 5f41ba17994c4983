"""Commands that fill, list and copy out the warehouse without a model."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from ebstar.cli.options import WarehouseOption

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command("import")
def import_(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that holds data/results.")],
    warehouse: WarehouseOption = None,
) -> None:
    """Store the results that the paper's authors released."""
    from ebstar.store import import_release

    report = import_release(folder, warehouse)
    for name, why in report.skipped.items():
        log.info("Not read: %s (%s)", name if name.isprintable() else ascii(name), why)
    log.info(
        "Read %d files: %d units written, %d already stored. %d suspect rows are kept, with a `flag`.",
        len(report.read),
        report.n_written,
        report.n_unchanged,
        report.n_flagged,
    )
