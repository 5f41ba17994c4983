"""Score stored generations by a changed rubric. Rubrics are no part of a unit's identity."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl

from ebstar.errors import InputError
from ebstar.prompts import Prompt, PromptSet, Term, bundled_names, load_prompts
from ebstar.prompts.rubric import novel_score, score_text
from ebstar.store.contents import chosen, reading
from ebstar.store.manifest import Entry
from ebstar.store.schema import TABLES
from ebstar.store.unit import Unit
from ebstar.store.warehouse import Warehouse, WarehouseLike, scan_entries

log = logging.getLogger(__name__)

NO_RUBRIC = "no rubric"
_KEY = ["term", "prompt_id"]
_WORDS = ["keywords", "contradictions"]
_GENERATION = pl.col("task") == "generation"


def rescore(
    warehouse: WarehouseLike,
    prompts: str | Path | PromptSet = "canonical",
    *,
    rubrics: str | Path | None = None,
) -> int:
    """Score one set's stored generations by its present rubrics, and return how many scores changed.

    `prompts` and `rubrics` are as for `load_prompts`. With `rubrics`, `prompts` may also name any stored set.
    All units change, or none. Shipped units are never changed; they are copied into the warehouse.
    """
    store = Warehouse(warehouse)
    stored_only = isinstance(prompts, str) and prompts not in bundled_names() and not Path(prompts).is_file()
    if stored_only and (entries := [entry for entry in store._entries() if entry.prompt_set == prompts]):
        if rubrics is None:
            raise InputError(f"{prompts!r} is stored but not bundled. Give its file, or --rubrics FILE.")
        prompts = _stored_set(store, entries)
    prompt_set = load_prompts(prompts, rubrics=rubrics)
    return rescore_entries(store, chosen(store, prompt_sets=prompt_set.name), prompt_set)


def rescore_entries(warehouse: WarehouseLike, entries: Iterable[Entry], prompt_set: PromptSet) -> int:
    """As `rescore`, for the checkpoints of these units. Reads only `prompts` if their rubrics are current."""
    store, rubrics = Warehouse(warehouse), _rubrics(prompt_set)
    wanted = {entry.key[:3] for entry in entries if entry.prompt_set == prompt_set.name}
    with reading(store):
        stale = _stale([entry for entry in store._entries() if entry.key[:3] in wanted], rubrics)
    tally: Counter[str] = Counter()
    if stale:
        store._commit(_units(store, prompt_set.name, stale, rubrics, tally))
    if tally["no text"]:
        log.warning("%d imported score(s) have no text, and are kept with a flag.", tally["no text"])
    return tally["changed"]


def _stored_set(store: Warehouse, entries: list[Entry]) -> PromptSet:
    with reading(store):
        rows = (
            scan_entries(entries, "prompts").filter(_GENERATION).unique(_KEY, maintain_order=True).collect()
        )
    if rows.is_empty():
        raise InputError(f"The stored set {entries[0].prompt_set!r} has no generation prompts to score.")
    prompts = [
        Prompt(term=t, prompt_id=i, task="generation", template="") for t, i in rows.select(_KEY).rows()
    ]
    terms = {
        term: Term(term=term, keywords=keywords or (), contradictions=contradictions or ())
        for term, keywords, contradictions in rows.select("term", *_WORDS).rows()
    }
    return PromptSet(entries[0].prompt_set, tuple(prompts), terms)


def _rubrics(prompt_set: PromptSet) -> pl.DataFrame:
    terms = {prompt.term: prompt_set.term_of(prompt) for prompt in prompt_set.prompts}
    rows = [
        (name, *((list(term.keywords), list(term.contradictions)) if term.keywords else (None, None)))
        for name, term in terms.items()
    ]
    return pl.DataFrame(rows, {"term": pl.String, **dict.fromkeys(_WORDS, pl.List(pl.String))}, orient="row")


def _changed(prompts: pl.LazyFrame, rubrics: pl.DataFrame) -> pl.LazyFrame:
    """The generation prompts whose rubric is not the stored one, with the new one."""
    keywords, contradictions = (
        pl.col(name).fill_null([]) != pl.col(f"{name}_stored").fill_null([]) for name in _WORDS
    )
    both = rubrics.lazy().join(prompts.filter(_GENERATION), on="term", suffix="_stored")
    return both.filter(keywords | (contradictions & pl.col("keywords").is_not_null()))


def _stale(entries: list[Entry], rubrics: pl.DataFrame) -> set[tuple[str, int]]:
    changed = _changed(scan_entries(entries, "prompts"), rubrics)
    return set(changed.select("model", "step").unique().collect().rows())


def _units(
    store: Warehouse, name: str, stale: set[tuple[str, int]], rubrics: pl.DataFrame, tally: Counter[str]
) -> Iterator[Unit]:
    """Runs under the warehouse's lock, so it cannot bring back what another writer has just replaced."""
    own = {entry.model for entry in store._entries(shipped=False) if entry.prompt_set == name}
    models = {model for model, _ in stale}
    entries = [entry for entry in store._entries() if entry.prompt_set == name and entry.model in models]
    for checkpoint, group in groupby(entries, lambda entry: entry.key[:2]):
        # One own unit hides all shipped ones of its model and set, so they are copied together.
        shipped = checkpoint[0] not in own
        if shipped or checkpoint in stale:
            with reading(store):
                units = [_load(entry) for entry in group if shipped or entry.part != "binding"]
            for old, new in zip(units, _rescored(units, rubrics, tally), strict=True):
                if shipped or any(not frame.equals(old.tables[table]) for table, frame in new.tables.items()):
                    yield new


