"""Each experiment as a list of questions to the engine, with the plan that validation holds it to."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from ebstar.extract.ablation import ablation_sets
from ebstar.extract.binding import Span, binding_tables
from ebstar.extract.engine import Engine
from ebstar.extract.questions import Question, masked, rotated
from ebstar.extract.requests import Request
from ebstar.extract.settings import Settings, head_name
from ebstar.prompts import Prompt, PromptSet
from ebstar.prompts.records import PREFIX_KINDS


@dataclass(frozen=True)
class Measured:
    tables: dict[str, pl.DataFrame]
    plan: list[dict[str, Any]]


def measure(
    engine: Engine, prompts: PromptSet, parts: Sequence[str], settings: Settings
) -> dict[str, Measured]:
    """Run parts on the intact model. Together, they share one forward pass over each prompt."""
    model = engine.model
    spans = [Span(model, p, prompts.term_of(p)) for p in prompts.prompts if "binding" in parts]
    asked = {part: _questions(engine, prompts, part, settings) for part in parts if part != "binding"}
    requests: list[Request] = [span.request for span in spans if span.request]
    answers = engine.run(requests + [r for part in asked.values() for q in part for r in q.requests])
    results = {}
    if "binding" in parts:
        plan = [{"table": "binding", "n_prompts": len(prompts.prompts)}]
        results["binding"] = Measured(binding_tables(model, spans, answers), plan)
    for part, questions in asked.items():
        cells = Counter((q.prompt.task, q.labels["condition"], q.labels["trial"]) for q in questions)
        scores = pl.DataFrame([question.row(answers) for question in questions], infer_schema_length=None)
        results[part] = Measured({"scores": scores}, _plan("scores", cells))
    return results


def ablate(
    engine: Engine, prompts: PromptSet, part: str, settings: Settings, stored: Callable[[str], pl.LazyFrame]
) -> Measured:
    """Run one ablation part. `stored` scans a table of this checkpoint's baseline."""
    questions = _questions(engine, prompts, part, settings)
    baseline = stored("scores").filter(condition="baseline").select("term", "prompt_id", baseline="score")
    frames, cells = [], Counter[tuple[Any, ...]]()
    folds = list(ablation_sets(engine, prompts, part, settings, stored))
    for fold, (terms, sets) in enumerate(folds):
        tested = [question for question in questions if question.prompt.term in terms]
        cells.update((question.prompt.task, *label) for question in tested for label in sets)
        requests = [request for question in tested for request in question.requests]
        answers = engine.run_ablated(requests, [*sets.values()], (fold / len(folds), (fold + 1) / len(folds)))
        for ((condition, trial), ablation), found in zip(
            sets.items(), answers if tested else (), strict=False
        ):
            rows = pl.DataFrame([question.row(found) for question in tested], schema=_ABLATED)
            heads = pl.lit([head_name(head) for head in ablation.heads])
            frames.append(rows.with_columns(condition=pl.lit(condition), trial=pl.lit(trial), heads=heads))
    if not frames:
        return Measured({}, [])
    rows = pl.concat(frames).join(baseline.collect(), on=["term", "prompt_id"], how="left")
    rows = rows.with_columns(delta=pl.col("score") - pl.col("baseline")).drop("baseline")
    return Measured({"ablations": rows}, _plan("ablations", cells))


_ABLATED = {**dict.fromkeys(("term", "prompt_id", "task", "text", "reason"), pl.String), "score": pl.Float64}


def _questions(engine: Engine, prompts: PromptSet, part: str, settings: Settings) -> list[Question]:
    def variants(prompt: Prompt) -> Iterator[Question]:
        term = prompts.term_of(prompt)
        ask = partial(Question, engine.model, prompt, term)
        if part == "fewshot":
            for kind in PREFIX_KINDS:
                prefix = getattr(term, kind)
                yield ask(f"fewshot_{kind}", prefix=prefix, reason=None if prefix else f"no {kind} prefix")
        elif part == "sampling":
            for temperature in settings.temperatures:
                for seed in range(settings.seed, settings.seed + settings.samples):
                    yield ask(f"sampled_{temperature:g}", seed, temperature=temperature)
        elif part == "rotation":
            for shift in range(1, len(prompt.choices or ())):
                yield ask("rotated", shift, template=rotated(prompt, shift))
        elif part == "masking":
            template = masked(prompt, term)
            yield ask(
                "masked", template=template, reason=None if template else "the term is not in the prompt"
            )
        else:
            yield ask()

    tasks = settings.tasks_of(part)
    return [question for prompt in prompts.prompts if prompt.task in tasks for question in variants(prompt)]


def _plan(table: str, cells: Mapping[Any, int]) -> list[dict[str, Any]]:
    return [
        {"table": table, "task": task, "condition": condition, "trial": trial, "n_prompts": count}
        for (task, condition, trial), count in sorted(cells.items())
    ]
