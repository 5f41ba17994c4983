"""Read a plain list of terms."""

import csv
import logging
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from ebstar.errors import InputError
from ebstar.files import read_text, straighten
from ebstar.files.delimited import find_header
from ebstar.files.records import format_of, parse_records
from ebstar.files.syntax import MAX_RECORDS, FieldNames
from ebstar.prompts.fields import tidy

logger = logging.getLogger(__name__)

MAX_TERMS = 2000
MAX_TERM_LENGTH = 200
_COLUMNS = ("term", "terms")
_BULLET = re.compile(r"(?:[-*•]|\d+[.)])\s+")


def read_terms(path: str | Path) -> list[str]:
    """The distinct terms in a file: one a line, a JSON or YAML list, or a table with a `term` column."""
    text = read_text(path)
    if format_of(text, path) != "table" or _has_header(text, path):
        records = parse_records(text, path, fields=_COLUMNS, shorthand=("term", "keywords"))
        entries = [(record.line, record.values.get("term", record.values.get("terms"))) for record in records]
    else:
        entries = _listed(text, path)
    terms = [_checked(term, f"{path}, line {line}, field 'term'") for line, term in entries]
    return _distinct(terms, str(path))


def clean_terms(terms: Sequence[str]) -> list[str]:
    """The distinct terms, spelled as they would be had they come from a file."""
    listed = [terms] if isinstance(terms, str) else terms
    return _distinct([_checked(term, f"Term {n}") for n, term in enumerate(listed, start=1)], "The list")


def _checked(term: object, place: str) -> str:
    if not isinstance(term, str) or not (text := unicodedata.normalize("NFC", tidy(term))):
        raise InputError(f"{place}: expected a term, but it is blank or not text.")
    if len(text) > MAX_TERM_LENGTH:
        raise InputError(f"{place}: it is longer than the limit of {MAX_TERM_LENGTH} characters for a term.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise InputError(f"{place}: {text!r} holds a character that is not text. Retype it.")
    return text


def _distinct(terms: list[str], source: str) -> list[str]:
    distinct = list(dict.fromkeys(terms))
    if not distinct:
        raise InputError(f"{source} holds no terms. Give at least one, such as 'gradient descent'.")
    if len(distinct) > MAX_TERMS:
        raise InputError(f"{source} holds more than the limit of {MAX_TERMS:,} terms. Split it.")
    return distinct


def _has_header(text: str, path: str | Path) -> bool:
    found = find_header(text, FieldNames(_COLUMNS))
    if found is None:
        return False
    line, _, cells = found
    above = [row for row in text.split("\n", line)[: line - 1] if row.strip(",;\t ")]
    if sum(bool(cell.strip()) for cell in cells) > 1 or not above:
        return True
    # In a single column, nothing but its place tells a title from a term.
    if len(above) > 3:
        return False
    logger.warning("%s: line %d is read as the header, and what is above it as a title.", path, line)
    return True


def _listed(text: str, path: str | Path) -> list[tuple[int, str | None]]:
    rows = enumerate(straighten(text).split("\n"), start=1)
    lines = [(n, line.strip()) for n, line in rows if line.strip(",;\t ") and not line.startswith("# ")]
    if len(lines) > MAX_RECORDS:
        raise InputError(f"{path} holds more than the limit of {MAX_TERMS:,} terms. Split it.")
    if all(_BULLET.match(line) for _, line in lines):
        lines = [(number, _BULLET.sub("", line, count=1)) for number, line in lines]
    # In a text file a comma may belong to a term, unless every line has one.
    commas = Path(path).suffix.lower() == ".csv" or all(re.search(r"[,;]\D", line) for _, line in lines)
    return [(n, _only_cell(line, "\t;," if commas else "\t", f"{path}, line {n}")) for n, line in lines]


def _only_cell(line: str, delimiters: str, place: str) -> str:
    line = line.rstrip(",;\t ")
    if re.fullmatch(r'"(?:[^"]|"")*+"', line[: 4 * MAX_TERM_LENGTH]):
        return next(csv.reader([line[: 4 * MAX_TERM_LENGTH]]))[0]
    if any(delimiter in line for delimiter in delimiters):
        advice = "Put one term on each line, in double quotes if it holds a comma, or head one column `term`"
        raise InputError(f"{place}: there is more than one cell. {advice}.")
    return line
