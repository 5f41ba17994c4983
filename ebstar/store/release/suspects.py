"""Released values that are known to be doubtful. They are kept, and the reason goes in `flag`."""

import re

_WAVE2 = frozenset(
    {
        "contrast ratio",
        "eye tracking",
        "focus trap",
        "haptic feedback",
        "motion sensitivity",
        "orientation support",
        "plain language",
        "reduced motion",
        "semantic html",
        "sign language",
        "time limits",
        "touch target size",
    }
)


def span_flag(term: str, template: str | None, n_measured: int, n_term: int) -> str | None:
    if n_measured < 2:
        return "the span has under two tokens, so EB* is undefined; the release stores 0"
    if n_measured != n_term:
        return f"the span has {n_measured} tokens and the term has {n_term}"
    text, word = (template or "").lower(), re.escape(term.lower())
    if re.search(rf"\s{word}e?s\b", text) and not re.search(rf"\b{word}\b", text):
        return "the prompt has only the plural of the term, so the span may start one token late"
    return None


def zero_flag(term: str, score: float | None, folder: str) -> str | None:
    """Why a generation score of 0 may say nothing about the text."""
    if score != 0:
        return None
    if term == "landmark region" or (term, folder) == ("keyboard navigation", "few_shot_expanded"):
        return "scored without a keyword list for this term, which always gives 0"
    if term in _WAVE2 and folder.startswith("behavioral"):
        return "wave-2 terms score 0 in these files even where the text has their keywords"
    return None
