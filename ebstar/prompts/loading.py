"""Read a prompt set: its prompts, and what is known about each of its terms."""

import difflib
import logging
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ebstar.errors import InputError
from ebstar.files import Record, read_records
from ebstar.files.records import FORMATS
from ebstar.prompts import bundled
from ebstar.prompts.fields import CHOICE_COLUMN, FieldError, placed, prompt_from, term_from
from ebstar.prompts.records import Prompt, PromptSet, Term

logger = logging.getLogger(__name__)

_TERM_FIELDS = tuple(Term.model_fields)
_PROMPT_FIELDS = tuple(dict.fromkeys((*Prompt.model_fields, *_TERM_FIELDS, "source_terms")))
# The authors' control files describe their terms with these, which no measurement uses.
_UNUSED_FIELDS = ("source_domain", "overlap", "wrong_domain", "note", "notes", "comment", "comments")


@dataclass(frozen=True)
class Loaded:
    """A set that may still repeat an id, with the file and line of each prompt where it came from one."""

    prompt_set: PromptSet
    path: Path | None = None
    lines: tuple[int, ...] = ()


def load_prompts(source: str | Path | PromptSet, *, rubrics: str | Path | None = None) -> PromptSet:
    """A bundled prompt set by name, or the set in a JSONL, JSON, YAML, CSV or TSV file.

    A term's aliases, rubric and prefixes come from `rubrics`, else its prompts' rows, else the file
    `NAME.terms.*` beside the set, field by field. A term that none of them describes takes the bundled
    description of that term or alias.

    >>> len(load_prompts("canonical").terms)
    41
    """
    loaded = load_with_lines(source, rubrics=rubrics)
    prompts = loaded.prompt_set.prompts
    for again, first in repeated_ids(prompts).items():
        cause = f"{prompts[again].prompt_id!r} is used twice for the term {prompts[again].term!r}"
        if loaded.lines:
            place = f"{loaded.path}, line {loaded.lines[again]}, field 'prompt_id'"
            raise InputError(f"{place}: {cause}, first on line {loaded.lines[first]}. Change one.")
        raise InputError(f"In the prompt set {loaded.prompt_set.name!r}, the id {cause}. Change one.")
    return loaded.prompt_set


def load_with_lines(source: str | Path | PromptSet, *, rubrics: str | Path | None = None) -> Loaded:
    if isinstance(source, PromptSet):
        loaded = Loaded(source)
    elif isinstance(source, str) and source in bundled.bundled_names():
        loaded = _bundled_set(source)
    elif Path(source).exists():
        loaded = _file_set(Path(source))
    else:
        names = ", ".join(bundled.bundled_names())
        raise InputError(f"There is no prompt set or file {str(source)!r}. Give a file, or one of: {names}.")
    if rubrics is None:
        return loaded
    given, own = read_rubrics(rubrics), loaded.prompt_set
    terms = {prompt.term: own.term_of(prompt) for prompt in own.prompts}
    changes = {name: change for name, term in terms.items() if (change := _entry_for(term, given))}
    if not changes:
        raise InputError(f"{rubrics} describes none of the terms of {own.name!r}. Check their spelling.")
    _report_unused(rubrics, given, changes.values())
    terms |= {name: _overlay(terms[name], change) for name, change in changes.items()}
    return Loaded(PromptSet(own.name, own.prompts, terms), loaded.path, loaded.lines)


def read_rubrics(path: str | Path) -> dict[str, Term]:
    """The terms that a file describes, by name."""
    records = read_records(path, fields=_TERM_FIELDS, shorthand=("term", "keywords"))
    _report_unknown_fields(Path(path), records, _PROMPT_FIELDS)
    return _described(Path(path), records)


def repeated_ids(prompts: Iterable[Prompt]) -> dict[int, int]:
    """The position of each prompt that repeats an id within its term, and of the prompt that had it first."""
    first: dict[tuple[str, str], int] = {}
    return {i: j for i, p in enumerate(prompts) if (j := first.setdefault((p.term, p.prompt_id), i)) != i}


def bundled_term(name: str) -> Term | None:
    """The bundled description of this term or alias, under this name."""
    known = _bundled_terms().get(name.lower())
    if known is None:
        return None
    aliases = tuple(other for other in (known.term, *known.aliases) if other.lower() != name.lower())
    return known.model_copy(update={"term": name, "aliases": aliases})


@cache
def _bundled_terms() -> dict[str, Term]:
    terms = [term for path in bundled.terms_files() for term in read_rubrics(path).values()]
    by_alias = {alias.lower(): term for term in reversed(terms) for alias in term.aliases}
    return by_alias | {term.term.lower(): term for term in reversed(terms)}


