"""JSON and JSON Lines, with numbers kept as typed and the line of every object."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ebstar.files.syntax import LimitError, Located, ParseError, check_depth, check_records, check_values

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_STRUCTURE = re.compile(_STRING + r"|[\[\]{},]|\n+")
# People who edit JSON leave comments and a last comma.
_COMMENT = re.compile(rf"({_STRING})|(?://|#)[^\n]*")
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])")
_BETWEEN_DOCUMENTS = re.compile(r"[\s,]*")
# An object stays a tuple of pairs, so that a repeated key is seen. NaN is how pandas writes a blank.
_DECODER = json.JSONDecoder(
    object_pairs_hook=tuple,
    parse_float=str,
    parse_int=str,
    parse_constant=lambda name: None if name == "NaN" else name,
)


def parse_json(text: str) -> list[Any]:
    """The documents in the text: one for JSON, one a line for JSON Lines."""
    lines = iter(_object_lines(text))
    try:
        documents = _documents(text)
    except LimitError:
        raise
    except ParseError:
        text = _LAST_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text))
        lines, documents = iter(_object_lines(text)), _documents(text)
    return [_locate(document, lines) for document in documents]


def _object_lines(text: str) -> list[int]:
    """The line of each opening brace. The limits are checked here, before anything is built."""
    lines, line, depth, values, outermost = [], 1, 0, 0, 0
    for match in _STRUCTURE.finditer(text):
        mark = match[0]
        if mark[0] == "\n":
            line += len(mark)
        elif mark in "]}":
            depth = max(0, depth - 1)
        elif mark in "[{,":
            values += 1
            depth += mark != ","
            check_values(values, line)
            check_depth(depth, line)
            if mark == "{":
                lines.append(line)
                outermost += depth == 1
                check_records(outermost, line)
    return lines


def _documents(text: str) -> list[Any]:
    documents: list[Any] = []
    start, line = 0, 1
    position = 0
    while (gap := _BETWEEN_DOCUMENTS.match(text, position)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            document, position = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            inside = f", in the value that starts on line {line}" if line != error.lineno else ""
            raise ParseError(
                error.lineno, f"not valid JSON at column {error.colno}{inside}: {cause}."
            ) from None
        documents.append(document)
        check_records(len(documents), line)
    return documents


def _locate(value: Any, lines: Iterator[int]) -> Any:
    if isinstance(value, tuple):
        mapping = Located(next(lines))
        for key, item in value:
            mapping.add(key, _locate(item, lines), mapping.line)
        return mapping
    if isinstance(value, list):
        return [_locate(item, lines) for item in value]
    return json.dumps(value) if isinstance(value, bool) else value
