"""A printed number against every reading of its claim, under every honest way of rounding."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice

from ebstar.audit.inputs import Impossible, Inputs, Reading
from ebstar.audit.outcome import CONSISTENT, INCONSISTENT, Outcome
from ebstar.audit.printed import Printed, Rounding, Span, show

Readings = Callable[[Inputs], Iterable[Reading]]

# The inputs' rounding and the reported number's, the likeliest first. The first two are to the nearest.
_ROUNDINGS = {
    (Rounding.ONCE, Rounding.ONCE): "rounded once",
    (Rounding.TWICE, Rounding.TWICE): "needs rounding twice, as in 0.445 to 0.45 to 0.5",
    (Rounding.ONCE, Rounding.TRUNCATED): "needs the number to be truncated, not rounded",
    (Rounding.TRUNCATED, Rounding.TRUNCATED): "needs all numbers to be truncated, not rounded",
    (Rounding.TRUNCATED, Rounding.ONCE): "needs the inputs to be truncated, not rounded",
}


def compare(readings: Readings, inputs: Inputs, *, threshold: float | None = None) -> Outcome:
    """Consistent if any allowed reading can print as the reported number.

    A conclusion changes if the reported and the recomputed number lie on opposite sides of `threshold`.
    """
    reported = inputs.reported
    nearest_only = inputs.choice("rounding", {"nearest": "nearest", "any": "any"}) == "nearest"
    roundings = list(islice(_ROUNDINGS, 2 if nearest_only else None))
    every = cache(lambda rounding: list(readings(inputs.under(rounding))))

    def attempts() -> Iterator[tuple[Reading, Rounding, Rounding]]:
        # The plainest reading rounded twice explains more than an unusual one rounded once.
        for theirs, its in roundings[:2]:
            allowed = (reading for reading in readings(inputs.under(theirs)) if reading.allowed)
            yield from ((reading, theirs, its) for reading in islice(allowed, 1))
        for theirs, its in roundings:
            yield from ((reading, theirs, its) for reading in every(theirs) if reading.allowed)

    for reading, theirs, its in attempts():
        if reading.span.meets(reported.span(its)):
            return Outcome(
                CONSISTENT,
                show(reading.span, reported),
                reading.span,
                f"{reading.assumption}; {_ROUNDINGS[theirs, its]}",
                rounding=str(its if its is not Rounding.ONCE else theirs),
                changes_conclusion=False,
            )

    plain = next((reading for reading, _, _ in attempts()), None)
    if plain is None:
        raise Impossible("No data of this size give the claim's inputs")
    allowed = [reading for reading in every(Rounding.ONCE) if reading.allowed]
    near = [r for r in every(Rounding.ONCE) if not r.allowed and r.span.meets(reported.span())]
    tried = f", nor on {len(allowed) - 1} other reading{'s' * (len(allowed) > 2)}" * (len(allowed) > 1)
    ways = "rounded once or twice" if nearest_only else "rounded once or twice or truncated"
    return Outcome(
        INCONSISTENT,
        show(plain.span, reported),
        plain.span,
        f"{plain.assumption}; no fit when {ways}{tried}",
        f"It fits {near[0].assumption}, which the claim does not state." if near else None,
        changes_conclusion=_crosses(reported, plain.span, threshold),
    )


def _crosses(reported: Printed, recomputed: Span, threshold: float | None) -> bool | None:
    """None if there is no threshold, or if either number could be on both sides of it."""
    if threshold is None:
        return None
    printed = Span.of(reported.value) if reported.relation == "=" else reported.span()
    sides = [_side(span, threshold) for span in (printed, recomputed)]
    return None if None in sides else sides[0] != sides[1]


def _side(span: Span, threshold: float) -> bool | None:
    if all(math.isclose(end, threshold, abs_tol=1e-15) for end in span) or span.low < threshold < span.high:
        return None
    return span.high > threshold
