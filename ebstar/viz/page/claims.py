"""The paper's claims, each with the published procedure's result, the calibrated one, and a sentence."""

from dataclasses import dataclass

import polars as pl

from ebstar.errors import MissingDataError
from ebstar.stats.views.claims import ALPHA, EVIDENCE, evidence
from ebstar.viz.scope import PAIR, Scope
from ebstar.viz.wording import count, listed, sizes, span

_FEW_TERMS = 8


@dataclass(frozen=True)
class Claim:
    """`holds` and `reversed` word a clear result in the claim's direction and in the other."""

    label: str
    statement: str
    printed: str | None
    published: str
    calibrated: str
    holds: str
    reversed: str = ""
    spec: str = "+.2f"


CLAIMS = {
    "validity": Claim(
        "Discriminant validity",
        "Real terms bind more than control phrases.",
        "EB* 0.74 for real terms, 0.26 for nonsense.",
        "Real minus control",
        "At equal token count",
        "at equal token count, real terms bind more than a control group",
        "they bind less",
    ),
    "association": Claim(
        "Association",
        "Terms that bind more score higher (C1-A and C4-A, at the last checkpoint alone).",
        None,
        "Spearman ρ",
        "Permuting terms, ρ",
        "terms that bind more score higher",
        "they score lower",
    ),
    "C1-A": Claim(
        "C1-A",
        "Early in training, binding and behaviour are coupled.",
        "ρ = +0.57.",
        "Pooled early ρ",
        "Permuting terms, ρ",
        "early in training, terms that bind more score higher",
        "they score lower",
    ),
    "C1-B": Claim(
        "C1-B",
        "A term's binding moves before its behaviour.",
        "EB* leads in 7% to 90% of terms, by model.",
        "Terms in which EB* leads",
        "Lead score",
        "a term's own binding moves before its behaviour",
        spec=".0%",
    ),
    "C2": Claim(
        "C2",
        "Binding is stable when a prompt is reworded.",
        "left for future work.",
        "Coefficient of variation",
        "Change in EB*",
        "a kind of rewording raises EB*",
        "it lowers EB*",
        spec=".2f",
    ),
    "C3": Claim(
        "C3",
        "A few-shot prefix unlocks latent knowledge.",
        "gains of up to 61 points.",
        "Gain in generation score",
        "Paired by prompt",
        "a prefix raises the generation score",
        "it lowers the score",
    ),
    "C3 novel": Claim(
        "C3, without copying",
        "The gain remains in keywords that the prefix does not show.",
        None,
        "",
        "Gain in other keywords",
        "a prefix brings out keywords that it does not show",
        "it suppresses them",
    ),
    "C4-A": Claim(
        "C4-A",
        "Late in training, binding and behaviour come apart.",
        "late ρ = −0.20.",
        "Pooled late ρ",
        "Late minus early ρ",
        "the association between terms weakens in training",
    ),
    "C4-B": Claim(
        "C4-B",
        "Within a term, the coupling fades.",
        "42% to 55% of terms decouple strictly.",
        "Terms strictly decoupled",
        "Early minus late coupling",
        "a term's own coupling fades in training",
        spec=".0%",
    ),
    "C5": Claim(
        "C5",
        "The top binding heads matter more than random ones, in a way that changes with scale.",
        "removing them changes accuracy by −16.7 points at 160M and +33.3 at 2.8B.",
        "Specificity",
        "Over terms and random sets",
        "removing the top heads harms recognition more than removing random ones",
        "it harms less",
    ),
}


@dataclass(frozen=True)
class Reading:
    """A claim on the data of one source. Without data, `basis` says how to get some."""

    basis: str
    published: str = "No data"
    calibrated: str = "No data"
    sentence: str = "No data."
    artificial: bool = False


def read_claim(scope: Scope, key: str) -> tuple[pl.DataFrame | None, list[Reading]]:
    """The claim's rows, and a reading for each source: real, synthetic and simulated data stay apart."""
    try:
        rows = evidence(key, scope.analysis(EVIDENCE[key].analysis), scope.models)
        scope.need(rows, "results that bear on this claim", EVIDENCE[key].needs)
    except MissingDataError as error:
        return None, [Reading(str(error))]
    rows = scope.pairs.select(PAIR).join(rows, on=PAIR, maintain_order="left_right")
    return rows, [_reading(CLAIMS[key], part) for part in rows.partition_by("source", maintain_order=True)]


def _reading(claim: Claim, rows: pl.DataFrame) -> Reading:
    published, calibrated = (rows.filter(procedure=name) for name in ("published", "calibrated"))
    source, models = rows["source"][0], rows["model"].unique(maintain_order=True)
    who = listed(models) if len(models) == 1 else count(len(models), "model")
    result = _result(claim.published, published, claim.spec, "p_value", "") or "No such procedure"
    if (chance := rows.filter(procedure="descriptive")).height:
        result += f"; chance gives {span(chance['estimate'], claim.spec)}"
    return Reading(
        f"{who} on {listed(rows['prompt_set'], 3)} ({source})",
        result,
        _result(claim.calibrated, calibrated, "+.2f", "p_adjusted", "Holm ") or "Undefined",
        sentence(claim, calibrated),
        source not in ("extracted", "imported"),
    )


def _result(name: str, rows: pl.DataFrame, spec: str, p: str, adjusted: str) -> str:
    defined = rows.drop_nulls("estimate")
    if defined.is_empty():
        return "Undefined" * bool(rows.height)
    text = f"{name}: {span(defined['estimate'], spec)} ({sizes(defined)})"
    if len(tested := defined[p].drop_nulls()):
        text += f"; {adjusted}p ≤ {ALPHA} in {(tested <= ALPHA).sum()} of {len(tested)}"
    return text


def sentence(claim: Claim, calibrated: pl.DataFrame) -> str:
    """What the calibrated tests found. No evidence for an effect is not worded as evidence of none."""
    tally = {
        name: (calibrated["outcome"] == name).sum() for name in ("for", "against", "unclear", "untested")
    }
    tests = calibrated.height - tally["untested"]
    if not tests:
        reasons = calibrated["reason"].drop_nulls()
        return f"The calibrated test cannot be run here{f': {reasons[0]}' if len(reasons) else ''}."
    among = "the one test" if tests == 1 else f"{tally['for']} of {tests} tests"
    if tally["for"]:
        text = f"In {among}, {claim.holds}"
    else:
        none = "The one test does not show" if tests == 1 else f"None of {tests} tests shows"
        text = f"{none} that {claim.holds}"
    if tally["against"]:
        text += f"; {'' if tests == 1 else 'in ' + str(tally['against']) + ', '}{claim.reversed}"
    if tally["unclear"] and tally["unclear"] < tests:
        text += f"; {tally['unclear']} {'is' if tally['unclear'] == 1 else 'are'} inconclusive"
    if tally["untested"]:
        text += f"; {tally['untested']} more could not be run"
    if tally["unclear"] == tests and (most := max(calibrated["n"].fill_null(0))) < _FEW_TERMS:
        text += f", but {count(most, 'term')} can show little"
    return f"{text}."
