"""YAML, built straight from the parser's events: no tag is run, no scalar is retyped, aliases are counted."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from ebstar.files.syntax import (
    MAX_BYTES,
    MAX_DEPTH,
    MAX_VALUES,
    LimitError,
    Located,
    ParseError,
    check_depth,
    check_records,
    check_values,
)

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = {"", "~", "null", "Null", "NULL", ".nan"}
_CURLED = re.compile("“([^“”]*)”")
_PLAIN_TAGS = {None, "!"} | {
    f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map", "timestamp")
}


def parse_yaml(text: str) -> list[Any]:
    """The documents in the text."""
    events = yaml.parse(text, Loader=_LOADER)
    builder = _Builder(events)
    try:
        return [builder.build(next(events), 0) for e in events if isinstance(e, yaml.DocumentStartEvent)]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in str(error.problem):  # libyaml scans ahead, and may meet its own limit first
            check_depth(MAX_DEPTH + 1, line)
        advice = "Indent with spaces, and put quotes around text that holds a colon or starts with a symbol"
        if "\xa0" in "".join(text.split("\n", line)[:line][-2:]):
            advice = "Replace the no-break space on or just before this line with an ordinary one"
        raise ParseError(line, f"not valid YAML: {error.problem}. {advice}.") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(0, text.find(chr(error.character)))) + 1
        raise ParseError(line, f"YAML does not allow the character U+{error.character:04X}.") from None


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events
        self.anchors: dict[str, tuple[Any, int, int, int]] = {}
        # What the document would hold with every alias written out.
        self.values = self.characters = self.deepest = 0

    def build(self, event: Any, depth: int) -> Any:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), depth, line)
        if event.tag not in _PLAIN_TAGS:
            raise ParseError(line, f"the YAML tag {event.tag[:60]!r} is not read. Remove it or quote it.")
        values, characters, deepest = self.values, self.characters, self.deepest
        self.values += 1
        self.deepest = depth
        check_values(self.values, line)
        value = self._scalar(event) if isinstance(event, yaml.ScalarEvent) else self._nested(event, depth + 1)
        if event.anchor:
            size = (self.values - values, self.characters - characters, self.deepest - depth)
            self.anchors[event.anchor] = (value, *size)
        self.deepest = max(deepest, self.deepest)
        return value

    def _alias(self, anchor: str, depth: int, line: int) -> Any:
        if anchor not in self.anchors:
            raise ParseError(
                line, f"the alias *{anchor[:60]} does not follow a finished anchor of that name."
            )
        value, values, characters, levels = self.anchors[anchor]
        self.values += values
        self.characters += characters
        self.deepest = max(self.deepest, depth + levels)
        check_depth(self.deepest, line)
        if self.values > MAX_VALUES or self.characters > MAX_BYTES:
            limit = f"{MAX_VALUES:,} values or {MAX_BYTES // 10**6} MB"
            raise LimitError(line, f"aliases expand the file past the limit of {limit}.")
        return value

    def _scalar(self, event: yaml.ScalarEvent) -> str | None:
        self.characters += len(event.value)
        if event.style:
            return event.value
        curled = _CURLED.fullmatch(event.value)
        return curled[1] if curled else None if event.value in _NULLS else event.value

    def _nested(self, start: Any, depth: int) -> list[Any] | Located:
        check_depth(depth, start.start_mark.line + 1)
        self.deepest = depth
        if isinstance(start, yaml.SequenceStartEvent):
            items = []
            for event in self._children():
                items.append(self.build(event, depth))
                check_records(len(items), event.start_mark.line + 1)
            return items
        mapping, merged = Located(start.start_mark.line + 1), []
        for event in self._children():
            line = event.start_mark.line + 1
            key, value = self.build(event, depth), self.build(next(self.events), depth)
            if not isinstance(key, str):
                raise ParseError(line, "a key must be text. Put quotes around a value that holds braces.")
            if key != "<<":
                mapping.add(key, value, line)
                continue
            sources = value if isinstance(value, list) else [value]
            if not all(isinstance(source, dict) for source in sources):
                raise ParseError(line, "`<<` can merge only mappings.")
            merged += sources
        for source in merged:
            mapping.update({key: value for key, value in source.items() if key not in mapping})
        return mapping

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event
