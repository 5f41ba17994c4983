"""CSV and TSV: find the delimiter and the header row, then read the rows under it."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ebstar.files.syntax import FieldNames, LimitError, Located, ParseError, check_records, check_values

_DELIMITERS = ",\t;|"
_HEADER_WITHIN = 30
_HEADER_LENGTH = 100_000
_MAX_COLUMNS = 1000


def find_header(text: str, names: FieldNames) -> tuple[int, str, list[str]] | None:
    """The line, delimiter and cells of the first row that names the most fields."""
    best, found = 0, None
    for number, line in islice(_filled_lines(text), _HEADER_WITHIN):
        # A single column has no delimiter to see; a comma is then the one that the writer quoted against.
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                if (known := names.count_known([cell.lstrip("#") for cell in cells])) > best:
                    best, found = known, (number, delimiter, next(csv.reader([line], delimiter=delimiter)))
    return found


def parse_delimited(text: str, names: FieldNames) -> list[list[Located]]:
    """The one document in the text: the list of its rows."""
    found = find_header(text, names)
    if found is None:
        expected = ", ".join(islice(names.fields, 6))
        raise ParseError(1, f"no header in the first {_HEADER_WITHIN} rows. Name the columns: {expected}.")
    header_line, delimiter, typed = found
    if len(typed) > _MAX_COLUMNS or sum(map(len, typed)) + len(typed) >= _HEADER_LENGTH:
        raise LimitError(header_line, f"the header is too wide. The limit is {_MAX_COLUMNS:,} columns.")
    # Space around a cell is data, unless the header shows that this file pads its cells.
    spaced = len(typed) > 1 and all(cell.startswith(" ") for cell in typed[1:] if cell)
    padded = sum(cell.endswith(" ") for cell in typed) > len(typed) / 2
    rows = _rows(text, header_line, delimiter, spaced=spaced, padded=padded)
    header = [names[cell.lstrip("#")] for cell in next(rows)[1]]
    for name in header:
        if name and header.count(name) > 1:
            raise ParseError(header_line, f"the header names the column {name[:60]!r} twice. Keep one.")
    width = max(column for column, name in enumerate(header) if name) + 1

    records, values = [], 0
    for line, cells in rows:
        values += len(cells)
        check_values(values, line)
        if not any(cell.strip() for cell in cells) or _repeats_header(cells, header, names):
            continue
        if any(cell.strip() for cell in cells[width:]):
            advice = f"Put double quotes around a cell that holds {delimiter!r}, or name the column"
            raise ParseError(line, f"there is a cell past the last column, {header[width - 1]!r}. {advice}.")
        record = Located(line)
        record.update((name, cell) for name, cell in zip(header, cells, strict=False) if name)
        records.append(record)
        check_records(len(records), line)
    return [records]


def _filled_lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n", 10_000)[:10_000], start=1):
        if line.strip(_DELIMITERS + " "):
            yield number, line[:_HEADER_LENGTH]


def _repeats_header(cells: list[str], header: list[str], names: FieldNames) -> bool:
    return len(cells) == len(header) and all(names[c] == name for c, name in zip(cells, header, strict=True))


def _rows(
    text: str, first: int, delimiter: str, *, spaced: bool, padded: bool
) -> Iterator[tuple[int, list[str]]]:
    body = text.split("\n", first - 1)[-1]
    if padded:
        body = re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', body, flags=re.MULTILINE)
    lines = (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", body))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
    line = first
    try:
        for cells in reader:
            if cells:
                yield line, [cell.strip(" ") for cell in cells] if padded else cells
            line = first + reader.line_num
    except csv.Error as error:
        if "limit" in str(error):
            cause = f"a cell is longer than the limit of {csv.field_size_limit():,} characters"
            raise LimitError(line, f"{cause}, or its quote is never closed.") from None
        advice = "Close the quote at the cell's end, and double each quote inside it"
        raise ParseError(line, f"a cell starts with a quote and does not end with one. {advice}.") from None
