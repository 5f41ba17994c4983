"""The checks that need only printed numbers, by name."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from ebstar.audit.checks import arithmetic, correlation, significance, tallies
from ebstar.audit.compare import Readings, compare
from ebstar.audit.inputs import Inputs, Reading, Unchecked, split_list
from ebstar.audit.outcome import CONSISTENT, IMPOSSIBLE, Outcome
from ebstar.audit.printed import Span, normalise, parse_count


@dataclass(frozen=True)
class Check:
    """`takes` lists the inputs, with the optional ones after a bar. `aliases` are other names for them."""

    topic: str
    takes: str
    judge: Callable[[Inputs], Outcome]
    aliases: dict[str, str] = field(default_factory=dict)

    @property
    def required(self) -> list[str]:
        return self.takes.partition("|")[0].split()

    @property
    def names(self) -> list[str]:
        return [*self.takes.replace("|", " ").split(), "alpha", "threshold", "rounding"]


def value(readings: Readings, inputs: Inputs, *, threshold: float | None = None) -> Outcome:
    if "threshold" in inputs:
        threshold = inputs.printed("threshold").value
    return compare(readings, inputs, threshold=threshold)


def p_value(readings: Readings, inputs: Inputs) -> Outcome:
    def short_of_one(inputs: Inputs) -> Iterator[Reading]:
        """A p-value that floats cannot tell from 1 may still be truncated to 0.99."""
        for reading in readings(inputs):
            yield reading._replace(span=Span(min(reading.span.low, 1 - 1e-6), reading.span.high))

    outcome = value(short_of_one, inputs, threshold=inputs.alpha)
    if inputs.reported.relation == ">=" and not re.search(r"\d", inputs.reported_text):
        outcome = replace(outcome, assumptions=f"{outcome.assumptions}; ns means p ≥ {inputs.alpha:g}")
    if outcome.verdict != CONSISTENT and not inputs.reported.span().meets(Span(0, 1)):
        return replace(outcome, verdict=IMPOSSIBLE, detail="A p-value lies between 0 and 1.")
    return outcome


def _correlation_p(inputs: Inputs) -> Outcome:
    outcome = p_value(correlation.correlation_p, inputs)
    if outcome.verdict in (CONSISTENT, IMPOSSIBLE):
        return outcome
    if "r" in inputs and correlation.is_permuted(inputs):
        raise Unchecked(
            "A permutation test of Pearson's r depends on the data, not on r and n alone. "
            "If it is Spearman's, name the input rho."
        )
    details = [outcome.detail, f"{correlation.fitting_n(inputs)}."]
    if correlation.is_enumerated(inputs):
        outcome = replace(outcome, verdict=IMPOSSIBLE)
        details.insert(0, f"No ordering of {inputs.count('n')} points gives this rho with this p.")
    return replace(outcome, detail=" ".join(filter(None, details)))


def _attainable(readings: Readings, has_gaps: Callable[[Inputs], bool], inputs: Inputs) -> Outcome:
    outcome = compare(readings, inputs)
    if outcome.verdict == CONSISTENT:
        return replace(outcome, could_fail=has_gaps(inputs))
    return replace(outcome, verdict=IMPOSSIBLE, recomputed=f"nearest {outcome.recomputed}")


def _proportion(inputs: Inputs) -> Outcome:
    if "k" in inputs:
        return value(arithmetic.proportion, inputs)
    return _attainable(arithmetic.proportion, arithmetic.proportion_has_gaps, inputs)


def _wilson(inputs: Inputs) -> Outcome:
    text = normalise(inputs.reported_text)
    if labelled := re.fullmatch(r"(?:([\d.]+ ?%) ?)?ci\b[\s:=]*(.*)", text):
        text = labelled[2]
        inputs = Inputs({"confidence": labelled[1] or "95%", **inputs.given}, text)
    text = re.sub(r"(?<=[\d%])\s*(?:-|to)\s*(?=[\d.])(?<!e-)", "; ", text)
    ends = split_list(text) if re.search(r"[;\[(]|, |\d,\d*\.", text) else [text]
    if len(ends) != 2:
        return value(arithmetic.wilson, inputs)
    if ends[1].endswith("%") and not ends[0].endswith("%"):
        ends[0] += "%"
    low, high = (
        value(arithmetic.wilson, Inputs({**inputs.given, "bound": bound}, end))
        for bound, end in zip(("low", "high"), ends, strict=True)
    )
    worse = max(low, high, key=lambda outcome: (outcome.verdict != CONSISTENT, outcome.rounding != "once"))
    span = Span(low.span.low, high.span.high) if low.span and high.span else None
    return replace(worse, recomputed=f"[{low.recomputed}, {high.recomputed}]", span=span)


def _ratio(inputs: Inputs) -> Outcome:
    times = re.sub(r"(?<=\d)\s*(?:[x×]|times|-fold)$", "", normalise(inputs.reported_text))
    return value(arithmetic.ratio, replace(inputs, reported_text=times))


def _product(inputs: Inputs) -> Outcome:
    with suppress(ValueError):  # as a count, 3,608 is not ambiguous
        inputs = replace(inputs, reported_text=str(parse_count(inputs.reported_text)))
    return value(arithmetic.multiplied, inputs)


def _effect(readings: Readings, inputs: Inputs) -> Outcome:
    """The conclusion is the effect's direction, which a number without a firm sign does not state."""
    outcome = value(readings, inputs, threshold=0.0)
    firm = "threshold" in inputs or (inputs.reported.signed and "sign" not in inputs)
    return replace(outcome, changes_conclusion=None) if outcome.changes_conclusion and not firm else outcome


