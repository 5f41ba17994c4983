"""The two ways in: one model, or a study file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ebstar.prompts import PromptSet
from ebstar.store.warehouse import Warehouse, WarehouseLike
from ebstar.sweep.checkpoints import Steps
from ebstar.sweep.jobs import Options
from ebstar.sweep.planning import plan
from ebstar.sweep.running import Outcome, run_jobs
from ebstar.sweep.study import plan_study


def extract(
    model: str | os.PathLike[str],
    *,
    steps: Steps = "final",
    prompts: str | Path | PromptSet | None = None,
    terms: Sequence[str] | str | Path | None = None,
    rubrics: str | Path | None = None,
    limit: int | None = None,
    only: str | Sequence[str] | None = None,
    warehouse: WarehouseLike = None,
    name: str | None = None,
    note: str | None = None,
    tokenizer: str | Path | None = None,
    device: str | None = None,
    dtype: str = "float32",
    bos: bool | None = None,
    batch_tokens: int | None = None,
    trust_remote_code: bool = False,
    force: bool = False,
    dry_run: bool = False,
    delete_downloads: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> Outcome:
    """Measure a model's checkpoints and store the results. What the warehouse already holds is skipped.

    The arguments are those of `ebstar extract`. `terms` is a list of terms or a file of them. `settings` are
    `k`, `random_sets`, `ablate_on`, `heads`, `temperatures`, `samples` and `seed`. If the only checkpoint
    fails, its error is raised; among several, failures are listed in `Outcome.failed`.
    """
    jobs = plan(
        model,
        Warehouse(warehouse),
        Options(device, dtype, bos, batch_tokens, trust_remote_code, note, force),
        steps=steps,
        prompts=prompts,
        terms=terms,
        rubrics=rubrics,
        limit=limit,
        only=only,
        name=name,
        tokenizer=tokenizer,
        **settings,
    )
    return run_jobs(jobs, dry_run, delete_downloads, workers, scheduler)


def run_study(
    study: str | Path,
    *,
    warehouse: WarehouseLike = None,
    device: str | None = None,
    batch_tokens: int | None = None,
    trust_remote_code: bool = False,
    force: bool = False,
    dry_run: bool = False,
    delete_downloads: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Outcome:
    """Run every extraction that a study file lists. `"paper"` is the paper's full grid."""
    options = Options(device, batch_tokens=batch_tokens, trust_remote_code=trust_remote_code, force=force)
    jobs = plan_study(study, Warehouse(warehouse), options)
    return run_jobs(jobs, dry_run, delete_downloads, workers, scheduler)
