"""Which heads each ablation condition removes (C5)."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from ebstar.errors import InputError
from ebstar.extract.engine import Engine
from ebstar.extract.requests import Ablation, Head, Outputs
from ebstar.extract.settings import Settings, head_name, parse_head
from ebstar.prompts import PromptSet

Sets = dict[tuple[str, int], Ablation]


def ablation_sets(
    engine: Engine, prompts: PromptSet, part: str, settings: Settings, stored: Callable[[str], pl.LazyFrame]
) -> Iterator[tuple[set[str], Sets]]:
    """The terms to test and, by condition and trial, what to ablate on them."""
    model, k = engine.model, settings.k
    terms = {prompt.term for prompt in prompts.prompts}
    every = [(layer, head) for layer in range(model.n_layers) for head in range(model.n_heads)]
    if part == "named":
        named = tuple(map(parse_head, settings.heads))
        if absent := [head_name(head) for head in named if head not in every]:
            raise InputError(
                f"There is no head {absent[0]}: the last is {head_name(every[-1])}. Check --heads."
            )
        yield terms, {("named", 0): Ablation(named)}
    elif part == "every-head":
        yield terms, {("single", index): Ablation((head,)) for index, head in enumerate(every)}
    elif 2 * k > len(every):
        raise InputError(f"Top and random sets of {k} heads do not fit in {len(every)} heads. Lower --k.")
    elif part == "heldout":
        if len(terms) < 2:
            raise InputError(f"Ranking on held-out terms needs two terms, and {prompts.name} has one.")
        shuffled = np.random.default_rng(settings.seed).permutation(sorted(terms)).tolist()
        for fold, tested in enumerate((set(shuffled[::2]), set(shuffled[1::2]))):
            others = stored("head_bsi").filter(~pl.col("term").is_in(tested)).group_by("layer", "head")
            top = _ranked(others.agg(pl.col("bsi").cast(pl.Float64).sort().mean()), pl.col("bsi"))[:k]
            matched = _drawn("heldout_matched", every, top, settings, by_layer=True, stream=2 + fold)
            yield tested, {("heldout_top", 0): Ablation(top), **matched}
    elif part == "residual":
        top = _ranked(stored("heads"), pl.col("mean_bsi") - pl.col("previous_token"))[:k]
        yield terms, {("residual", 0): Ablation(top)}
    else:
        ranked = _ranked(stored("heads"), pl.col("mean_bsi"))
        top = ranked[:k]
        sets = {("top", 0): Ablation(top), **_drawn("random", every, top, settings)}
        if part == "ablation":
            yield terms, {**sets, ("bottom", 0): Ablation(ranked[-k:])}
        elif part == "matched":
            yield terms, _drawn("matched", every, top, settings, by_layer=True, stream=1)
        else:
            means = _mean_outputs(engine, prompts)
            yield (
                terms,
                {(f"mean_{name}", trial): Ablation(a.heads, means) for (name, trial), a in sets.items()},
            )


def _ranked(heads: pl.LazyFrame, strength: pl.Expr) -> tuple[Head, ...]:
    ordered = heads.filter(strength.is_not_null()).sort(-strength, "layer", "head")
    if not (ranked := ordered.select("layer", "head").collect().rows()):
        raise InputError(
            "No prompt has a measured span to rank the heads by. See `reason` in the binding table."
        )
    return tuple(ranked)


def _drawn(
    name: str,
    every: list[Head],
    top: tuple[Head, ...],
    settings: Settings,
    by_layer: bool = False,
    stream: int = 0,
) -> Sets:
    """Random sets that exclude `top`. Asking for more sets leaves the earlier ones as they were."""
    others = [head for head in every if head not in top]
    quotas = [(others, len(top))]
    if by_layer:
        layers = sorted(Counter(layer for layer, _ in top).items())
        quotas = [([head for head in others if head[0] == layer], count) for layer, count in layers]
        if any(len(pool) < count for pool, count in quotas):
            raise InputError("The top heads fill over half of a layer, so no set can match them. Lower --k.")
    sets = {}
    for trial in range(settings.random_sets):
        rng = np.random.default_rng([settings.seed, stream, trial])
        heads = [pool[at] for pool, count in quotas for at in rng.choice(len(pool), count, replace=False)]
        sets[name, trial] = Ablation(tuple(sorted(heads)))
    return sets


def _mean_outputs(engine: Engine, prompts: PromptSet) -> np.ndarray:
    """Each head's mean output over the prompts' tokens, but for the first, which is unlike the rest."""
    encoded = sorted({engine.model.encode(prompt.template)[0] for prompt in prompts.prompts})
    requests = [Outputs(tokens) for tokens in encoded if not engine.model.too_long(len(tokens))]
    sums = engine.run(requests, share=(0, 0))
    return np.sum([sums[r] for r in requests], 0) / sum(len(r.prompt) - 1 for r in requests)
