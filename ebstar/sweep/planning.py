"""From what a user asks for to jobs, with every mistake found before anything is downloaded."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ebstar.errors import InputError
from ebstar.extract.registry import known_model
from ebstar.extract.settings import DEFAULT_PARTS, PART_SETTINGS, Settings
from ebstar.prompts import PromptSet, from_terms, load_prompts, read_terms
from ebstar.prompts.token_checks import load_tokenizer
from ebstar.store.unit import digest
from ebstar.store.warehouse import Warehouse
from ebstar.sweep import hub
from ebstar.sweep.checkpoints import Checkpoint, Steps, find_checkpoints
from ebstar.sweep.jobs import Job, Options, Task

# These are prompt sets, but users think of them as experiments, so `--only` takes them too.
BINDING_SETS = ("controls", "perturbations")
_EVERYTHING = (*(part for part in PART_SETTINGS if part not in ("named", "every-head")), *BINDING_SETS)


def plan(
    model: str | os.PathLike[str],
    warehouse: Warehouse,
    options: Options,
    *,
    steps: Steps = "final",
    prompts: str | Path | PromptSet | None = None,
    terms: Sequence[str] | str | Path | None = None,
    rubrics: str | Path | None = None,
    limit: int | None = None,
    only: str | Sequence[str] | None = None,
    name: str | None = None,
    tokenizer: str | Path | None = None,
    **changes: Any,
) -> list[Job]:
    settings = _settings(changes)
    parts = parts_named(only, settings)
    checkpoints = find_checkpoints(model, steps, name)
    if tokenizer:
        checkpoints = [replace(each, tokenizer=_place(str(tokenizer))) for each in checkpoints]
    if terms is not None and prompts is not None:
        raise InputError("Give either prompts or terms, not both.")
    chosen = _term_set(terms, checkpoints[-1]) if terms is not None else prompts or "canonical"
    wanted = tuple(part for part in parts if part not in BINDING_SETS)
    tasks = [Task(_first(load_prompts(chosen, rubrics=rubrics), limit), wanted, settings)] if wanted else []
    if not wanted and (prompts not in (None, "canonical") or terms is not None):
        raise InputError(f"The part {parts[0]} has prompts of its own. To measure yours too, add binding.")
    if tasks and not tasks[0].parts:
        raise InputError(f"{tasks[0].prompts.name} has no prompts for {', '.join(wanted)}. Check --only.")
    tasks += [
        Task(_first(load_prompts(s), limit), ("binding",), settings) for s in BINDING_SETS if s in parts
    ]
    return [Job(checkpoint, options, warehouse, list(tasks)) for checkpoint in checkpoints]


def words(value: Any) -> list[str]:
    """The items of a list, or of a text with commas between them, or one number."""
    listed = isinstance(value, Iterable) and not isinstance(value, str)
    items = map(str, value) if listed else str(value).split(",")
    return [item.strip() for item in items if item.strip()]


def _settings(changes: dict[str, Any]) -> Settings:
    given = {name: value for name, value in changes.items() if value is not None}
    given |= {name: words(given[name]) for name in ("heads", "temperatures") if name in given}
    try:
        return Settings(**given)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem["msg"].removeprefix("Value error, ")
        raise InputError(
            f"The setting {problem['loc'][0]} cannot be {problem['input']!r}: {cause}."
        ) from None


def parts_named(only: str | Sequence[str] | None, settings: Settings) -> list[str]:
    parts = list(DEFAULT_PARTS) if only is None else words(only)
    choices = [*PART_SETTINGS, *BINDING_SETS, "all"]
    if unknown := [part for part in parts or [""] if part not in choices]:
        raise InputError(f"There is no part {unknown[0]!r}. Choose from: {', '.join(choices)}.")
    if "named" in parts and not settings.heads:
        raise InputError("The part `named` needs heads to ablate, such as --heads L3H0,L3H2.")
    parts += [*(_EVERYTHING if "all" in parts else ()), *(["named"] if settings.heads else [])]
    return [part for part in dict.fromkeys(parts) if part != "all"]


def _place(tokenizer: str) -> str:
    if known := known_model(tokenizer):
        return known.tokenizer or known.hub_id
    if (path := Path(tokenizer).expanduser()).is_dir():
        return str(path.resolve())
    if path.exists() or not hub.is_id(tokenizer):
        raise InputError(
            f"The tokenizer {tokenizer!r} is not a short name, a Hub id or a folder. "
            "Give the folder that holds tokenizer.json."
        )
    return tokenizer


def _term_set(terms: Sequence[str] | str | Path, checkpoint: Checkpoint) -> PromptSet:
    """Each list gets a set of its own, so that trying another list replaces nothing."""
    if isinstance(terms, str | Path):
        name, terms = f"terms-{Path(terms).stem}", read_terms(terms)
    else:
        name = f"terms-{digest(sorted(terms))[:6]}"
    tokenizer = load_tokenizer(checkpoint.tokenizer or checkpoint.folder or str(checkpoint.hub_id))

    def count_tokens(text: str) -> int:
        """A leading space can be a token of its own, which is no part of the span."""
        return sum(end > 1 for _, end in tokenizer.encode(text, add_special_tokens=False).offsets)

    return from_terms(terms, count_tokens=count_tokens, name=name)


def _first(prompts: PromptSet, limit: int | None) -> PromptSet:
    """A shortened set has a name of its own, so that a quick try never replaces a full run."""
    if limit is not None and limit < 1:
        raise InputError(f"A limit of {limit} leaves no prompts. Raise --limit.")
    if limit is None or limit >= len(prompts.prompts):
        return prompts
    return replace(prompts, name=f"{prompts.name}-first{limit}", prompts=prompts.prompts[:limit])