def _bundled_set(name: str) -> Loaded:
    selection = bundled.selections().get(name)
    if selection is None:
        return _file_set(bundled.prompts_file(name))
    whole = _bundled_set(selection["from"])
    ids = selection.get("prompt_ids")
    kept = [
        (prompt, line)
        for prompt, line in zip(whole.prompt_set.prompts, whole.lines, strict=True)
        if prompt.term in selection["terms"] and (ids is None or prompt.prompt_id in ids)
    ]
    prompts, lines = zip(*kept, strict=True)
    terms = {prompt.term: whole.prompt_set.term_of(prompt) for prompt in prompts}
    return Loaded(PromptSet(name, prompts, terms), whole.path, lines)


def _file_set(path: Path) -> Loaded:
    records = read_records(path, fields=_PROMPT_FIELDS)
    if not records:
        raise InputError(f"{path} holds no prompts. `ebstar prompts new` writes a set to start from.")
    _report_unknown_fields(path, records, _PROMPT_FIELDS)
    prompts: list[Prompt] = []
    seen: Counter[str] = Counter()
    for record in records:
        with placed(path, record):
            prompt = prompt_from(record.values, default_id="")
        seen[prompt.term] += 1
        default_id = f"prompt_{seen[prompt.term]:03}"
        prompts.append(prompt if prompt.prompt_id else prompt.model_copy(update={"prompt_id": default_id}))

    ours = path.resolve() == bundled.prompts_file(path.stem).resolve()
    inline, beside = _described(path, records), _terms_beside(path)
    terms, borrowed = {}, []
    for name, own in inline.items():
        entry = _entry_for(own, beside)
        term = _overlay(_overlay(Term(term=name), entry), own) if entry else own
        # A column of domains or aliases alone is no reason to go without a rubric.
        if entry is None and "keywords" not in own.model_fields_set and (known := bundled_term(name)):
            term = _overlay(known, own)
            borrowed.append(name)
        terms[name] = term
    if borrowed and not ours:
        message = "%s: %d of its %d terms, such as %r, take their aliases and rubric from the bundled sets."
        logger.info(message, path, len(borrowed), len(terms), borrowed[0])

    # Results are filed under the set's name, so another file must not pass for a bundled set.
    name = f"own-{path.stem}" if path.stem.lower() in bundled.bundled_names() and not ours else path.stem
    if name != path.stem:
        logger.info("%s is named %r, because %r is a bundled set.", path, name, path.stem.lower())
    return Loaded(PromptSet(name, tuple(prompts), terms), path, tuple(record.line for record in records))


def terms_files_beside(path: Path) -> list[Path]:
    candidates = (path.with_name(f"{path.stem}.terms{suffix}") for suffix in (*FORMATS, ".txt"))
    return [candidate for candidate in candidates if candidate.is_file()]


def _terms_beside(path: Path) -> dict[str, Term]:
    found = terms_files_beside(path)
    if len(found) > 1:
        raise InputError(f"Both {found[0]} and {found[1]} describe the terms of {path.name}. Keep one.")
    return read_rubrics(found[0]) if found else {}


def _described(path: Path, records: list[Record]) -> dict[str, Term]:
    """Gather each term's fields. Several rows may give one, if they agree."""
    terms: dict[str, Term] = {}
    for record in records:
        with placed(path, record):
            term = term_from(record.values)
            earlier = terms.get(term.term, term)
            for field in sorted(earlier.model_fields_set & term.model_fields_set):
                if getattr(earlier, field) != getattr(term, field):
                    raise FieldError(field, f"an earlier record gives {term.term!r} another value. Keep one.")
            terms[term.term] = _overlay(earlier, term)
    return terms


def _entry_for(term: Term, entries: dict[str, Term]) -> Term | None:
    if term.term in entries:
        return entries[term.term]
    for name in (term.term.lower(), *map(str.lower, term.aliases)):
        if entry := next((entry for entry in entries.values() if entry.term.lower() == name), None):
            return entry
    return None


def _overlay(base: Term, change: Term) -> Term:
    return base.model_copy(update=change.model_dump(exclude_unset=True, exclude={"term"}))


def _report_unused(path: str | Path, given: dict[str, Term], used: Iterable[Term]) -> None:
    if unused := sorted(given.keys() - {term.term for term in used}):
        logger.warning("%s: %d of its terms, such as %r, are not in the set.", path, len(unused), unused[0])


def _report_unknown_fields(path: Path, records: list[Record], known: Collection[str]) -> None:
    first_lines = {field: record.line for record in reversed(records) for field in record.values}
    unknown = [
        field
        for field in first_lines
        if field not in (*known, *_UNUSED_FIELDS) and not CHOICE_COLUMN.fullmatch(field)
    ]
    for field in unknown[:10]:
        hint = "".join(f" Did you mean {name!r}?" for name in difflib.get_close_matches(field[:60], known, 1))
        logger.warning("%s, line %d: the field %r is not used.%s", path, first_lines[field], field[:60], hint)
