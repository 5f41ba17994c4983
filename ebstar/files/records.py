"""A file of any supported format as a list of records."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ebstar.errors import InputError
from ebstar.files.delimited import parse_delimited
from ebstar.files.json_text import parse_json
from ebstar.files.syntax import FieldNames, LimitError, Located, ParseError, check_records, compose
from ebstar.files.text import read_text, straighten
from ebstar.files.yaml_text import parse_yaml

FORMATS = {
    ".jsonl": "json",
    ".ndjson": "json",
    ".json": "json",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".csv": "table",
    ".tsv": "table",
    ".tab": "table",
}
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Record:
    """One row or mapping, and the line that it starts on. Scalars are strings as typed; blanks are absent."""

    values: dict[str, Any]
    line: int


def read_records(
    path: str | Path, *, fields: Collection[str], shorthand: tuple[str, str] | None = None
) -> list[Record]:
    """The records of a JSONL, JSON, YAML, CSV or TSV file, or an InputError that names the line.

    `fields` are the names that the caller knows. They identify the header under a title, and a key that
    differs from one only in case or spacing becomes it. Other keys are kept, in lower case with underscores.
    A JSON or YAML list of records may stand under one key. With `shorthand=(a, b)`, a bare `x` in the list
    means `{a: x}`, and a mapping `{x: y}` in place of the list means `{a: x, b: y}`.
    """
    return parse_records(read_text(path), path, fields=fields, shorthand=shorthand)


def parse_records(
    text: str, path: str | Path, *, fields: Collection[str], shorthand: tuple[str, str] | None = None
) -> list[Record]:
    """As `read_records`, for text that was already read from `path`."""
    names = FieldNames(fields)
    records: list[Record] = []
    try:
        documents = _parse(text, format_of(text, path), names) if text.strip() else []
        for document in documents:
            for mapping in _mappings(document, names, shorthand):
                if (record := _record(mapping, names)).values:
                    records.append(record)
                    check_records(len(records), record.line)
    except ParseError as error:
        raise InputError(f"{path}, {error}") from None
    return records


def format_of(text: str, path: str | Path) -> str:
    """`json`, `yaml` or `table`: by the file's name, or else by how its text starts."""
    if known := FORMATS.get(Path(path).suffix.lower()):
        return known
    if re.match(r"\s*+(\{|\[\s*+[{\"“])", text):
        return "json"
    return "yaml" if re.match(r"(?:\s|#.*)*+(---\n|- +\w+: |\w+: *\n\s*- )", text) else "table"


def _parse(text: str, kind: str, names: FieldNames) -> list[Any]:
    """Curly quotes may be text, or syntax that an editor curled. Try the likelier reading first."""
    straight = straighten(text)
    parse: Callable[[str], list[Any]]
    if kind == "json":
        parse, readings = parse_json, [text, straight]
    elif kind == "yaml":
        parse, readings = parse_yaml, [straight, text]
    else:
        parse = partial(parse_delimited, names=names)
        curled = '"' not in text and re.search(r"(^|[,;\t|] ?)[“„]", text, re.MULTILINE)
        readings = [straight, text] if curled else [text]
    errors = []
    for reading in dict.fromkeys(readings):
        try:
            return parse(reading)
        except LimitError:
            raise
        except ParseError as error:
            errors.append(error)
    raise max(errors, key=lambda error: error.line)


def _mappings(document: Any, names: FieldNames, shorthand: tuple[str, str] | None) -> Iterator[Located]:
    if isinstance(document, Located):
        yield from _unwrapped(document, names, shorthand)
        return
    line = 1
    for number, item in enumerate(document if isinstance(document, list) else [document], start=1):
        if isinstance(item, Located):
            line = item.line
            yield item
        elif isinstance(item, str) and shorthand and isinstance(document, list):
            yield _located(line, {shorthand[0]: item})
        elif item is not None:
            example = next(iter(names.fields), "name")
            raise ParseError(line, f"item {number} is not a record. Give it named fields, such as {example}.")


def _unwrapped(mapping: Located, names: FieldNames, shorthand: tuple[str, str] | None) -> Iterator[Located]:
    """A top-level mapping is a record, a wrapper around the list of records, or records keyed by name."""
    lists = [key for key, value in mapping.items() if isinstance(value, list) and value]
    tables = [k for k in lists if names[k] not in names.fields and isinstance(mapping[k][0], Located)]
    if len(tables) > 1:
        raise ParseError(mapping.line, f"records are under both {tables[0]!r} and {tables[1]!r}. Keep one.")
    if tables and names.count_known(mapping) < 2:
        yield from _mappings(mapping[tables[0]], names, shorthand)
    elif shorthand and len(lists) == 1 and names[lists[0]] == f"{shorthand[0]}s":
        yield from _mappings(mapping[lists[0]], names, shorthand)
    elif not shorthand or names.count_known([key for key in mapping if not isinstance(mapping[key], dict)]):
        yield mapping
    elif len(mapping) == 1 and _holds_keyed_records(mapping, names):
        yield from _unwrapped(next(iter(mapping.values())), names, shorthand)
    else:
        for key, value in mapping.items():
            rest = value if isinstance(value, dict) else {shorthand[1]: value}
            line = mapping.key_lines.get(key, getattr(value, "line", mapping.line))
            yield _located(line, {shorthand[0]: key, **rest})


def _holds_keyed_records(mapping: Located, names: FieldNames) -> bool:
    (value,) = mapping.values()
    return isinstance(value, Located) and bool(value) and not names.count_known(value)


def _located(line: int, values: dict[str, Any]) -> Located:
    mapping = Located(line)
    mapping.update(values)
    return mapping


def _record(mapping: Located, names: FieldNames) -> Record:
    values = Located(mapping.line)
    for key, value in mapping.items():
        if value is not None and not (isinstance(value, str) and not value.strip()):
            line = mapping.key_lines.get(key, mapping.line)
            values.add(names[key], _plain(value, line, key), line)
    return Record(dict(values), mapping.line)


def _plain(value: Any, line: int, field: str) -> Any:
    """Plain lists and dicts. Text is checked again, because escapes can spell what bytes could not."""
    if isinstance(value, dict):
        return {key: _plain(item, line, field) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, line, field) for item in value]
    if value is None or value.isascii():
        return value
    if _SURROGATE.search(value):
        raise ParseError(line, f"field {field[:60]!r} holds half of a surrogate pair. Retype the character.")
    return compose(value, line)