def _load(entry: Entry) -> Unit:
    tables = {table: scan_entries([entry], table).collect() for table in entry.rows}
    return Unit(tables.pop("runs").drop("finished").row(0, named=True), tables)


def _rescored(units: list[Unit], rubrics: pl.DataFrame, tally: Counter[str]) -> list[Unit]:
    """One checkpoint's units. Scores come before ablations, whose deltas need the new baseline."""
    prompts = next((unit.tables["prompts"] for unit in units if "prompts" in unit.tables), None)
    if prompts is None:
        return units
    changed = _changed(prompts.lazy(), rubrics).select(*_KEY, "template", *_WORDS).collect()
    scorer = _Scorer(
        {row[:2]: row[2:] for row in changed.rows()}, units[0].run["source"] == "imported", tally
    )
    words = changed.select("term", *_WORDS).unique("term")
    tables = [dict(unit.tables) for unit in units]
    for name in ("prompts", "scores", "ablations"):
        for held in (held for held in tables if name in held):
            if name == "prompts":
                held[name] = prompts.update(words, on="term", include_nulls=True).sort(TABLES[name].key)
            else:
                held[name] = scorer.table(held[name]).sort(TABLES[name].key)
    note = {"note": "the authors' release, scored again"} if scorer.imported else {}
    return [Unit({**unit.run, **note}, held) for unit, held in zip(units, tables, strict=True)]


@dataclass
class _Scorer:
    """`prompts` gives the template, keywords and contradictions of each prompt that is to be scored again."""

    prompts: dict[tuple[str, str], tuple[Any, ...]]
    imported: bool
    tally: Counter[str]
    baselines: dict[tuple[str, str], float | None] = field(default_factory=dict)

    def table(self, frame: pl.DataFrame) -> pl.DataFrame:
        rows = frame.filter(_GENERATION).to_dicts()
        for row in rows:
            key = row["term"], row["prompt_id"]
            if key not in self.prompts:
                continue
            row |= self._scores(row, *self.prompts[key])
            if row["condition"] == "baseline":
                self.baselines[key] = row["score"]
            elif "delta" in row:
                baseline = self.baselines.get(key)
                row["delta"] = None if None in (row["score"], baseline) else row["score"] - baseline
        return pl.concat([pl.DataFrame(rows, frame.schema), frame.filter(~_GENERATION)])

    def _scores(self, row: dict[str, Any], template: str | None, *rubric: list[str]) -> dict[str, Any]:
        if row["text"] is None and self.imported:
            self.tally["no text"] += 1
            return {"flag": "the release has no text for this score, so it is not by the stored rubric"}
        if row["text"] is None:
            return {}
        score = score_text(row["text"], *rubric)
        self.tally["changed"] += score != row["score"]
        values: dict[str, Any] = {"score": score, "reason": NO_RUBRIC if score is None else None}
        if "novel_score" in row:
            shown = f"{row['prefix'] or ''} {template or ''}"
            values |= {"novel_score": novel_score(row["text"], shown, *rubric), "flag": None}
        return values
