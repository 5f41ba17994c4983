"""The paper's claims, and the words for what is found of each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Claim:
    """`printed` is the paper's result; `published` and `calibrated` name the two quantities.

    `holds` and `reversed` word a clear result in the direction tested and in the other.
    """

    label: str
    statement: str
    printed: str | None
    published: str
    calibrated: str
    holds: str
    reversed: str = ""
    spec: str = "+.2f"
    beside: str = ""


CLAIMS = {
    "validity": Claim(
        "Discriminant validity",
        "Real terms bind more than control phrases.",
        "EB* 0.74 for real terms, 0.26 for nonsense.",
        "Real minus control",
        "At equal token count",
        "real terms bind more than controls of equal token count",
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
        "terms that bind more score higher early in training",
        "they score lower",
    ),
    "C1-B": Claim(
        "C1-B",
        "A term's binding moves before its behaviour.",
        "EB* leads in 7% to 90% of terms, by model.",
        "Terms in which EB* leads",
        "Lead score",
        "a term's binding goes more with its later behaviour than its earlier, which need not mean a cause",
        spec=".0%",
    ),
    "C2": Claim(
        "C2",
        "Binding is stable when a prompt is reworded.",
        "left for future work.",
        "Coefficient of variation",
        "Change in EB*",
        "a kind of rewording shifts the mean EB*",
        spec=".2f",
        beside="A single rewording moves it up or down by {} on average.",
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
        beside="By chance, {} of terms would decouple strictly.",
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
