"""Numbers and names as they appear in labels and sentences."""

import textwrap
from collections.abc import Iterable

import polars as pl

from ebstar.extract.registry import UNKNOWN_STEP
from ebstar.formats import printable

_LINES = 3


def number(value: float, spec: str = ".2f") -> str:
    sign = "+" if spec.startswith("+") else ""
    return format(value, f"{sign}z{spec.removeprefix('+')}").replace("-", "−")


def span(values: Iterable[float | None], spec: str = ".2f") -> str:
    """The range of the values that are defined.

    >>> span([0.5, None, -0.25]), span([3, 3], ".0f"), span([None])
    ('−0.25 to 0.50', '3', 'undefined')
    """
    known = [value for value in values if value is not None]
    if not known:
        return "undefined"
    low, high = number(min(known), spec), number(max(known), spec)
    return low if low == high else f"{low} to {high}"


def count(n: int, noun: str) -> str:
    head, of, rest = noun.partition(" of ")
    return f"{n:,} {head}{'s' * (n != 1)}{of}{rest}"


def sizes(rows: pl.DataFrame) -> str:
    """The `n` of tidy rows, such as `n = 3 to 41 terms`."""
    units = rows.drop_nulls(["n", "unit"]).filter(pl.col("n") > 0).group_by("unit", maintain_order=True)
    parts = []
    for (unit,), alike in units:
        noun = f"{unit.replace(' x ', ' × ')} row" if " x " in unit else unit
        plural = count(max(alike["n"]), noun).partition(" ")[2]
        parts.append(f"{span(alike['n'], ',.0f')} {plural}")
    return f"n = {' or '.join(parts) or 'not released'}"


def listed(names: Iterable[str], most: int = 4) -> str:
    """
    >>> listed("abc"), listed("abcde", most=2)
    ('a, b and c', 'a, b and 3 more')
    """
    items = [clip(name, 60) for name in dict.fromkeys(names)]
    if len(items) > most + 1:
        items[most:] = [f"{len(items) - most} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def clip(text: str, width: int) -> str:
    """The middle goes, since names tend to differ at their ends."""
    text = printable(text)
    return text if len(text) <= width else f"{text[: width // 2]}…{text[-((width - 1) // 2) :]}"


def wrap(text: str, width: int) -> str:
    """A label of a few lines. Its first line break is kept."""
    parts = text.split("\n", 1)
    return "\n".join(line for part in parts for line in lines(clip(part, _LINES * width), width))


def lines(text: str, width: int, *, hyphens: bool = True) -> list[str]:
    """Wrapped text, in which an equation such as `n = 41` stays on one line."""
    joined = text.replace(" = ", "\u00a0=\u00a0")
    return [line.replace("\u00a0", " ") for line in textwrap.wrap(joined, width, break_on_hyphens=hyphens)]


def step_name(step: int) -> str:
    return "final" if step == UNKNOWN_STEP else f"step {step:,}"


def short_step(step: int) -> str:
    """
    >>> [short_step(step) for step in (0, 512, 1024, 15000, 738020, 3440000, -1)]
    ['0', '512', '1.02k', '15k', '738k', '3.44M', 'final']
    """
    if step == UNKNOWN_STEP:
        return "final"
    size, suffix = (1e6, "M") if step >= 999_500 else (1e3, "k") if step >= 1000 else (1, "")
    return f"{step / size:.3g}{suffix}"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def estimate(row: dict, spec: str = ".2f") -> str:
    """A tidy row's estimate, with what it has of an interval and a p-value."""
    if row["estimate"] is None:
        return "undefined"
    text = number(row["estimate"], spec)
    if row["ci_low"] is not None and row["ci_high"] is not None:
        text += f" [{number(row['ci_low'], spec)}, {number(row['ci_high'], spec)}]"
    return text if row["p_value"] is None else f"{text}, {p_value(row['p_value'])}"
