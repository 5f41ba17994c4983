"""A seeded warehouse of made-up rows, for trying the analyses and for timing them at any size."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import count, islice

import numpy as np
import polars as pl

from ebstar import __version__
from ebstar.errors import InputError
from ebstar.extract.registry import KnownModel, known_models
from ebstar.store.plan import plan_of
from ebstar.store.simulation import prompts
from ebstar.store.simulation.checkpoint import Checkpoint
from ebstar.store.unit import Unit, digest
from ebstar.store.warehouse import Warehouse, WarehouseLike, scan_entries

_PAPER_PARTS = ("fewshot", "sampling", "ablation")
_ALL_PARTS = (
    *_PAPER_PARTS,
    "rotation",
    "masking",
    "matched",
    "residual",
    "heldout",
    "mean-ablation",
    "named",
)


@dataclass(frozen=True)
class _Design:
    """Null layers and heads are those of the real model."""

    models: int
    checkpoints: int
    terms: int
    layers: int | None
    heads: int | None
    experiments: str = "all"
    lead: float = 0
    seed: int = 0


SIZES = {
    "tiny": _Design(models=2, checkpoints=4, terms=4, layers=3, heads=4),
    "small": _Design(models=3, checkpoints=8, terms=12, layers=4, heads=6),
    "paper": _Design(models=11, checkpoints=8, terms=41, layers=None, heads=None, experiments="paper"),
    "tenfold": _Design(models=110, checkpoints=8, terms=41, layers=None, heads=None, experiments="paper"),
}
_LIMITS = {
    "models": (1, 1000),
    "checkpoints": (1, 1000),
    "terms": (2, 500),
    "layers": (2, 40),
    "heads": (4, 40),
    "lead": (-1, 1),
    "seed": (0, 2**32 - 1),
}


def simulate(
    warehouse: WarehouseLike,
    *,
    size: str = "small",
    models: int | None = None,
    checkpoints: int | None = None,
    terms: int | None = None,
    layers: int | None = None,
    heads: int | None = None,
    experiments: str | None = None,
    lead: float = 0,
    seed: int = 0,
) -> Warehouse:
    """Fill a warehouse with made-up rows. One that holds anything else is refused.

    `size` is `tiny`, `small`, `paper` (81 checkpoints of 451 prompts, real layer and head counts) or
    `tenfold` (ten times the models); the counts override it. `experiments` is `none`, `paper` or `all`.

    Binding and behaviour both rise over training, few-shot prefixes help, and ablating strong heads hurts.
    Controls bind like real terms of equal length. `lead` is the correlation between the noise in a term's
    binding and the noise in its behaviour one checkpoint later: at 0, no term-specific link exists.
    """
    counts = {"models": models, "checkpoints": checkpoints, "terms": terms, "layers": layers, "heads": heads}
    design = _design(size, **counts, experiments=experiments, lead=float(lead), seed=seed)
    store, identity = Warehouse(warehouse), digest(asdict(design), __version__)
    entries = store._entries()
    if others := [entry for entry in entries if entry.identity != identity]:
        real = scan_entries(others, "runs").filter(pl.col("source") != "simulated").head(1).collect().height
        held = "real results" if real else "a simulation with other settings"
        raise InputError(f"{store.path} holds {held}. Simulate into a new folder, with --warehouse DIR.")
    done = {entry.model for entry in entries}
    for number, model in enumerate(islice(_models(design), design.models)):
        if model.name not in done:
            store._commit(_units(model, number, design, identity))
    return store


def _design(size: str, **settings: object) -> _Design:
    if size not in SIZES:
        raise InputError(f"There is no size {size!r}. Choose from: {', '.join(SIZES)}.")
    design = replace(SIZES[size], **{k: v for k, v in settings.items() if v is not None})  # type: ignore[arg-type]
    if design.experiments not in ("none", "paper", "all"):
        raise InputError(f"experiments is {design.experiments!r}. Choose from: none, paper, all.")
    for name, (low, high) in _LIMITS.items():
        value = getattr(design, name)
        if value is not None and not low <= value <= high:
            raise InputError(f"{name} is {value}. Give a number from {low} to {high}.")
    return design


def _models(design: _Design) -> Iterator[KnownModel]:
    """Stand-ins for the paper's eleven models, then copies of them."""
    for copy in count(1):
        suffix = f"-copy{copy}" if copy > 1 else ""
        for real in (model for model in known_models().values() if model.paper):
            yield replace(
                real,
                name=f"simulated-{real.name}{suffix}",
                family=real.family and f"simulated-{real.family}{suffix}",
                n_layers=design.layers or real.n_layers,
                n_heads=design.heads or real.n_heads,
            )


def _steps(model: KnownModel, n: int) -> list[int]:
    steps = list(model.revisions) or [model.final_step]
    if len(steps) == 1 or n == 1:
        return steps[-1:]
    at = np.interp(np.linspace(0, len(steps) - 1, n), range(len(steps)), steps)
    return [round(step) for step in at]


def _units(model: KnownModel, number: int, design: _Design, identity: str) -> Iterator[Unit]:
    """One model's units, each drawn only when it is written, so that one checkpoint is in memory."""
    rng, steps = np.random.default_rng([design.seed, number]), _steps(model, design.checkpoints)
    head_level = rng.normal(-2, 2, (model.n_layers or 0, model.n_heads or 0))
    affinity, ease = rng.normal(0, 0.4, (2, design.terms))
    binding_noise, own_noise = rng.normal(0, 0.4, (2, len(steps) + 1, design.terms))
    skill_noise = design.lead * binding_noise + math.sqrt(1 - design.lead**2) * own_noise
    sets = {"canonical": prompts.canonical(design.terms)}
    if design.experiments != "none":
        sets["controls"] = prompts.controls(min(design.terms, 12))
    if design.experiments == "all":
        sets["perturbations"] = prompts.perturbations(min(design.terms, 12))
    run = {name: getattr(model, name) for name in ("family", "n_params", "n_layers", "n_heads", "bos")} | {
        "model": model.name,
        "source": "simulated",
        "identity": identity,
        "seed": design.seed,
        "settings": json.dumps({"simulation": asdict(design)}),
        "versions": json.dumps({"ebstar": __version__}),
        "note": "simulated data",
    }
    for index, step in enumerate(steps):
        progress = step / steps[-1] if len(steps) > 1 else 1.0
        bound, learned = 1 - 0.9 * math.exp(-12 * progress), 1 - math.exp(-4 * progress)
        binding = bound * affinity + binding_noise[index + 1]
        skill = -2.3 + learned * (2 + ease + 0.2 * math.log((model.n_params or 0) / 1e8)) + skill_noise[index]
        for name, frame in sets.items():
            checkpoint = Checkpoint(frame, bound * (head_level + 2) - 2, binding, skill, rng)
            for part in _parts(name, design.experiments, early=index == 1, final=step == steps[-1]):
                tables = checkpoint.tables(part)
                main = next(iter(tables))
                unit = {"step": step, "prompt_set": name, "part": part, "plan": plan_of(main, tables[main])}
                yield Unit(run | unit, tables)


def _parts(prompt_set: str, experiments: str, *, early: bool, final: bool) -> tuple[str, ...]:
    if prompt_set != "canonical":
        return ("prompts", "binding") if prompt_set == "controls" or early or final else ()
    extra = {"none": (), "paper": _PAPER_PARTS, "all": (*_ALL_PARTS, "every-head")}[experiments]
    return (
        "prompts",
        "binding",
        "recognition",
        "generation",
        *(extra if final else extra[:2] if early else ()),
    )
