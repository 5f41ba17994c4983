"""A table as text. The same frame always gives the same bytes, and the text in its cells stays text."""

import json
import math
import re
import textwrap
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

import polars as pl
from rich.cells import cell_len, chop_cells

from ebstar.errors import InputError

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

WIDTH = 110
_GAP = "  "
_NARROWEST_WRAP = 12
_LONGEST_WORD = 32  # a word up to this long is broken only as a last resort

# Terminals obey the C0 and C1 controls, and the bidirectional ones reorder what is shown around them.
_UNPRINTABLE = "\x7f-\x9f\u2028-\u202e\u2066-\u2069"
_CONTROL = re.compile(f"[\x00-\x1f{_UNPRINTABLE}]")
_CONTROL_IN_CSV = re.compile(f"[\x00-\x08\x0b-\x1f{_UNPRINTABLE}]")
_CONTROL_IN_JSON = re.compile(f"[{_UNPRINTABLE}]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|$~&]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        # After the `\\` that ends a row, LaTeX reads these two as its options.
        **{character: f"{{{character}}}" for character in "[*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": "$-$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "≈": r"$\approx$",
        "ρ": r"$\rho$",
        "Δ": r"$\Delta$",
    }
)


def render(frame: pl.DataFrame, format: str) -> str:
    """The frame in one of `FORMATS`, ending in a newline. JSON and CSV keep every digit."""
    check_format(format)
    return _RENDERERS[format](frame)


def check_format(format: str) -> None:
    if format not in FORMATS:
        raise InputError(f"There is no format {format!r}. Choose from: {', '.join(FORMATS)}.")


