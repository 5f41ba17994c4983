"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

WarehouseOption = Annotated[
    Path | None,
    typer.Option(
        "--warehouse",
        metavar="DIR",
        help="The warehouse folder. Default: $EBSTAR_WAREHOUSE, else data/warehouse.",
    ),
]
