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


def _count(what: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="N", help=f"{what}, instead of the size's.")


@app.command()
def simulate(
    warehouse: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the made-up rows.")],
    size: Annotated[str, typer.Option(help="tiny, small, paper (81 checkpoints) or tenfold.")] = "small",
    models: Annotated[int | None, _count("Models")] = None,
    checkpoints: Annotated[int | None, _count("Checkpoints of a model")] = None,
    terms: Annotated[int | None, _count("Terms, of 11 prompts each")] = None,
    layers: Annotated[int | None, _count("Layers")] = None,
    heads: Annotated[int | None, _count("Heads in a layer")] = None,
    experiments: Annotated[str | None, typer.Option(help="none, paper or all.")] = None,
    lead: Annotated[float, typer.Option(help="Correlation of binding with the next behaviour.")] = 0,
    seed: Annotated[int, typer.Option(help="Seed of every draw.")] = 0,
) -> None:
    """Fill a new warehouse with made-up rows, to try or time the analyses."""
    from ebstar import store

    filled = store.simulate(
        warehouse,
        size=size,
        models=models,
        checkpoints=checkpoints,
        terms=terms,
        layers=layers,
        heads=heads,
        experiments=experiments,
        lead=lead,
        seed=seed,
    )
    log.info("%s holds simulated data. It says nothing about any real model.", filled.path)