def spreadsheet_safe(frame: Frame) -> Frame:
    """Ready for CSV: lists become JSON, and text that a spreadsheet would run gains a leading apostrophe."""
    columns = []
    for position, (name, dtype) in enumerate(frame.collect_schema().items()):
        column = pl.nth(position)
        if dtype.is_nested():
            encoded = pl.struct(column.alias("v")).struct.json_encode()
            column = pl.when(column.is_not_null()).then(encoded.str.slice(len('{"v":')).str.head(-1))
        elif dtype in (pl.String, pl.Categorical, pl.Enum):
            column = column.cast(pl.String)
            formula = column.str.contains(r"^(\s*[=+\-@＝＋－＠]|[\t\r])")
            number = column.str.contains(r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?%?$")
            column = pl.when(formula & ~number).then("'" + column).otherwise(column)
        columns.append(column.alias(name))
    return frame.select(columns)


def heading(text: str, format: str) -> str:
    """A title for the tables that follow, in one of the formats that people read."""
    text = printable(text)
    if format == "latex":
        return f"\\subsection*{{{text.translate(_LATEX)}}}\n"
    if format == "markdown":
        return f"## {paragraph(text, format)}"
    return paragraph(text, format) + "=" * min(cell_len(text), WIDTH) + "\n"


def paragraph(text: str, format: str) -> str:
    """A caption or a note, in one of the formats that people read."""
    text = printable(text)
    if format == "latex":
        return f"\\noindent {text.translate(_LATEX)}\n"
    if format == "markdown":
        return re.sub(r"^(\d*)([#+=.)-])", r"\1\\\2", _MARKDOWN.sub(r"\\\g<0>", text.strip())) + "\n"
    return "\n".join(_wrap(text, WIDTH)) + "\n"


def printable(text: str) -> str:
    """`text` with its control characters spelled out, such as `\\x1b`."""
    return _CONTROL.sub(_spell, text)


def cell_text(value: Any) -> str:
    """One value as a reader sees it: four decimals, or an exponent if those would show nothing."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.2e}" if 0 < abs(value) < 1e-4 else f"{value + 0.0:.4f}"
    if isinstance(value, list):
        return ", ".join(map(cell_text, value))
    return printable(str(value))


def _spell(match: re.Match[str]) -> str:
    return match.group().encode("unicode_escape").decode()


def _cells(frame: pl.DataFrame) -> list[list[str]]:
    return [[cell_text(value) for value in row] for row in (frame.columns, *frame.iter_rows())]


def _table(frame: pl.DataFrame) -> str:
    """Aligned columns within `WIDTH`. Long text wraps; if that is not enough, each row becomes a block."""
    rows = _cells(frame)
    numeric = [dtype.is_numeric() for dtype in frame.dtypes]
    widths = _widths(list(zip(*rows, strict=True)), numeric)
    if widths is None:
        return _blocks(rows[0], rows[1:])
    rows.insert(1, ["-" * width for width in widths])
    lines = []
    for row in rows:
        wrapped = list(map(_wrap, row, widths))
        for i in range(max(map(len, wrapped), default=0)):
            parts = [cell[i] if i < len(cell) else "" for cell in wrapped]
            lines.append(_GAP.join(map(_pad, parts, widths, numeric)).rstrip())
    return "\n".join(lines) + "\n"


def _widths(columns: list[tuple[str, ...]], numeric: list[bool]) -> list[int] | None:
    """Narrow the text columns until the table fits, each time the one that gains the fewest lines."""
    lengths = [Counter(map(cell_len, column)) for column in columns]
    widths = [min(max(counts), WIDTH) for counts in lengths]
    if sum(widths) + len(_GAP) * (len(widths) - 1) <= WIDTH:
        return widths
    words = [max(map(cell_len, " ".join(set(column)).split()), default=0) for column in columns]

    def cost(i: int) -> tuple[bool, float]:
        gained = sum(n * size / widths[i] ** 2 for size, n in lengths[i].items() if size >= widths[i])
        return widths[i] <= words[i] <= _LONGEST_WORD, gained

    while sum(widths) + len(_GAP) * (len(widths) - 1) > WIDTH:
        wrappable = [i for i, width in enumerate(widths) if width > _NARROWEST_WRAP and not numeric[i]]
        if not wrappable:
            return None
        widths[min(wrappable, key=cost)] -= 1
    return widths


def _blocks(names: list[str], rows: list[list[str]]) -> str:
    indent = max(map(cell_len, names))
    blocks = [
        "".join(
            f"{_pad('' if i else name, indent, False)}{_GAP}{line}\n"
            for name, text in zip(names, row, strict=True)
            if text
            for i, line in enumerate(_wrap(text, max(WIDTH - indent - len(_GAP), _NARROWEST_WRAP)))
        )
        for row in rows
    ]
    return "\n".join(blocks) or textwrap.fill(_GAP.join(names), WIDTH) + "\n"


def _wrap(text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    lines = textwrap.wrap(text, width, break_on_hyphens=False)
    return [part for line in lines for part in chop_cells(line, width)] or [""]


def _pad(text: str, width: int, right: bool) -> str:
    space = " " * (width - cell_len(text))
    return space + text if right else text + space


def _json(frame: pl.DataFrame) -> str:
    rows = [json.dumps(_finite(row), ensure_ascii=False, default=str) for row in frame.iter_rows(named=True)]
    text = "[\n" + ",\n".join(rows) + "\n]\n" if rows else "[]\n"
    return _CONTROL_IN_JSON.sub(lambda match: f"\\u{ord(match.group()):04x}", text)


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _csv(frame: pl.DataFrame) -> str:
    return _CONTROL_IN_CSV.sub(_spell, spreadsheet_safe(frame).write_csv())


def _markdown(frame: pl.DataFrame) -> str:
    rows = [[_MARKDOWN.sub(r"\\\g<0>", text) for text in row] for row in _cells(frame)]
    rows.insert(1, ["---:" if dtype.is_numeric() else "---" for dtype in frame.dtypes])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _latex(frame: pl.DataFrame) -> str:
    header, *body = [" & ".join(text.translate(_LATEX) for text in row) + r" \\" for row in _cells(frame)]
    alignment = "".join("r" if dtype.is_numeric() else "l" for dtype in frame.dtypes)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", header, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}"]) + "\n"


_RENDERERS: dict[str, Callable[[pl.DataFrame], str]] = {
    "table": _table,
    "json": _json,
    "csv": _csv,
    "markdown": _markdown,
    "latex": _latex,
}
FORMATS = tuple(_RENDERERS)
