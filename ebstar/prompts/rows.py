"""Read a file of prompts or terms, and say what in it may not be read as its writer meant."""

import difflib
import logging
from pathlib import Path

from ebstar.files import Record, read_text, straighten
from ebstar.files.records import parse_records
from ebstar.prompts.fields import CHOICE_COLUMN
from ebstar.prompts.records import PREFIX_KINDS, Prompt, Term

logger = logging.getLogger(__name__)

_FIELDS = tuple(dict.fromkeys((*Prompt.model_fields, *Term.model_fields, "source_terms")))
# The first three describe the authors' control terms. No measurement uses them.
_UNUSED = ("source_domain", "overlap", "wrong_domain", "note", "notes", "comment", "comments")
_READ_BY_THE_MODEL = ("template", "choices", *PREFIX_KINDS)
_MOST_WARNINGS = 10


def read_rows(path: Path, *, shorthand: tuple[str, str] | None = None) -> list[Record]:
    text = read_text(path)
    records = parse_records(text, path, fields=_FIELDS, shorthand=shorthand)
    if straighten(text) != text:
        logger.info("%s: curly quotes are read as straight ones.", path)
    for record in records:
        if field := next((f for f in _READ_BY_THE_MODEL if _has_no_break_space(record.values.get(f))), None):
            message = "%s, line %d, field %r: the model will read a no-break space, not an ordinary one."
            logger.warning(message, path, record.line, field)
            break
    first_lines = {field: record.line for record in reversed(records) for field in record.values}
    unknown = [f for f in first_lines if f not in (*_FIELDS, *_UNUSED) and not CHOICE_COLUMN.fullmatch(f)]
    for field in unknown[:_MOST_WARNINGS]:
        hint = "".join(
            f" Did you mean {name!r}?" for name in difflib.get_close_matches(field[:60], _FIELDS, 1)
        )
        logger.warning("%s, line %d: the field %r is not used.%s", path, first_lines[field], field[:60], hint)
    return records


def _has_no_break_space(value: object) -> bool:
    return any(
        isinstance(text, str) and "\xa0" in text for text in (value if isinstance(value, list) else [value])
    )
