"""A paper's tables as compact data, and the `$` references that claims make to their cells."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

Row = dict[str, str]

_REFERENCE = re.compile(r"\$(?:(?P<table>[^\W\d][\w-]*)\.)?(?P<column>[^\W\d]\w*|\*)(?:@(?P<rows>.+))?")
_BLANKS = {"", "-", "–", "—"}


class BlankCell(Exception):
    """A claim for each row does not apply to this one."""


@dataclass(frozen=True)
class Table:
    """The first column names the rows."""

    name: str
    where: str | None
    columns: list[str]
    rows: dict[str, Row]

    @classmethod
    def parse(cls, name: str, where: str | None, text: Any) -> "Table":
        if not isinstance(text, str):
            raise ValueError(
                "rows must be text: a header line, then a line for each row, with | between cells"
            )
        lines = [line.strip() for line in text.splitlines() if line.strip("|-: \t") or "—" in line]
        if len(lines) < 2:
            raise ValueError(f"table {name} needs a header line and at least one row")
        framed = lines[0].startswith("|")
        columns, *body = (
            [cell.strip() for cell in (line.strip("|") if framed else line).split("|")] for line in lines
        )
        if len(set(columns)) < len(columns):
            raise ValueError(f"table {name} names a column twice")
        rows: dict[str, Row] = {}
        for cells in body:
            if len(cells) != len(columns):
                raise ValueError(
                    f"row {cells[0]!r} of table {name} has {len(cells)} cells, not {len(columns)}"
                )
            if cells[0] in rows:
                raise ValueError(
                    f"table {name} has two rows named {cells[0]!r}; the first column must be unique"
                )
            rows[cells[0]] = dict(zip(columns, cells, strict=True))
        return cls(name, where, columns, rows)

    def select(self, selector: str | None) -> list[Row]:
        """All rows, the row of this name, or those that meet `column=value&column!=value`."""
        if selector is None:
            return list(self.rows.values())
        if selector in self.rows:
            return [self.rows[selector]]
        found = list(self.rows.values()) if "=" in selector else []
        for condition in selector.split("&"):
            column, _, value = condition.partition("=")
            equal = not column.endswith("!")
            found = [row for row in found if (self.cell(row, column.strip("! ")) == value.strip()) == equal]
        if not found:
            raise ValueError(f"table {self.name} has no row {selector!r}")
        return found

    def cell(self, row: Row, column: str) -> str:
        if column not in row:
            raise ValueError(f"table {self.name} has no column {column!r}; it has {', '.join(self.columns)}")
        return row[column]


@dataclass(frozen=True)
class Scope:
    """What references mean: the tables, and for a repeated claim its row and column."""

    tables: Mapping[str, Table]
    table: Table | None = None
    row: Row | None = None
    column: str | None = None

    def repeated(self, for_each: str, columns: list[str] | None) -> Iterator["Scope"]:
        name, _, selector = for_each.partition("@")
        table = self._table(name.strip())
        for row in table.select(selector or None):
            if not columns:
                yield Scope(self.tables, table, row)
            yield from (Scope(self.tables, table, row, column) for column in columns or ())

    @property
    def suffix(self) -> list[str]:
        """What tells this repeat of a claim from the others."""
        names = [next(iter(self.row.values())) if self.row else None, self.column]
        return [name for name in names if name]

    def resolve(self, value: Any) -> Any:
        """`$column` of this row, `$table.column` as a list, or `$table.column@row`; else the value."""
        if isinstance(value, dict):
            return {key: self.resolve(item) for key, item in value.items()}
        if isinstance(value, list):
            items = [self.resolve(item) for item in value]
            return [cell for item in items for cell in (item if isinstance(item, list) else [item])]
        if value == "*" and self.column:
            return self.column
        if not isinstance(value, str) or not (match := _REFERENCE.fullmatch(value.strip())):
            return value
        column = self.column or "*" if match["column"] == "*" else match["column"]
        if not match["table"]:
            if not self.table or not self.row:
                raise ValueError(f"{value} needs for_each, or a table's name as in $table.{column}")
            return self._filled(self.table.cell(self.row, column))
        table, selector = self._table(match["table"]), match["rows"]
        if selector and re.fullmatch(r"\$\w+|\*", selector):
            selector = self.resolve(selector)
        cells = [table.cell(row, column) for row in table.select(selector)]
        return self._filled(cells[0]) if selector in table.rows else [c for c in cells if c not in _BLANKS]

    def _table(self, name: str) -> Table:
        if name not in self.tables:
            raise ValueError(f"there is no table {name!r}; define it with `table: {name}` and `rows`")
        return self.tables[name]

    def _filled(self, cell: str) -> str:
        if cell not in _BLANKS:
            return cell
        if self.row:
            raise BlankCell
        raise ValueError("a reference points to a blank cell")
