"""`warehouse.json`: the format version and the units that count. Replacing it is the one atomic step."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from ebstar.errors import InputError
from ebstar.store.schema import FORMAT_VERSION, TABLES

MANIFEST = "warehouse.json"


@dataclass(frozen=True)
class Entry:
    """A stored unit. `basis` hashes the prompts, precision and BOS policy; `rows` counts each table."""

    folder: Path
    model: str
    step: int
    prompt_set: str
    part: str
    identity: str
    basis: str
    fingerprint: str | None
    rows: dict[str, int]

    @property
    def key(self) -> tuple[str, int, str, str]:
        return self.model, self.step, self.prompt_set, self.part

    def file(self, table: str) -> Path:
        return self.folder / f"{table}.parquet"

    def outdates(self, old: "Entry") -> bool:
        """Whether `old` cannot stay beside this unit without repeating its rows or mixing with them."""
        if self.model != old.model:
            return False
        if self.prompt_set == old.prompt_set and self.basis != old.basis:
            return True
        other_weights = (
            None not in (self.fingerprint, old.fingerprint) and self.fingerprint != old.fingerprint
        )
        return self.step == old.step and (other_weights or self.key == old.key)


def read_manifest(root: Path) -> list[Entry]:
    path = root / MANIFEST
    if root.is_file():
        raise InputError(f"{root} is a file. A warehouse is a folder.")
    if not path.exists():
        if (root / "units").exists():
            raise InputError(f"{path} is missing, though {root} holds units. Restore it from a backup.")
        return []
    try:
        manifest = json.loads(path.read_text(encoding="utf-8"))
        newer = manifest["format"] > FORMAT_VERSION
        entries = [] if newer else [_entry(root, **unit) for unit in manifest["units"]]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Restore it from a backup.") from error
    if newer:
        raise InputError(
            f"{root} has format version {manifest['format']}, newer than this ebstar's version "
            f"{FORMAT_VERSION}. Upgrade ebstar to open it."
        )
    return entries


def _entry(root: Path, folder: str, **fields: object) -> Entry:
    entry = Entry(root / "units" / folder, **fields)  # type: ignore[arg-type]
    if Path(folder).name != folder or folder in ("", "..") or not set(entry.rows) <= TABLES.keys():
        raise ValueError(f"unit {folder!r}")
    return entry


def manifest_bytes(entries: Iterable[Entry]) -> bytes:
    """One unit a line, so that a change reads well in a diff."""
    units = [json.dumps({**asdict(e), "folder": e.folder.name}) for e in sorted(entries, key=lambda e: e.key)]
    return (f'{{"format": {FORMAT_VERSION}, "units": [\n' + ",\n".join(units) + "\n]}\n").encode()
