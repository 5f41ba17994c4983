import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def release():
    """The folder of the authors' released data."""
    path = Path(os.environ.get("EBSTAR_RELEASE", ROOT.parent / "shared" / "release"))
    if not path.is_dir():
        pytest.skip(f"the authors' release is not at {path}; set EBSTAR_RELEASE")
    return path


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the record of validated warehouses away from the user's own."""
    os.environ["EBSTAR_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("EBSTAR_WAREHOUSE", None)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process; the result has `returncode`, `stdout` and `stderr`."""
    from ebstar.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ebstar", *map(str, arguments)])
        capsys.readouterr()
        code = 0
        try:
            main()
        except SystemExit as stop:
            code = stop.code or 0
        return subprocess.CompletedProcess(arguments, code, *capsys.readouterr())

    return run
