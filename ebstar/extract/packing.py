"""Lay requests out as prefix trees, so that a prefix that they share is computed once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ebstar.extract.requests import Generate, Request, Tokens, fed_tokens

# Wider rows share more and pad less, but attention costs the square of the width.
ROW_WIDTH = 128


@dataclass
class Row:
    """A forest of tokens. `nodes` maps (parent, token) to a node's column; a root's parent is -1."""

    nodes: dict[tuple[int, int], int] = field(default_factory=dict)
    paths: dict[Request, list[int]] = field(default_factory=dict)

    def add(self, group: Sequence[Request], width: int) -> bool:
        """Add all of the group if it fits, or if the row is empty."""
        before = len(self.nodes)
        paths: dict[Request, list[int]] = {}
        for request in group:
            node, paths[request] = -1, []
            for token in fed_tokens(request):
                node = self.nodes.setdefault((node, token), len(self.nodes))
                paths[request].append(node)
            if before and len(self.nodes) > width:
                while len(self.nodes) > before:
                    self.nodes.popitem()
                return False
        self.paths |= paths
        return True


class Batch:
    """Rows as arrays. `paths[request]` are its tokens' indices into the flattened [row, column] grid."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.width = max(len(row.nodes) for row in rows)
        self.tokens = np.zeros((len(rows), self.width), dtype=np.int64)
        self.positions = np.zeros_like(self.tokens)
        self.visible = np.tile(np.eye(self.width, dtype=bool), (len(rows), 1, 1))
        self.paths: dict[Request, np.ndarray] = {}
        for index, row in enumerate(rows):
            visible = self.visible[index]
            for (parent, token), node in row.nodes.items():
                self.tokens[index, node] = token
                if parent >= 0:
                    visible[node] |= visible[parent]
            self.positions[index] = visible.sum(-1) - 1
            self.paths |= {request: np.add(path, index * self.width) for request, path in row.paths.items()}


def batches(requests: Iterable[Request], pass_tokens: int, cache_tokens: int) -> Iterator[list[Row]]:
    """Rows to run together: at most `pass_tokens` in a pass, or `cache_tokens` in a key-value cache.

    The layout depends on the set of requests and not on their order.
    """
    by_prompt: dict[Tokens, list[Request]] = defaultdict(list)
    for request in sorted(requests, key=lambda request: (request.prompt, repr(request))):
        by_prompt[request.prompt].append(request)
    width = min(ROW_WIDTH, pass_tokens)
    writing = [group for group in by_prompt.values() if _cached_shape(group)[0]]
    for groups in _cache_sized(writing, cache_tokens):
        yield _fill_rows(groups, width)
    rows = _fill_rows([group for group in by_prompt.values() if not _cached_shape(group)[0]], width)
    rows.sort(key=lambda row: -len(row.nodes))  # widest first, so that memory fails early
    while rows:
        count = max(1, pass_tokens // len(rows[0].nodes))
        yield rows[:count]
        rows = rows[count:]


def lone_row(request: Request) -> Row:
    row = Row()
    row.add([request], 0)
    return row


def _fill_rows(groups: Iterable[list[Request]], width: int) -> list[Row]:
    """Neighbours in sorted order share the most, so each row takes the next groups that fit."""
    rows: list[Row] = []
    for group in groups:
        if not rows or not rows[-1].add(group, width):
            rows.append(Row())
            rows[-1].add(group, width)
    return rows


def _cached_shape(group: Sequence[Request]) -> tuple[int, int, int]:
    """Sequences that a group adds to the cache, the tokens that they write, and their prompt's length."""
    steps = [request.max_tokens for request in group if isinstance(request, Generate)]
    return len(steps), max(steps, default=0), len(group[0].prompt)


def _cache_sized(groups: list[list[Request]], budget: int) -> Iterator[list[list[Request]]]:
    """Split by length into caches of about equal height, since a short last one would run slowly."""
    groups = sorted(groups, key=lambda group: _cached_shape(group)[1:], reverse=True)
    shapes = np.array([_cached_shape(group) for group in groups])
    while groups:
        heights, widths = shapes[:, 0].cumsum(), np.maximum.accumulate(shapes[:, 1:]).sum(1)
        most = heights[heights * widths <= budget].max(initial=1)
        even = np.ceil(heights[-1] / np.ceil(heights[-1] / most))
        count = max(1, int(np.searchsorted(heights, even, side="right")))
        yield sorted(groups[:count], key=lambda group: group[0].prompt)
        groups, shapes = groups[count:], shapes[count:]
