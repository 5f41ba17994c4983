"""The warehouse: Arrow schemas, atomic writes, and the importer for the authors' release."""

from ebstar.store.release.importer import ImportReport, import_release
from ebstar.store.simulate import simulate
from ebstar.store.warehouse import Warehouse

__all__ = ["ImportReport", "Warehouse", "import_release", "simulate"]