_SIDES = {"sided": "alternative", "tail": "alternative", "tails": "alternative", "sides": "alternative"}
CHECKS = {
    "binomial_p": Check(
        "Binomial p-values",
        "k n | alternative chance method",
        partial(p_value, significance.binomial_p),
        {**_SIDES, "p0": "chance", "p": "chance"},
    ),
    "correlation_p": Check(
        "P-values of correlations",
        "n | rho r method alternative ties shuffles",
        _correlation_p,
        {
            **_SIDES,
            "ρ": "rho",
            "rs": "rho",
            "r_s": "rho",
            "resamples": "shuffles",
            "permutations": "shuffles",
        },
    ),
    "t_p": Check("P-values of t tests", "t df | alternative", partial(p_value, significance.t_p), _SIDES),
    "z_p": Check("P-values of z tests", "z | alternative", partial(p_value, significance.z_p), _SIDES),
    "f_p": Check(
        "P-values of F tests", "f df1 df2 | alternative", partial(p_value, significance.f_p), _SIDES
    ),
    "chi2_p": Check(
        "P-values of chi-square tests",
        "chi2 df | alternative",
        partial(p_value, significance.chi2_p),
        {**_SIDES, "χ2": "chi2", "χ²": "chi2"},
    ),
    "rho_attainable": Check(
        "Rank correlations against the values that their n allows",
        "n | ties",
        partial(_attainable, correlation.rho_attainable, correlation.rho_has_gaps),
    ),
    "proportion": Check("Proportions against their counts", "n | k", _proportion),
    "wilson": Check("Wilson intervals", "k n | confidence bound", _wilson, {"level": "confidence"}),
    "cohens_d": Check(
        "Effect sizes",
        "mean1 sd1 mean2 sd2 | n1 n2",
        partial(_effect, arithmetic.cohens_d),
        {"m1": "mean1", "m2": "mean2", "s1": "sd1", "s2": "sd2"},
    ),
    "mean": Check("Means against their values", "values | weights", partial(value, arithmetic.mean)),
    "sum": Check("Sums against their values", "values", partial(value, arithmetic.total)),
    "min": Check("Ranges against their values", "values", partial(value, arithmetic.smallest)),
    "max": Check("Ranges against their values", "values", partial(value, arithmetic.largest)),
    "product": Check("Sample sizes against their design", "counts", _product),
    "difference": Check("Differences", "a b | sign", partial(_effect, arithmetic.difference)),
    "ratio": Check("Ratios", "a b", _ratio),
    "relative_change": Check(
        "Relative changes",
        "before after",
        partial(_effect, arithmetic.relative_change),
        {"old": "before", "new": "after", "from": "before", "to": "after"},
    ),
    "same": Check("Numbers printed twice", "value", partial(value, arithmetic.same)),
    "count": Check("Counts against their rows", "values | rule than", tallies.count),
    "label": Check("Labels against their rule", "values rule | than then otherwise", tallies.label),
}
