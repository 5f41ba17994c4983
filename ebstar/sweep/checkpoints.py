"""From a model's name and the steps asked for to the checkpoints that they mean."""

import difflib
import json
import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ebstar.errors import InputError
from ebstar.extract.registry import UNKNOWN_STEP, KnownModel, known_model, known_models
from ebstar.sweep import hub

log = logging.getLogger(__name__)
Steps = str | int | Sequence[int]
Place = TypeVar("Place", str, Path)


@dataclass(frozen=True)
class Checkpoint:
    """Either `hub_id` at `revision`, or `folder`. `tokenizer` is a Hub id or a folder, if it is elsewhere."""

    model: str
    step: int
    revision: str
    hub_id: str | None = None
    folder: Path | None = None
    tokenizer: str | None = None
    bos: bool | None = None
    family: str | None = None

    def __str__(self) -> str:
        return self.model if self.step == UNKNOWN_STEP else f"{self.model} step {self.step}"


def find_checkpoints(
    model: str | os.PathLike[str], steps: Steps, name: str | None = None
) -> list[Checkpoint]:
    wanted, text = _parse(steps), os.fspath(model)
    folder, known = Path(text).expanduser(), known_model(text) if isinstance(model, str) else None
    if known is None and text and folder.is_dir():
        return _local(Path(os.path.abspath(folder)), wanted, name)  # noqa: PTH100 (keeps a symlink's name)
    if known is None and folder.is_file():
        raise InputError(f"{text} is a file. Give the folder that holds the model.")
    if known is None and not hub.is_id(text):
        close = difflib.get_close_matches(text.lower(), known_models(), 1)
        hint = f"Did you mean {close[0]}?" if close else "See `ebstar models`."
        raise InputError(f"Unknown model {text!r}: it is not a short name, a Hub id or a folder. {hint}")
    return _remote(known or KnownModel(text, text), wanted, name)


def _parse(steps: Steps) -> str | list[int]:
    words = str(steps).split(",") if isinstance(steps, str | int) else [str(step) for step in steps]
    if len(words) == 1 and words[0].strip() in ("final", "paper", "all"):
        return words[0].strip()
    if not words or not all(re.fullmatch(r"\s*[0-9]{1,15}\s*", word) for word in words):
        raise InputError(
            f"Cannot read the steps {steps!r}. Give final, paper, all, or numbers such as 0,15000."
        )
    return sorted(set(map(int, words)))


def _remote(known: KnownModel, steps: str | list[int], name: str | None) -> list[Checkpoint]:
    def at(step: int, revision: str) -> Checkpoint:
        hub_id = known.final_hub_id if revision == "main" and known.final_hub_id else known.hub_id
        facts = {"tokenizer": known.tokenizer, "family": known.family}
        return Checkpoint(name or known.name, step, revision, hub_id, None, bos=known.bos, **facts)

    if steps == "final" or (steps == "paper" and known.paper and not known.revisions):
        return [at(known.final_step, "main")]
    if steps == "paper":
        if not known.revisions:
            raise InputError(f"The paper names no checkpoints of {known.name}. Give --steps all, or numbers.")
        return [at(step, revision) for step, revision in known.revisions.items()]
    if isinstance(steps, list) and (known.branch or set(steps) <= known.revisions.keys()):
        return [at(step, known.revisions.get(step) or str(known.branch).format(step=step)) for step in steps]
    branches: dict[int, str] = {}
    for branch in sorted(hub.branches(known.hub_id)):
        if match := re.search(r"(?:step|checkpoint)[-_]?(\d+)", branch):
            step = int(match[1])
            if known.branch and branch != known.branch.format(step=step):
                continue  # a later phase of training, which can count its steps from 0 again
            chosen = branches.setdefault(step, known.revisions.get(step, branch))
            if chosen != branch and (steps == "all" or step in steps):
                log.warning("%s: %s and %s share a step. Taking %s.", known.name, chosen, branch, chosen)
    return [at(step, branch) for step, branch in _chosen(branches, steps, known.hub_id)]


def _local(root: Path, steps: str | list[int], name: str | None) -> list[Checkpoint]:
    if steps == "paper":
        raise InputError(f"The paper names no checkpoints of {root}. Give --steps all, or numbers.")
    folders = {step: path for path in root.iterdir() if (step := step_in(path)) is not None and path.is_dir()}
    if (own := step_in(root)) is not None and not folders:
        root, folders = root.parent, {own: root}
    elif (root / "config.json").is_file() and (steps == "final" or not folders):
        folders = {_saved_step(root): root}
    if not folders:
        raise InputError(f"{root} holds no config.json and no checkpoint-N folders. Check the path.")
    checkpoints = []
    for step, folder in _chosen(folders, [max(folders)] if steps == "final" else steps, str(root)):
        # A Trainer that was given no tokenizer saves none, and people then save it beside the checkpoints.
        shared = not any(folder.glob("tokenizer*.json")) and any(root.glob("tokenizer*.json"))
        tokenizer = str(root) if shared else None
        checkpoints.append(
            Checkpoint(name or root.name, step, folder.name, folder=folder, tokenizer=tokenizer)
        )
    return checkpoints


def _chosen(places: dict[int, Place], steps: str | list[int], where: str) -> list[tuple[int, Place]]:
    if not places:
        raise InputError(f"{where} has no branches named for a step. Use --steps final.")
    wanted = steps if isinstance(steps, list) else sorted(places)
    if absent := [step for step in wanted if step not in places]:
        near = sorted(sorted(places, key=lambda step: abs(step - absent[0]))[:5])
        raise InputError(f"{where} has no step {absent[0]}. The nearest are {', '.join(map(str, near))}.")
    return [(step, places[step]) for step in wanted]


def step_in(path: Path) -> int | None:
    match = re.fullmatch(r"checkpoint-(\d+)", path.name)
    return int(match[1]) if match else None


def _saved_step(folder: Path) -> int:
    try:
        return int(json.loads((folder / "trainer_state.json").read_text(encoding="utf-8"))["global_step"])
    except (OSError, ValueError, KeyError, TypeError):
        return UNKNOWN_STEP
