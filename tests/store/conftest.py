import shutil

import polars as pl
import pytest

from ebstar.store import Warehouse, simulate
from ebstar.store.schema import TABLES
from ebstar.store.unit import Unit


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """Every table and condition, for one model at two checkpoints. Read only."""
    return simulate(tmp_path_factory.mktemp("simulated"), size="tiny", models=1, checkpoints=2)


@pytest.fixture
def writable(simulated, tmp_path):
    return Warehouse(shutil.copytree(simulated.path, tmp_path / "copy"))


@pytest.fixture(scope="session")
def files_of():
    """Every file under a folder, with its bytes."""
    return lambda folder: {
        path.relative_to(folder): path.read_bytes()
        for path in Warehouse(folder).path.rglob("*")
        if path.is_file()
    }


@pytest.fixture(scope="session")
def rows_of():
    """Every table of a warehouse, without the time of writing."""
    return lambda store: {
        name: Warehouse(store).scan(name).drop("finished", strict=False).sort(table.key).collect().to_dicts()
        for name, table in TABLES.items()
    }


@pytest.fixture(scope="session")
def unit():
    """A unit with one row of `binding`."""

    def make(value=0.5, term="a b", **run):
        keys = {"model": "m", "step": 0, "prompt_set": "set", "part": "binding"}
        rows = pl.DataFrame({"term": [term], "prompt_id": ["1"], "eb_star": [value]})
        return Unit({**keys, "source": "extracted", "identity": "first", **run}, {"binding": rows})

    return make
