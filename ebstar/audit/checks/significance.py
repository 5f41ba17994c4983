"""P-values from a printed count or test statistic."""

import math
from collections.abc import Callable, Iterator
from functools import partial

from scipy import special

from ebstar.audit.inputs import Impossible, Inputs, Reading
from ebstar.audit.printed import Span

SIDES = {
    **dict.fromkeys(["two-sided", "two-tailed", "twosided", "two", "2", "2-sided", "both"], "two-sided"),
    **dict.fromkeys(["one-sided", "one-tailed", "onesided", "one", "1", "1-sided"], "one-sided"),
    **dict.fromkeys(["greater", "larger", "upper", "right", ">"], "greater"),
    **dict.fromkeys(["less", "smaller", "lower", "left", "<"], "less"),
}


def sides(inputs: Inputs, *, positive: bool, usual: str | None = None) -> list[tuple[str, str, bool]]:
    """(side, its description, whether the claim allows it), with the likeliest first.

    A test that points against the effect makes anything "ns". So, unless it is the `usual` one, it is
    allowed only if the claim says one-sided or prints digits that can bear it out.
    """
    tails = ["greater", "less"] if positive else ["less", "greater"]
    against = inputs.reported.relation[0] != ">" or tails[1] == usual
    stated = inputs.choices("alternative", SIDES) or ["two-sided", "one-sided" if against else tails[0]]
    allowed = [side for name in stated for side in (tails if name == "one-sided" else [name])]
    note = " (sidedness not stated)" if len(stated) > 1 else ""
    return [
        (side, ("two-sided" if side == "two-sided" else f"one-sided, {side}") + note, side in allowed)
        for side in dict.fromkeys([*allowed, "two-sided", *tails])
    ]


def tail(statistic: Span, side: str, survival: Callable[[float], float]) -> Span:
    """The p-values of a statistic whose null distribution is symmetric about zero."""
    if side == "two-sided":
        return Span.of(*(2 * survival(end) for end in statistic.magnitude()))
    return Span.of(*(survival(end if side == "greater" else -end) for end in statistic))


def normal_survival(z: float) -> float:
    return float(special.ndtr(-z))


def successes(inputs: Inputs) -> tuple[int, int]:
    k, n = inputs.count("k"), inputs.count("n", least=1)
    if k > n:
        raise Impossible(f"The count k = {k} exceeds n = {n}")
    return k, n


def binomial_tail(k: int, n: int, chance: float, side: str) -> float:
    if side == "less":
        k, chance = n - k, 1 - chance
    return float(special.betainc(k, n - k + 1, chance)) if k else 1.0


def binomial_p(inputs: Inputs) -> Iterator[Reading]:
    chance = inputs.probability("chance", 0.5)
    yield from _binomial_readings(inputs, chance)
    # 0.33 stands for a third. One digit, or one of so many options such as 0.25, is meant exactly.
    if "chance" in inputs and round(chance, 1) != chance and round(1 / chance, 9) % 1:
        printed = inputs.printed("chance")
        ends = (printed if printed.value < 1 else printed.as_percent()).span(inputs.rounding)
        if 0 < ends.low < ends.high < 1:
            at_ends = (_binomial_readings(inputs, chance, end) for end in ends)
            for low, high in zip(*at_ends, strict=True):
                yield Reading(
                    Span.of(*low.span, *high.span), f"{low.assumption}; chance is rounded", low.allowed
                )


