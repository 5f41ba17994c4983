"""Run one job: fetch the checkpoint, load it, and store each part as it finishes."""

import gc
import json
import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from ebstar import __version__
from ebstar.errors import EbstarError, InputError
from ebstar.extract.settings import ABLATION_PARTS
from ebstar.store.manifest import Entry
from ebstar.store.unit import Unit
from ebstar.store.warehouse import scan_entries
from ebstar.sweep import hub
from ebstar.sweep.jobs import Job, Source, Task, prompt_rows, stages
from ebstar.sweep.progress import progress_of

if TYPE_CHECKING:
    from ebstar.extract.engine import Engine
    from ebstar.extract.experiments import Measured

log = logging.getLogger(__name__)
# Loading patches two libraries for a moment, and two models rarely fit in one process anyway.
_ONE_MODEL = threading.Lock()


@dataclass
class Fetched:
    """`folders` hold the model and the tokenizer, and are empty if nothing is left to run."""

    source: Source
    folders: list[Path] = field(default_factory=list)
    downloaded: list[Path] = field(default_factory=list)


def require_torch() -> None:
    for package in ("torch", "transformer_lens"):
        if find_spec(package) is None:
            raise InputError(
                f"Extraction needs {package}, which is not installed. "
                "Run `make extract`, or `pip install '.[extract]'` in the ebstar folder."
            )


def fetch(job: Job) -> Fetched:
    source = Source.of(job.checkpoint, code=job.options.trust_remote_code)
    loaded = job.remembered(source)
    if not any(job.pending(task, loaded) for task in job.tasks):
        return Fetched(source)
    model = source.model
    absent = [] if isinstance(model, Path) else [file for file in model.weights if not model.cached(file)]
    if absent:
        log.info("%s: downloading", job.checkpoint)
    folders = [place if isinstance(place, Path) else place.download() for place in (model, source.tokenizer)]
    return Fetched(source, folders, [folders[0] / file for file in absent])


def run(job: Job, fetched: Fetched) -> int:
    """Returns the number of parts that ran."""
    if not fetched.folders:
        log.info("%s: already done", job.checkpoint)
        return 0
    with _ONE_MODEL:
        try:
            engine = _load(job, fetched)
            job.refuse_to_displace(engine.model.fingerprint)
            return sum(_run_task(job, task, engine, fetched.source) for task in job.tasks)
        finally:
            engine = None  # type: ignore[assignment]
            gc.collect()  # the bridge is full of cycles, and the next checkpoint needs the memory


def fetch_and_run(job: Job, delete_downloads: bool) -> int:
    fetched = fetch(job)
    try:
        return run(job, fetched)
    finally:
        hub.delete(fetched.downloaded if delete_downloads else [])


def _load(job: Job, fetched: Fetched) -> "Engine":
    options = job.options
    log.info("%s: loading", job.checkpoint)
    from ebstar.extract.engine import Engine
    from ebstar.extract.loading import load_model

    files = [path for folder in fetched.folders for path in folder.glob("*.json")]
    model = load_model(
        str(job.checkpoint),
        *fetched.folders,
        device=options.device,
        dtype=options.dtype,
        bos=job.bos,
        trust_remote_code=options.trust_remote_code,
    )
    # Transformers falls back on defaults for some missing files, which would change the results silently.
    if not files or not all(path.exists() for path in files):
        raise EbstarError(f"{fetched.folders[0]} was deleted while it was being read.")
    return Engine(model, options.batch_tokens)


