"""Whether a trainer has finished writing a checkpoint, judged from its files without loading them."""

import json
import re
import zipfile
from pathlib import Path

Snapshot = frozenset[tuple[str, int, int]]

# Optimizer and trainer state take longest to write, and extraction never opens them.
_READ = re.compile(r"(?!trainer_state|\.).*\.(json|safetensors|model|txt)|pytorch_model.*\.bin")
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_HEADER_LIMIT = 100_000_000  # that of the safetensors format


def snapshot(folder: Path) -> Snapshot:
    """The name, size and modification time of each file that extraction reads; empty if they are going."""
    try:
        files = [(file.name, file.stat()) for file in folder.iterdir() if _READ.fullmatch(file.name)]
    except OSError:
        return frozenset()
    return frozenset((name, status.st_size, status.st_mtime_ns) for name, status in files)


def why_unfinished(folder: Path) -> str | None:
    """The first file that is absent or cut short, in words; `None` if all are whole."""
    weights = next(
        (w for w in _WEIGHTS if (folder / w).exists() or (folder / f"{w}.index.json").exists()), None
    )
    if weights is None:
        return "it has no model.safetensors or pytorch_model.bin, whole or sharded"
    names = ["config.json"]
    if (folder / "tokenizer.json").exists():  # alone it would load too, but with other special tokens
        names += ["tokenizer.json", "tokenizer_config.json"]
    if (folder / weights).exists():
        names.append(weights)
    else:
        try:
            names += sorted(
                {*json.loads((folder / f"{weights}.index.json").read_bytes())["weight_map"].values()}
            )
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return f"{weights}.index.json is incomplete"
    for name in map(str, names):
        if not _is_whole(folder / name):
            return f"{name} is {'incomplete' if (folder / name).exists() else 'missing'}"
    return None


def _is_whole(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            if path.suffix == ".json":
                return isinstance(json.load(file), dict)
            start = file.read(8)
            if path.suffix == ".bin":
                # A zip file's directory comes last. The older pickle format has no such mark.
                return start.startswith(b"\x80") or zipfile.is_zipfile(file)
            length = int.from_bytes(start, "little")
            if length > _HEADER_LIMIT:
                return False
            tensors = json.loads(file.read(length))
            end = max(tensor["data_offsets"][1] for name, tensor in tensors.items() if name != "__metadata__")
            return path.stat().st_size >= 8 + length + end
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return False