def _binomial_readings(inputs: Inputs, stated: float, unrounded: float | None = None) -> Iterator[Reading]:
    """The `stated` chance decides which tests are tried, so that the ends of its interval pair up."""
    k, n = successes(inputs)
    chance = unrounded or stated
    method = inputs.choice("method", {"exact": "exact", "normal": "normal", "z": "normal"})
    spread = math.sqrt(n * chance * (1 - chance))
    for side, sided, allowed in sides(inputs, positive=k >= n * stated, usual="greater"):
        against = f"against {stated:.4g}, {sided}"
        if method != "normal":
            tails = {name: binomial_tail(k, n, chance, name) for name in ("greater", "less")}
            p = tails.get(side, min(1.0, 2 * min(tails.values())))
            if side == "two-sided" and stated != 0.5:
                # The two conventions differ only when the null is skewed. scipy.stats is slow to import.
                from ebstar.stats import binomial

                smaller = binomial(k, n, chance=chance).p_value or 0.0
                yield Reading(Span(smaller, smaller), f"exact binomial test {against}", allowed)
                against += ", the smaller tail doubled"
            yield Reading(Span(p, p), f"exact binomial test {against}", allowed)
        if method == "normal" or (method is None and min(stated, 1 - stated) * n >= 10):
            gap = k - n * chance
            shift = {"greater": -0.5, "less": 0.5}.get(side, -math.copysign(min(0.5, abs(gap)), gap))
            for z, name in ((gap, "normal approximation"), (gap + shift, "continuity-corrected normal")):
                yield Reading(tail(Span.of(z / spread), side, normal_survival), f"{name} {against}", allowed)


def t_p(inputs: Inputs) -> Iterator[Reading]:
    t = inputs.span("t")
    freedoms = {"t distribution": (freedom := _freedom(inputs, "df"))}
    if 2 <= freedom.low == freedom.high:
        freedoms["t distribution, with Welch's df rounded to a whole number"] = Span(
            freedom.low - 0.5, freedom.low + 0.5
        )
    for name, freedom in freedoms.items():
        for side, sided, allowed in sides(inputs, positive=t.high > 0):
            low, high = (tail(t, side, partial(_t_survival, df)) for df in freedom)
            yield Reading(Span.of(*low, *high), f"{name}, {sided}", allowed)


def _t_survival(freedom: float, t: float) -> float:
    return float(special.stdtr(freedom, -t))


def z_p(inputs: Inputs) -> Iterator[Reading]:
    z = inputs.span("z")
    for side, sided, allowed in sides(inputs, positive=z.high > 0):
        yield Reading(tail(z, side, normal_survival), f"normal distribution, {sided}", allowed)


def f_p(inputs: Inputs) -> Iterator[Reading]:
    first, second = _freedom(inputs, "df1"), _freedom(inputs, "df2")
    p = Span.of(*(special.fdtrc(a, b, f) for f in _square(inputs, "f") for a in first for b in second))
    yield from _upper_tail(inputs, p, "F distribution", directional=first.high == 1)


def chi2_p(inputs: Inputs) -> Iterator[Reading]:
    freedom = _freedom(inputs, "df")
    p = Span.of(*(special.chdtrc(df, x) for x in _square(inputs, "chi2") for df in freedom))
    yield from _upper_tail(inputs, p, "chi-square distribution", directional=freedom.high == 1)


def _upper_tail(inputs: Inputs, p: Span, name: str, *, directional: bool) -> Iterator[Reading]:
    yield Reading(p, f"{name}, upper tail")
    if directional:
        allowed = inputs.choices("alternative", SIDES) != ["two-sided"]
        yield Reading(p.times(0.5), f"{name}, halved for a one-sided test on 1 degree of freedom", allowed)


def _square(inputs: Inputs, name: str) -> Span:
    statistic = inputs.span(name)
    if statistic.high < 0:
        raise Impossible(f"The statistic {name} cannot be negative")
    return statistic.clip(0, 1e100)


def _freedom(inputs: Inputs, name: str) -> Span:
    """Whole degrees of freedom are exact. Others (Welch, Greenhouse-Geisser) were rounded."""
    try:
        freedom = Span.of(inputs.count(name))
    except ValueError:
        freedom = inputs.span(name)
    if not 0 < freedom.low < math.inf:
        raise ValueError(f"{name} must be a positive number, not {inputs.text(name)}")
    return freedom