def _run_task(job: Job, task: Task, engine: "Engine", source: Source) -> int:
    from ebstar.extract.experiments import Measured, ablate, measure

    model, checkpoint = engine.model, job.checkpoint
    bos = model.bos is not None
    identities = task.identities(model.fingerprint, job.options.dtype, bos)
    libraries = {name: version(name) for name in ("torch", "transformers", "transformer-lens")}
    shared = {
        **{name: getattr(checkpoint, name) for name in ("model", "step", "hub_id", "revision", "family")},
        **{name: getattr(model, name) for name in ("fingerprint", "n_params", "n_layers", "n_heads")},
        "prompt_set": task.prompts.name,
        "prompt_hash": task.prompt_hash(),
        "source": "extracted",
        "commit": source.commit,
        "dtype": job.options.dtype,
        "device": model.device_name,
        "bos": bos,
        "note": job.options.note,
        "versions": json.dumps({"ebstar": __version__, **libraries}),
    }

    def unit(part: str, measured: Measured) -> Unit:
        settings: dict[str, Any] = (
            {"automatic_bos": job.bos is None} if part == "prompts" else task.settings.of(part)
        )
        own = {
            "part": part,
            "identity": identities[part],
            "plan": measured.plan,
            "seed": settings.get("seed"),
        }
        return Unit({**shared, **own, "settings": json.dumps(settings, sort_keys=True)}, measured.tables)

    def unstored(units: list[Unit], needed: set[str]) -> Iterator[Unit]:
        """Runs under the warehouse's lock, since another process may be writing the same checkpoint."""
        stored = {entry.identity for entry in job.stored(task)}
        if not needed <= stored:
            raise EbstarError(f"Another run replaced the rows of {checkpoint} meanwhile. Run one at a time.")
        forced = ("prompts", *task.wanted) if job.options.force else ()
        yield from (new for new in units if new.run["identity"] not in stored or new.run["part"] in forced)

    pending = job.pending(task, (model.fingerprint, bos))
    listed = Measured(
        {"prompts": prompt_rows(task.prompts)}, [{"table": "prompts", "n_prompts": len(task.prompts.prompts)}]
    )
    for parts in stages(pending):
        needed = {identities[part] for part in task.parts[: task.parts.index(parts[0])] if part not in parts}
        with progress_of(f"{checkpoint}, {task.prompts.name}: {', '.join(parts)}") as engine.progress:
            if parts[0] in ABLATION_PARTS:
                found = ablate(
                    engine, task.prompts, parts[0], task.settings, partial(scan_entries, job.stored(task))
                )
                results = {parts[0]: found}
            else:
                results = measure(engine, task.prompts, parts, task.settings)
        _warn_of_nulls(results)
        units = [unit(part, measured) for part, measured in {"prompts": listed, **results}.items()]
        job.warehouse._commit(unstored(units, needed), retire=_stale_ablations(job.stored(task), results))
    if not pending:
        log.info("%s, %s: already done", checkpoint, task.prompts.name)
    return len(pending)


def _stale_ablations(stored: list[Entry], results: Mapping[str, "Measured"]) -> list[Entry]:
    """A baseline redone elsewhere can differ at a near tie, and the stored deltas would then be wrong."""

    def scores(frame: pl.LazyFrame) -> set[tuple[Any, ...]] | None:
        with suppress(pl.exceptions.PolarsError, OSError):
            return set(frame.select("term", "prompt_id", "score").collect().rows())
        return None

    changed = any(
        scores(scan_entries([entry], "scores")) != scores(results[entry.part].tables["scores"].lazy())
        for entry in stored
        if entry.part in results and entry.part in ("recognition", "generation")
    )
    return [entry for entry in stored if changed and entry.part in ABLATION_PARTS]


def _warn_of_nulls(results: Mapping[str, "Measured"]) -> None:
    for part, measured in results.items():
        for frame in (frame for frame in measured.tables.values() if "reason" in frame.columns):
            reasons = (
                frame.drop_nulls("reason").group_by("reason").agg(pl.len(), pl.first("term", "prompt_id"))
            )
            for reason, count, term, prompt_id in (
                reasons.sort("len", "reason", descending=True).head(3).rows()
            ):
                log.warning(
                    "  %s, %d of %d rows: %s (first: %r, %r)",
                    part,
                    count,
                    frame.height,
                    reason,
                    term,
                    prompt_id,
                )
